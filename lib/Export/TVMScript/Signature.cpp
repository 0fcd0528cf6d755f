//===- Signature.cpp - Shapes of parameters, from their checks ------------===//

#include "Signature.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/IR/Signedness.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::tvmscript;

Value tvmscript::getParameter(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getType().isIndex() &&
      !cast.getIn().getType().isInteger(1) && !isMarkedUnsigned(cast.getIn()))
    value = cast.getIn();
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp())
             ? value
             : Value();
}

Signature::Signature(func::FuncOp function) {
  for (Operation &op : function.front()) {
    if (auto check = dyn_cast<CheckOp>(op)) {
      auto before = solved;
      if (absorb(check.getCondition()))
        absorbed.insert(check);
      else
        solved = before;
    } else if (!isMemoryEffectFree(&op) && !isa<AllocBufferOp>(op)) {
      break;
    }
  }
}

IndexExpr Signature::normalize(const IndexExpr &expr) const {
  // No block is inside an empty one, so all iterators stay.
  Block nowhere;
  return resolve(expr, &nowhere).mapLeaves([&](const Atom &leaf) -> IndexExpr {
    for (const auto &[size, value] : solved)
      if (size == leaf)
        return value;
    return leaf;
  });
}

bool Signature::absorb(Value condition) {
  SmallVector<Value> pending = {condition};
  for (size_t steps = 0; !pending.empty(); ++steps) {
    constexpr size_t kMaxSteps = 256;
    Value next = pending.pop_back_val();
    if (auto both = next.getDefiningOp<arith::AndIOp>();
        both && steps < kMaxSteps) {
      pending.append({both.getLhs(), both.getRhs()});
      continue;
    }
    auto compare = next.getDefiningOp<arith::CmpIOp>();
    if (!compare || compare.getPredicate() != arith::CmpIPredicate::eq ||
        !compare.getLhs().getType().isIndex())
      return false;
    IndexExpr lhs = normalize(IndexExpr(compare.getLhs()));
    IndexExpr rhs = normalize(IndexExpr(compare.getRhs()));
    if (lhs == rhs)
      continue;

    // Of two plain sizes, the later is given by the earlier.
    auto getPlace = [](const IndexExpr &side) -> std::pair<int64_t, unsigned> {
      const Atom *size = side.asAtom();
      if (!size || size->getKind() != Atom::Kind::Dim ||
          !getParameter(size->getValue()))
        return {-1, 0};
      return {cast<BlockArgument>(size->getValue()).getArgNumber(),
              size->getPosition()};
    };
    if (getPlace(lhs) < getPlace(rhs))
      std::swap(lhs, rhs);
    if (getPlace(lhs).first < 0 || !rhs.isValid() ||
        rhs.anyValue([](Value value) { return !getParameter(value); }))
      return false;
    const Atom &size = *lhs.asAtom();
    if (rhs.anyAtom([&](const Atom &atom) { return atom == size; }))
      return false;
    for (auto &[other, value] : solved)
      value = value.mapLeaves(
          [&](const Atom &leaf) { return leaf == size ? rhs : leaf; });
    solved.emplace_back(size, rhs);
  }
  return true;
}
