//===- EqualSizes.cpp - One name for sizes that must be equal -------------===//

#include "EqualSizes.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tir;

SmallVector<SmallVector<IndexExpr, 0>, 0>
tir::getLoopSizes(linalg::LinalgOp op) {
  SmallVector<SmallVector<IndexExpr, 0>, 0> sizes(op.getNumLoops());
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    for (auto [subscript, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         getShape(operand.get())))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript))
        sizes[loop.getPosition()].push_back(size);
  }
  return sizes;
}

/// Whether a caller could tell that `op` ran, if the call then failed.
static bool isObservable(Operation *op) {
  return llvm::any_of(collectAccesses(op), [](const Access &access) {
    return access.isWrite &&
           !(access.buffer && isAllocation(getRootBuffer(access.buffer)));
  });
}

EqualSizes::EqualSizes(func::FuncOp function) : entry(&function.front()) {
  // The first op that stays behind. Those that only compute or check, from what
  // is before it, go ahead of it in their order.
  Operation *first = nullptr;
  for (Operation &op : llvm::make_early_inc_range(*entry)) {
    bool isCheck = isa<CheckOp, AssumeOp, cf::AssertOp>(op);
    bool canGo = op.getNumRegions() == 0 && &op != entry->getTerminator() &&
                 (isCheck || isMemoryEffectFree(&op)) &&
                 (!first || llvm::all_of(op.getOperands(), [&](Value value) {
                   return isAvailableAt(value, first);
                 }));
    if (canGo) {
      if (first)
        op.moveBefore(first);
      continue;
    }
    // A later op may rely on a check that cannot move.
    if (isObservable(&op) || findCheck(&op, &op))
      break;
    first = first ? first : &op;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      for (ArrayRef<IndexExpr> sizes : getLoopSizes(structured))
        for (const IndexExpr &size : sizes)
          join(rename(sizes.front()), rename(size));
  }
}

void EqualSizes::join(const IndexExpr &first, const IndexExpr &second) {
  auto isOfArgument = [&](const IndexExpr &size) {
    const Atom *atom = size.asAtom();
    return atom && atom->getKind() == Atom::Kind::Dim &&
           llvm::is_contained(entry->getArguments(), atom->getValue());
  };
  for (auto [old, name] : {std::tie(second, first), std::tie(first, second)}) {
    if (old == name || !isOfArgument(old) ||
        !(isOfArgument(name) || name.asConstant()))
      continue;
    for (auto &other : names)
      if (other.second == old)
        other.second = name;
    names[{old.asAtom()->getValue(), old.asAtom()->getPosition()}] = name;
    return;
  }
}

IndexExpr EqualSizes::rename(const IndexExpr &size) const {
  return size.mapLeaves([&](const Atom &leaf) -> IndexExpr {
    auto found = names.find({leaf.getValue(), leaf.getPosition()});
    return found == names.end() ? leaf : found->second;
  });
}
