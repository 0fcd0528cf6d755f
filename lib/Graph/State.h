//===- State.h - How the state of a model shows in the IR -------*- C++ -*-===//

#ifndef TIR_LIB_GRAPH_STATE_H
#define TIR_LIB_GRAPH_STATE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

/// On a constant argument: `[dim, width]`, the panels in which it is stored.
inline constexpr StringLiteral kPanelsAttr = "tir.panels";

/// The annotation of a block that ends the work on constants, in a function
/// that has not been split. Fusion takes its output for an argument.
inline constexpr StringLiteral kStateKey = "model_state";

/// What follows the name of a function in that of its `init`.
inline constexpr StringLiteral kInitSuffix = "_init";

} // namespace mlir::tir

#endif // TIR_LIB_GRAPH_STATE_H
