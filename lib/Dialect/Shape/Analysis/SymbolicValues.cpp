//===- SymbolicValues.cpp - Values as polynomials and formulas ------------===//

#include "SymbolicValues.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "Dialect/Tir/Analysis/Definitions.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

using Predicate = arith::CmpIPredicate;

static unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

bool SymbolicValues::isInteger(Type type) {
  return type.isSignlessIntOrIndex() && getWidth(type) > 1 &&
         getWidth(type) <= 64;
}

//===----------------------------------------------------------------------===//
// Looking up
//===----------------------------------------------------------------------===//

Integer SymbolicValues::getInteger(Value value) {
  auto [place, isNew] = values.try_emplace(value);
  if (isNew)
    place->second = {integers.addUnknown(getWidth(value.getType()))};
  return place->second;
}

Polynomial SymbolicValues::getPolynomial(OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  return getPolynomial(cast<Value>(value));
}

Polynomial SymbolicValues::getPolynomial(const Atom &atom) {
  if (atom.isLeaf())
    return getPolynomial(atom.getValue());
  Polynomial lhs = getPolynomial(atom.getLhs());
  Polynomial rhs = getPolynomial(atom.getRhs());
  if (atom.getKind() == Atom::Kind::Mul)
    return lhs * rhs;
  bool isMod = atom.getKind() == Atom::Kind::Mod;
  int64_t divisor = rhs.asConstant().value_or(0);
  if (divisor < 1)
    return integers.apply(isMod ? "mod" : "floordiv", {lhs, rhs});
  Polynomial quotient = integers.floorDiv(lhs, divisor);
  return isMod ? lhs - quotient * divisor : quotient;
}

Polynomial SymbolicValues::getPolynomial(const IndexExpr &expr) {
  Polynomial sum = expr.isValid() ? expr.getOffset() : Polynomial::invalid();
  for (const auto &[coefficient, atom] : expr.getTerms())
    sum = sum + getPolynomial(atom) * coefficient;
  return integers.trust(sum).polynomial;
}

Formula SymbolicValues::getFormula(Value flag) {
  auto [place, isNew] = formulas.try_emplace(flag);
  if (isNew)
    place->second = logic.addUnknown();
  return place->second;
}

Formula SymbolicValues::getFormula(ArrayRef<Condition> conditions) {
  return logic.allOf(
      llvm::map_to_vector(conditions, [&](const Condition &condition) {
        Polynomial subject = getPolynomial(condition.expr);
        return condition.isEquality ? logic.isZero(subject)
                                    : logic.lessEqual(0, subject);
      }));
}

Polynomial SymbolicValues::getSize(Value shaped, int64_t position) {
  auto type = cast<ShapedType>(shaped.getType());
  if (type.hasRank() && position < 0)
    return type.getRank();
  if (type.hasRank() && position < type.getRank() &&
      !type.isDynamicDim(position))
    return type.getDimSize(position);
  auto [place, isNew] = sizes.try_emplace({shaped, position});
  if (isNew)
    place->second = integers.addSize();
  return place->second;
}

Integer SymbolicValues::getElement(Value tensor, int64_t position) {
  auto widthOf = [](Value value) {
    return getWidth(getElementTypeOrSelf(value));
  };
  while (isa_and_nonnull<tensor::CastOp, arith::IndexCastOp>(
      tensor.getDefiningOp())) {
    Value source = tensor.getDefiningOp()->getOperand(0);
    if (!isInteger(getElementTypeOrSelf(source)) ||
        widthOf(source) > widthOf(tensor))
      break;
    tensor = source;
  }
  if (auto list = tensor.getDefiningOp<tensor::FromElementsOp>();
      list && position < list->getNumOperands())
    return getInteger(list->getOperand(position));
  if (DenseIntElementsAttr constant;
      matchPattern(tensor, m_Constant(&constant)) && position < constant.size())
    return {constant.getValues<APInt>()[position].getSExtValue()};
  auto [place, isNew] = elements.try_emplace({tensor, position});
  if (isNew)
    place->second = integers.addUnknown(widthOf(tensor));
  return {place->second};
}

//===----------------------------------------------------------------------===//
// Evaluating
//===----------------------------------------------------------------------===//

std::optional<Integer> SymbolicValues::evaluateDivision(Operation *op) {
  Polynomial lhs = getPolynomial(op->getOperand(0));
  Polynomial rhs = getPolynomial(op->getOperand(1));
  Integer opaque = {integers.apply(op->getName().getStringRef(), {lhs, rhs})};
  int64_t divisor = rhs.asConstant().value_or(0);
  if (divisor < 1)
    return opaque;
  bool isCeiling = isa<arith::CeilDivSIOp, arith::CeilDivUIOp>(op);
  Polynomial quotient =
      integers.floorDiv(isCeiling ? lhs + (divisor - 1) : lhs, divisor);
  Integer result = integers.trust(isa<arith::RemSIOp, arith::RemUIOp>(op)
                                      ? lhs - quotient * divisor
                                      : quotient);
  if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp>(op))
    return result;
  return integers.select(logic.lessEqual(0, lhs), result, opaque);
}

