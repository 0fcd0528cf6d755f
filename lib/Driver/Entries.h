//===- Entries.h - The functions that a host calls --------------*- C++ -*-===//

#ifndef TIR_LIB_DRIVER_ENTRIES_H
#define TIR_LIB_DRIVER_ENTRIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// The one module in `module` that has functions, if that has none of its own.
/// It gets the script that was beside it.
OwningOpRef<ModuleOp> unwrapModule(OwningOpRef<ModuleOp> module);

// These two take a module that is not prepared yet. They report errors to the
// context.

/// `name`; or, if that is empty, the only public function, or else `main`.
FailureOr<std::string> selectEntry(ModuleOp module, StringRef name);

/// `name`; or, if that is empty, all public functions, or else `main`.
FailureOr<SmallVector<std::string>> selectEntries(ModuleOp module,
                                                  StringRef name);

/// The type in which a host passes a value of `type`: a shape is an array.
Type getPlainType(Type type);

/// Whether a host can pass or get a value of `type`, once that is lowered.
bool isPassable(Type type);

/// The positions of the arguments that a call may write.
SmallVector<unsigned> getWrittenArguments(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_DRIVER_ENTRIES_H
