//===- Foreign.h - What belongs to another compiler -------------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_FOREIGN_FOREIGN_H
#define TIR_LIB_CONVERSION_FOREIGN_FOREIGN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

inline constexpr StringLiteral kOwnedAttr = "tir.owned";

/// Whether no pass of the pipelines knows what to make of `op`.
bool isForeign(Operation *op);

/// The first type of `op`, or of its signature or its regions' arguments, that
/// is a tensor which no plain buffer can hold; or null.
Type findForeignTensor(Operation *op);

/// Whether a value of `type` may keep a tensor in it, as a list or a future
/// does.
bool mayHoldTensors(Type type);

/// Whether the pipelines leave all of `function` alone. They do if they could
/// not bufferize it, or if it has a foreign op and nothing to schedule.
bool isLeftAlone(func::FuncOp function);

/// Whether `op` is a module or a transform op, and so no part of the code of
/// the module around it.
bool isModuleOrStep(Operation *op);

/// The modules directly in `module`, but for those that hold only a script.
SmallVector<ModuleOp> getNestedModules(ModuleOp module);

/// The names of the symbols that `op`, or an op inside it, refers to.
SetVector<StringAttr> getReferences(Operation *op);

/// `roots`, and the symbols of `symbols` that they refer to, in any number of
/// steps. A symbol that is not `admitted` is neither listed nor searched.
SetVector<Operation *>
findReachable(const SymbolTable &symbols, ArrayRef<Operation *> roots,
              function_ref<bool(Operation *)> admitted = nullptr);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_FOREIGN_FOREIGN_H