std::optional<Integer> SymbolicValues::evaluateInteger(Operation *op) {
  using Result = std::optional<Integer>;
  auto operand = [&](unsigned i) { return getInteger(op->getOperand(i)); };
  bool isWide = getWidth(op->getResult(0).getType()) == 64;
  auto compute = [&](auto combine) -> Result {
    if (!isWide)
      return std::nullopt;
    if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
        flags && flags.hasNoSignedWrap())
      return integers.trust(
          combine(integers.settle(operand(0)), integers.settle(operand(1))));
    return integers.wrap(combine(operand(0).polynomial, operand(1).polynomial));
  };
  auto pick = [&](Predicate predicate, const Integer &lhs, const Integer &rhs) {
    return integers.select(integers.compare(predicate, lhs, rhs), lhs, rhs);
  };
  auto getResults = [&](AffineMap map) {
    return llvm::map_to_vector(
        fromAffineMap(map, op->getOperands()),
        [&](const IndexExpr &expr) { return Integer{getPolynomial(expr)}; });
  };
  auto pickAmong = [&](Predicate predicate, AffineMap map) -> Result {
    Result best;
    for (const Integer &next : getResults(map))
      best = best ? pick(predicate, *best, next) : next;
    return best;
  };
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return Integer{constant.getSExtValue()};

  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<arith::AddIOp, index::AddOp>(
          [&](Operation *) { return compute(std::plus<>()); })
      .Case<arith::SubIOp, index::SubOp>(
          [&](Operation *) { return compute(std::minus<>()); })
      .Case<arith::MulIOp, index::MulOp>(
          [&](Operation *) { return compute(std::multiplies<>()); })
      .Case<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp,
            arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](Operation *) { return isWide ? evaluateDivision(op) : Result(); })
      .Case([&](arith::MaxSIOp) {
        return pick(Predicate::sgt, operand(0), operand(1));
      })
      .Case([&](arith::MinSIOp) {
        return pick(Predicate::slt, operand(0), operand(1));
      })
      .Case([&](arith::MaxUIOp) {
        return pick(Predicate::ugt, operand(0), operand(1));
      })
      .Case([&](arith::MinUIOp) {
        return pick(Predicate::ult, operand(0), operand(1));
      })
      .Case([&](arith::SelectOp select) {
        return integers.select(getFormula(select.getCondition()), operand(1),
                               operand(2));
      })
      .Case<arith::IndexCastOp, arith::ExtSIOp>([&](Operation *) -> Result {
        Type from = op->getOperand(0).getType();
        if (!isInteger(from))
          return std::nullopt;
        unsigned width = getWidth(op->getResult(0).getType());
        if (getWidth(from) <= width)
          return operand(0);
        return Integer{
            integers.apply("truncate", {operand(0).polynomial, width})};
      })
      .Case([&](IndexOp index) -> Result {
        IndexExpr expr = index.getExpr();
        if (isExact(index, expr))
          return Integer{getPolynomial(expr)};
        return integers.wrap(getPolynomial(expr));
      })
      .Case([&](affine::AffineApplyOp apply) {
        return getResults(apply.getMap()).front();
      })
      .Case([&](affine::AffineMinOp min) {
        return pickAmong(Predicate::slt, min.getMap());
      })
      .Case([&](affine::AffineMaxOp max) {
        return pickAmong(Predicate::sgt, max.getMap());
      })
      .Case<tensor::RankOp, memref::RankOp>(
          [&](Operation *) { return Integer{getSize(op->getOperand(0), -1)}; })
      .Case<tensor::DimOp, memref::DimOp>([&](Operation *) -> Result {
        int64_t position = operand(1).polynomial.asConstant().value_or(-1);
        if (position < 0)
          return std::nullopt;
        return Integer{getSize(op->getOperand(0), position)};
      })
      .Case([&](tensor::ExtractOp extract) -> Result {
        int64_t position = extract.getIndices().size() == 1
                               ? operand(1).polynomial.asConstant().value_or(-1)
                               : -1;
        if (position < 0)
          return std::nullopt;
        return getElement(extract.getTensor(), position);
      })
      .Default(std::nullopt);
}

