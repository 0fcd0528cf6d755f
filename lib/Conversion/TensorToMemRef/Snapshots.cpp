//===- Snapshots.cpp - Tensors that are made from buffers -----------------===//

#include "Snapshots.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

/// The first op in the block of `value` that uses it, or holds a use.
static Operation *findFirstUser(Value value) {
  Operation *first = nullptr;
  for (Operation *user : value.getUsers()) {
    Operation *op = value.getParentBlock()->findAncestorOpInBlock(*user);
    if (!op)
      return nullptr;
    if (!first || op->isBeforeInBlock(first))
      first = op;
  }
  return first;
}

/// A dialect conversion puts the op right after the allocation, and means what
/// is written later. There the tensor is undefined, so that is as good as any.
static void sinkPastWrites(bufferization::ToTensorOp op) {
  Value buffer = op.getBuffer();
  if (!buffer.getDefiningOp<memref::AllocOp>() || findFirstUser(buffer) != op ||
      llvm::any_of(buffer.getUsers(), llvm::IsaPred<memref::DeallocOp>))
    return;
  if (Operation *reader = findFirstUser(op))
    op->moveBefore(reader);
}

void tir::takeSnapshots(func::FuncOp function) {
  SmallVector<bufferization::ToTensorOp> ops;
  function.walk([&](bufferization::ToTensorOp op) {
    if (!op.getRestrict() && isa<RankedTensorType>(op.getType()))
      ops.push_back(op);
  });
  for (bufferization::ToTensorOp op : ops) {
    sinkPastWrites(op);
    op.setRestrict(true);
    OpBuilder builder(op);
    builder.setInsertionPointAfter(op);
    auto copy = bufferization::AllocTensorOp::create(
        builder, op.getLoc(), cast<RankedTensorType>(op.getType()),
        ValueRange(), op.getResult());
    op.getResult().replaceAllUsesExcept(copy, copy);
  }
}
