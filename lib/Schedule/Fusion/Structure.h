//===- Structure.h - What equal functions have in common ------------------===//

#ifndef TIR_LIB_SCHEDULE_FUSION_STRUCTURE_H
#define TIR_LIB_SCHEDULE_FUSION_STRUCTURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// The text of `function` without the names in it. If two have the same, either
/// can stand for the other, even in the messages of their checks.
std::string getStructure(func::FuncOp function);

/// The same for functions that one schedule suits. Tuning records are stored
/// under it, so a change of it is a change of their format.
std::string hashStructure(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_FUSION_STRUCTURE_H