std::optional<Formula> SymbolicValues::evaluateFormula(Operation *op) {
  using Result = std::optional<Formula>;
  auto operand = [&](unsigned i) { return getFormula(op->getOperand(i)); };
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return constant.isZero() ? Formula::False : Formula::True;
  auto differ = [&] {
    return logic.choose(operand(0), logic.negate(operand(1)), operand(1));
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case(
          [&](arith::AndIOp) { return logic.allOf({operand(0), operand(1)}); })
      .Case([&](arith::OrIOp) { return logic.anyOf({operand(0), operand(1)}); })
      .Case([&](arith::XOrIOp) { return differ(); })
      .Case([&](arith::SelectOp) {
        return logic.choose(operand(0), operand(1), operand(2));
      })
      .Case([&](arith::CmpIOp compare) -> Result {
        Type type = compare.getLhs().getType();
        if (isInteger(type))
          return integers.compare(compare.getPredicate(),
                                  getInteger(compare.getLhs()),
                                  getInteger(compare.getRhs()));
        if (type.isInteger(1) && compare.getPredicate() == Predicate::ne)
          return differ();
        if (type.isInteger(1) && compare.getPredicate() == Predicate::eq)
          return logic.negate(differ());
        return std::nullopt;
      })
      .Default(std::nullopt);
}

std::optional<Polynomial> SymbolicValues::evaluateSize(OpResult shaped,
                                                       int64_t position) {
  using Result = std::optional<Polynomial>;
  Operation *op = shaped.getOwner();
  auto type = cast<ShapedType>(shaped.getType());
  auto ofOperand = [&](unsigned i) {
    return getSize(op->getOperand(i), position);
  };
  auto among = [&](ValueRange dynamicSizes) {
    return getPolynomial(dynamicSizes[type.getDynamicDimIndex(position)]);
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<tensor::EmptyOp, tensor::GenerateOp, memref::AllocOp,
            memref::AllocaOp, AllocBufferOp>(
          [&](Operation *) { return among(op->getOperands()); })
      .Case(
          [&](tensor::SplatOp splat) { return among(splat.getDynamicSizes()); })
      .Case([&](bufferization::AllocTensorOp alloc) {
        return alloc.getCopy() ? getSize(alloc.getCopy(), position)
                               : among(alloc.getDynamicSizes());
      })
      .Case<tensor::CastOp, memref::CastOp, bufferization::ToBufferOp,
            bufferization::ToTensorOp>(
          [&](Operation *) { return ofOperand(0); })
      .Case([&](DestinationStyleOpInterface destined) {
        return getSize(destined.getTiedOpOperand(shaped)->get(), position);
      })
      .Case<tensor::ExtractSliceOp, memref::SubViewOp>([&](auto slice) {
        SmallVector<OpFoldResult> extents = slice.getMixedSizes();
        // Only dimensions of the constant size 1 can be dropped.
        llvm::erase_if(extents, llvm::IsaPred<Attribute>);
        return getPolynomial(extents[type.getDynamicDimIndex(position)]);
      })
      .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto expand) {
        return getPolynomial(expand.getMixedOutputShape()[position]);
      })
      .Case<tensor::CollapseShapeOp, memref::CollapseShapeOp>([&](auto join) {
        Polynomial product = 1;
        ReassociationIndices group = join.getReassociationIndices()[position];
        for (int64_t from : group)
          product = product * getSize(join.getSrc(), from);
        return product;
      })
      .Case([&](tensor::ReshapeOp reshape) -> Result {
        if (!isInteger(getElementTypeOrSelf(reshape.getShape())))
          return std::nullopt;
        return integers.settle(getElement(reshape.getShape(), position));
      })
      .Case([&](tensor::PadOp pad) {
        return ofOperand(0) + getPolynomial(pad.getMixedLowPad()[position]) +
               getPolynomial(pad.getMixedHighPad()[position]);
      })
      .Case([&](tensor::ConcatOp concat) {
        Polynomial sum = ofOperand(0);
        if (static_cast<int64_t>(concat.getDim()) == position)
          for (Value input : concat.getInputs().drop_front())
            sum = sum + getSize(input, position);
        return sum;
      })
      .Default([&](Operation *) -> Result {
        // A select on a scalar may pick between two shapes.
        if (op->hasTrait<OpTrait::Elementwise>() && op->getNumOperands() > 0 &&
            isa<TensorType>(op->getOperand(0).getType()))
          return ofOperand(0);
        return std::nullopt;
      });
}

void SymbolicValues::evaluate(Operation *op) {
  for (OpResult result : op->getResults()) {
    Type type = result.getType();
    if (isa<RankedTensorType, MemRefType>(type)) {
      auto shaped = cast<ShapedType>(type);
      for (int64_t position : llvm::seq(shaped.getRank()))
        if (shaped.isDynamicDim(position))
          if (std::optional<Polynomial> size = evaluateSize(result, position);
              size && size->isValid())
            sizes[{result, position}] = *size;
    } else if (op->getNumResults() != 1) {
      continue;
    } else if (type.isSignlessInteger(1)) {
      if (std::optional<Formula> formula = evaluateFormula(op))
        formulas[result] = *formula;
    } else if (isInteger(type)) {
      if (std::optional<Integer> value = evaluateInteger(op))
        values[result] = *value;
    }
  }
}
