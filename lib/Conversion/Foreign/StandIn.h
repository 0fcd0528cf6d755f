//===- StandIn.h - What passes see in place of a foreign op -----*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_FOREIGN_STANDIN_H
#define TIR_LIB_CONVERSION_FOREIGN_STANDIN_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// A pass that uses `StandIns` must ask for this dialect.
void registerStandInDialect(DialectRegistry &registry);

bool isStandIn(Operation *op);

/// `value`, as a `type`. A tensor that is made of a buffer is only read, and so
/// is a buffer that is made of a tensor.
Value crossBoundary(ImplicitLocOpBuilder &b, Value value, Type type);

/// Takes ops out of functions, and puts them back after some passes have run.
///
/// A stand-in has the op's results, and takes all the values that the op and
/// its regions use. It may do anything to memory. It can be bufferized, and is
/// never erased or moved.
class StandIns {
public:
  bool empty() const { return originals.empty(); }
  void replace(Operation *op);
  /// Each stand-in under `root` becomes its op again, on the types that the op
  /// had.
  void restore(Operation *root);

private:
  /// Each holds an op, and has an argument for each value that this uses.
  SmallVector<std::unique_ptr<Block>> originals;
};

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_FOREIGN_STANDIN_H
