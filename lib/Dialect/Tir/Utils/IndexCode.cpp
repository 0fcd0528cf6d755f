//===- IndexCode.cpp - Index expressions as code --------------------------===//

#include "IndexCode.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

IndexExpr tir::toStorable(const IndexExpr &expr, Operation *point) {
  return expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
    if (leaf.getKind() != Atom::Kind::Dim)
      return leaf;
    // Right after the buffer, where it is outside as many loops as it can be.
    Value buffer = leaf.getValue();
    Value size = findDimValue(leaf, point);
    if (size && size.getParentBlock() == buffer.getParentBlock())
      return IndexExpr(size);
    OpBuilder builder(point);
    builder.setInsertionPointAfterValue(buffer);
    return IndexExpr(memref::DimOp::create(builder, point->getLoc(), buffer,
                                           leaf.getPosition())
                         .getResult());
  });
}

Value tir::toValue(const IndexExpr &expr, Operation *point) {
  IndexExpr stored = toStorable(expr, point);
  return OpBuilder(point).createOrFold<IndexOp>(point->getLoc(), stored);
}

static bool isValidExpr(const IndexExpr &expr) { return expr.isValid(); }

bool tir::isRobust(const IndexExpr &expr) {
  constexpr int64_t kLarge = int64_t(1) << 32;
  return expr.isValid() && llvm::none_of(expr.getTerms(), [](const Term &term) {
           return !term.atom.isLeaf() && std::abs(term.coefficient) >= kLarge;
         });
}

void tir::replaceVariable(Value variable, const IndexExpr &replacement) {
  SetVector<Operation *> users(llvm::from_range, variable.getUsers());
  for (Operation *user : users) {
    if (auto indexed = dyn_cast<IndexedOpInterface>(user)) {
      SmallVector<IndexExpr> exprs = indexed.getExprs();
      for (IndexExpr &expr : exprs)
        expr = expr.substitute(variable, replacement);
      if (llvm::all_of(exprs, isa<IndexOp>(user) ? isRobust : isValidExpr))
        indexed.setExprs(exprs);
    }
    if (llvm::is_contained(user->getOperands(), variable))
      user->replaceUsesOfWith(variable, toValue(replacement, user));
  }
}

Value IndexEmitter::emitConstant(int64_t value) {
  TypedAttr attribute =
      builder.getIntegerAttr(getElementTypeOrSelf(type), value);
  if (auto vector = dyn_cast<VectorType>(type))
    attribute = SplatElementsAttr::get(vector, attribute);
  return arith::ConstantOp::create(builder, loc, attribute);
}

Value IndexEmitter::emitAtom(const Atom &atom) {
  if (atom.isLeaf())
    return lookUp(atom.getValue());
  Value lhs = emit(atom.getLhs()), rhs = emit(atom.getRhs());
  if (atom.getKind() == Atom::Kind::Mul)
    return arith::MulIOp::create(builder, loc, lhs, rhs);
  if (!atom.getRhs().asConstant())
    rhs = arith::MaxSIOp::create(builder, loc, rhs, emitConstant(1));
  bool isMod = atom.getKind() == Atom::Kind::Mod;
  if (isNonNegative(atom.getLhs()))
    return isMod ? Value(arith::RemUIOp::create(builder, loc, lhs, rhs))
                 : arith::DivUIOp::create(builder, loc, lhs, rhs);
  Value quotient = arith::FloorDivSIOp::create(builder, loc, lhs, rhs);
  if (!isMod)
    return quotient;
  return arith::SubIOp::create(
      builder, loc, lhs, arith::MulIOp::create(builder, loc, quotient, rhs));
}

Value IndexEmitter::emit(const IndexExpr &expr) {
  Value sum;
  auto add = [&](Value term) {
    sum = sum ? arith::AddIOp::create(builder, loc, sum, term) : term;
  };
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    Value term = emitAtom(atom);
    add(coefficient == 1 ? term
                         : arith::MulIOp::create(builder, loc, term,
                                                 emitConstant(coefficient)));
  }
  if (!sum || expr.getOffset() != 0)
    add(emitConstant(expr.getOffset()));
  return sum;
}

Value IndexEmitter::emit(const Condition &condition) {
  IndexExpr left = -condition.expr.selectTerms(
      [](const Term &term) { return term.coefficient < 0; });
  Value lhs = emit(left), rhs = emit(condition.expr + left);
  return arith::CmpIOp::create(builder, loc,
                               condition.isEquality ? arith::CmpIPredicate::eq
                                                    : arith::CmpIPredicate::sle,
                               lhs, rhs);
}

Value IndexEmitter::emitAll(ArrayRef<Condition> conditions) {
  Value all = emit(conditions.front());
  for (const Condition &condition : conditions.drop_front())
    all = arith::AndIOp::create(builder, loc, all, emit(condition));
  return all;
}
