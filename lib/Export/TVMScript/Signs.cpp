//===- Signs.cpp - Which signless integers print as unsigned --------------===//

#include "Signs.h"

#include "Layout.h"

#include "Dialect/Tir/IR/Signedness.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::tvmscript;

Sign tvmscript::getOperandSign(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    StringRef name = stringifyEnum(compare.getPredicate());
    return name.starts_with("u")   ? Sign::Unsigned
           : name.starts_with("s") ? Sign::Signed
                                   : Sign::Any;
  }
  if (isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp, arith::ShRUIOp,
          arith::MinUIOp, arith::MaxUIOp, arith::ExtUIOp, arith::UIToFPOp,
          arith::IndexCastUIOp>(op))
    return Sign::Unsigned;
  bool isSigned =
      isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp, arith::ShRSIOp, arith::MinSIOp, arith::MaxSIOp,
          arith::ExtSIOp, arith::SIToFPOp, arith::IndexCastOp, math::AbsIOp>(
          op);
  return isSigned || matchFloorMod(op) ? Sign::Signed : Sign::Any;
}

Sign tvmscript::getDeclaredSign(Value value) {
  return isMarkedUnsigned(value) ? Sign::Unsigned : Sign::Signed;
}

Sign Signs::find(Value value, unsigned depth) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return getDeclaredSign(value);
  if (OpOperand *buffer = getBufferOperand(op))
    return getDeclaredSign(buffer->get());
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return isa<arith::FPToSIOp>(op) ? Sign::Signed : Sign::Unsigned;
  if (isa<CastOpInterface>(op))
    return Sign::Any;
  if (Sign own = getOperandSign(op); own != Sign::Any)
    return own;
  // No expression that deep is printed in one piece.
  constexpr unsigned kMaxDepth = 256;
  if (depth > kMaxDepth)
    return Sign::Signed;
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return get(
        {branch.thenYield().getOperand(0), branch.elseYield().getOperand(0)},
        depth + 1);
  return get(op->getOperands(), depth + 1);
}

Sign Signs::get(Value value, unsigned depth) {
  if (!value.getType().isInteger() || value.getType().isInteger(1))
    return Sign::Any;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Sign sign = find(value, depth);
  return known[value] = sign;
}

Sign Signs::get(ValueRange values, unsigned depth) {
  for (Value value : values)
    if (Sign sign = get(value, depth); sign != Sign::Any)
      return sign;
  return Sign::Any;
}

/// Whether `value` soon comes to an op or a buffer that is unsigned.
static bool isUsedAsUnsigned(Value value, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 3;
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    OpOperand *buffer = getBufferOperand(user);
    Sign sign = buffer ? getDeclaredSign(buffer->get()) : getOperandSign(user);
    if (sign != Sign::Any)
      return sign == Sign::Unsigned;
    return depth < kMaxDepth && user->getNumResults() == 1 &&
           user->getResult(0).getType() == value.getType() &&
           isUsedAsUnsigned(user->getResult(0), depth + 1);
  });
}

Sign Signs::settle(Value value) {
  if (Sign own = get(value); own != Sign::Any)
    return own;
  return known[value] = isUsedAsUnsigned(value) ? Sign::Unsigned : Sign::Signed;
}
