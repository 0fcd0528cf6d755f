//===- Passes.h - Passes of the graph level ---------------------*- C++ -*-===//

#ifndef TIR_GRAPH_PASSES_H
#define TIR_GRAPH_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tir/Graph/Passes.h.inc"

} // namespace mlir::tir

#endif // TIR_GRAPH_PASSES_H
