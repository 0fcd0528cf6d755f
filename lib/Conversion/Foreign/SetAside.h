//===- SetAside.h - Running passes on our own code only ---------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_FOREIGN_SETASIDE_H
#define TIR_LIB_CONVERSION_FOREIGN_SETASIDE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// Calls `work` on each module in `module`, and then on that itself. Meanwhile
/// a module lacks its nested modules and the functions that are left alone, and
/// its foreign ops have stand-ins. Unless `chosen` is empty, all is left alone
/// but for the functions of those names, and the private ones that they call.
///
/// Afterwards all is back, and each call of a function whose type has changed
/// converts its values. The caller must ask for `registerStandInDialect`.
LogicalResult withOwnCodeOnly(ModuleOp module, ArrayRef<std::string> chosen,
                              function_ref<LogicalResult(ModuleOp)> work);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_FOREIGN_SETASIDE_H
