//===- GuardedStores.h - An update that may leave its element ---*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_LINALGTOTIR_GUARDEDSTORES_H
#define TIR_LIB_CONVERSION_LINALGTOTIR_GUARDEDSTORES_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Linalg's body must yield a value at each point, so a reduction with a
/// condition stores `if c then new else old`. If `block` ends so, this makes it
/// `if c: store new`, which is a reduction that schedules recognise.
void guardStore(BlockOp block);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_LINALGTOTIR_GUARDEDSTORES_H
