//===- ShapeOps.cpp - The meaning of each shape op ------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

using Values = ExtentBuilder::Values;

static constexpr StringLiteral kCannotBroadcast = "shapes cannot be broadcast";
static constexpr StringLiteral kNotEqual = "shapes are not equal";

namespace {

/// Lowers one op. `out` starts with the faults of all operands.
class OpLowering {
public:
  OpLowering(ShapeValues &values, Operation *op, Annotations *annotations)
      : values(values), b(values.builder), op(op), annotations(annotations) {}

  std::optional<LogicalResult> run();

private:
  // Operands and results.
  Lowered take(Value operand);
  Extents takeShape(Value operand) { return take(operand).extents; }
  Value takeScalar(Value operand) { return take(operand).scalar; }
  SmallVector<Extents, 0> takeShapes();
  /// The shape and the value of a shaped value or a `!shape.value_shape`.
  Lowered takeValue(Value operand);
  void give(const Extents &extents, unsigned position = 0);
  void give(Value scalar, bool isNonNegative = true);
  void giveFlag(Value flag) { op->getResult(0).replaceAllUsesWith(flag); }
  void giveWitness(Value flag);
  void addFault(Value isAbsent, Message message) {
    values.addFault(out.faults, isAbsent, std::move(message));
  }
  /// `summary`, after the op's own words if it has any.
  std::string explain(StringRef summary);

  // Relations.
  Value areEqual(const Extents &lhs, const Extents &rhs);
  Value areAllEqual();
  std::pair<Extents, Value> broadcast(const Extents &lhs, const Extents &rhs);
  std::pair<Extents, Value> broadcastAll(ArrayRef<Extents> shapes);

  // Ops.
  Value productFits(Value lhs, Value rhs);
  void lowerArithmetic();
  void lowerDivision();
  void lowerNumElements();
  void lowerExtent(const Extents &extents, Value position);
  void lowerPairwise();
  void lowerSplit();
  void lowerConcat();
  LogicalResult lowerValueAsShape();
  LogicalResult lowerValueOf();
  void lowerPrint();
  void lowerSelect();
  void lowerPoison();
  bool lowerTensorOp();

  ShapeValues &values;
  ExtentBuilder &b;
  Operation *op;
  Annotations *annotations;
  Lowered out;
};

} // namespace

//===----------------------------------------------------------------------===//
// Operands and results
//===----------------------------------------------------------------------===//

Lowered OpLowering::take(Value operand) {
  Lowered lowered = values.get(operand);
  values.mergeFaults(out.faults, lowered.faults);
  return lowered;
}

SmallVector<Extents, 0> OpLowering::takeShapes() {
  return llvm::map_to_vector<0>(
      op->getOperands(), [&](Value operand) { return takeShape(operand); });
}

Lowered OpLowering::takeValue(Value operand) {
  if (isa<shape::ValueShapeType>(operand.getType()))
    return take(operand);
  Lowered lowered;
  lowered.payload = values.getPlain(operand);
  lowered.extents = b.getSizes(lowered.payload);
  return lowered;
}

void OpLowering::give(const Extents &extents, unsigned position) {
  out.extents = extents;
  values.define(op->getResult(position), out);
}

void OpLowering::give(Value scalar, bool isNonNegative) {
  if (!isNonNegative && isa<shape::SizeType>(op->getResult(0).getType()))
    values.require(b.isNonNegative(scalar), out.faults,
                   {"a size is negative", "{}", {scalar}});
  out.scalar = scalar;
  values.define(op->getResult(0), out);
}

void OpLowering::giveWitness(Value flag) {
  Lowered witness;
  witness.scalar = flag;
  values.set(op->getResult(0), witness);
}

std::string OpLowering::explain(StringRef summary) {
  auto own = op->getAttrOfType<StringAttr>("error");
  return own && !own.empty() ? (own.getValue() + ": " + summary).str()
                             : summary.str();
}

//===----------------------------------------------------------------------===//
// Relations
//===----------------------------------------------------------------------===//

Value OpLowering::areEqual(const Extents &lhs, const Extents &rhs) {
  Value equal = b.areEqual(lhs, rhs);
  if (annotations && equal.getDefiningOp<scf::ForOp>())
    annotations->relations.insert({equal, {Relation::Kind::Equal, lhs, rhs}});
  return equal;
}

/// An error value equals another, and nothing else.
Value OpLowering::areAllEqual() {
  Value all = b.flag(true);
  for (Value operand : llvm::drop_begin(op->getOperands(),
                                        std::min(op->getNumOperands(), 1U))) {
    Lowered lhs = values.get(op->getOperand(0)), rhs = values.get(operand);
    Value isLhsValid = values.isFaultless(lhs.faults);
    Value isRhsValid = values.isFaultless(rhs.faults);
    all = b.both(b.either(b.both(areEqual(lhs.extents, rhs.extents),
                                 b.both(isLhsValid, isRhsValid)),
                          b.negate(b.either(isLhsValid, isRhsValid))),
                 all);
  }
  return all;
}

/// The broadcast shape, and whether there is one.
std::pair<Extents, Value> OpLowering::broadcast(const Extents &lhs,
                                                const Extents &rhs) {
  auto isScalar = [](const Extents &shape) {
    return shape.isKnown() && shape.items.empty();
  };
  if (isScalar(lhs) || isScalar(rhs) || lhs.isSameAs(rhs))
    return {isScalar(lhs) ? rhs : lhs, b.flag(true)};

  Value one = b.index(1), rank = b.max(lhs.rank, rhs.rank);
  // Shapes line up at their ends, so `back` counts from there, from 1.
  auto getPair = [&](Value back) {
    return std::pair(b.atOr(lhs, b.sub(lhs.rank, back), 1),
                     b.atOr(rhs, b.sub(rhs.rank, back), 1));
  };
  Extents result = b.generate(rank, [&](Value i) {
    auto [left, right] = getPair(b.sub(rank, i));
    return matchPattern(right, m_One())
               ? left
               : b.select(b.equal(left, one), right, left);
  });
  result.areNonNegative = lhs.areNonNegative && rhs.areNonNegative;
  // Past the end of either shape, nothing can clash.
  Value fits =
      b.allOf(b.flag(true), (lhs.isKnown() ? lhs : rhs).rank, [&](Value i) {
        auto [left, right] = getPair(b.add(i, one));
        return b.either(b.equal(left, right),
                        b.either(b.equal(left, one), b.equal(right, one)));
      });
  if (annotations && !result.isKnown()) {
    annotations->broadcasts.insert({result.source, {lhs, rhs}});
    if (!matchPattern(fits, m_Constant()))
      annotations->relations.insert(
          {fits, {Relation::Kind::Broadcastable, lhs, rhs}});
  }
  return {result, fits};
}

std::pair<Extents, Value> OpLowering::broadcastAll(ArrayRef<Extents> shapes) {
  Extents result = b.list({});
  Value allFit = b.flag(true);
  for (const Extents &shape : shapes) {
    auto [next, fits] = broadcast(result, shape);
    result = next;
    allFit = b.both(fits, allFit);
  }
  return {result, allFit};
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

Value OpLowering::productFits(Value lhs, Value rhs) {
  if (matchPattern(lhs, m_One()) || matchPattern(rhs, m_One()))
    return b.flag(true);
  Values product;
  b.createOrFold<arith::MulSIExtendedOp>(product, lhs, rhs);
  return b.equal(product[1], b.make<arith::ShRSIOp>(product[0], b.index(63)));
}

void OpLowering::lowerArithmetic() {
  Value lhs = takeScalar(op->getOperand(0));
  Value rhs = takeScalar(op->getOperand(1));
  bool isSum = isa<shape::AddOp>(op);
  Value fits =
      isSum ? b.equal(b.less(b.add(lhs, rhs), lhs), b.less(rhs, b.index(0)))
            : productFits(lhs, rhs);
  values.require(
      fits, out.faults,
      {"a size overflows", isSum ? "{} + {}" : "{} * {}", {lhs, rhs}});
  // The numbers of an error value get past the check.
  auto flags = out.faults.empty() ? arith::IntegerOverflowFlags::nsw
                                  : arith::IntegerOverflowFlags::none;
  give(isSum ? b.make<arith::AddIOp>(lhs, rhs, flags)
             : b.make<arith::MulIOp>(lhs, rhs, flags),
       llvm::all_of(op->getOperandTypes(), llvm::IsaPred<shape::SizeType>));
}

void OpLowering::lowerDivision() {
  Value lhs = takeScalar(op->getOperand(0));
  Value rhs = takeScalar(op->getOperand(1));
  if (isa<shape::SizeType>(op->getResult(0).getType()) &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<IndexType>))
    values.require(b.both(b.isNonNegative(lhs), b.isNonNegative(rhs)),
                   out.faults, {"a size is negative", "{} / {}", {lhs, rhs}});
  Value isDefined = b.negate(b.equal(rhs, b.index(0)));
  Value fits = b.negate(
      b.both(b.equal(lhs, b.index(std::numeric_limits<int64_t>::min())),
             b.equal(rhs, b.index(-1))));
  values.require(isDefined, out.faults,
                 {"a size is divided by zero", "{} / {}", {lhs, rhs}});
  values.require(fits, out.faults, {"a size overflows", "{} / {}", {lhs, rhs}});
  if (!out.faults.empty())
    rhs = b.select(b.both(isDefined, fits), rhs, b.index(1));
  give(b.make<arith::FloorDivSIOp>(lhs, rhs));
}

void OpLowering::lowerNumElements() {
  Extents extents = takeShape(op->getOperand(0));
  Values state = b.fold(
      extents.rank, {b.index(1), b.flag(true)},
      [&](Value i, ValueRange before) -> Values {
        Value extent = b.at(extents, i);
        // A zero makes up for any overflow before it.
        return {b.make<arith::MulIOp>(before[0], extent),
                b.either(b.both(productFits(before[0], extent), before[1]),
                         b.equal(extent, b.index(0)))};
      });
  values.require(state[1], out.faults,
                 {"the number of elements overflows", "{}", {extents}});
  give(state[0], extents.areNonNegative);
}

void OpLowering::lowerExtent(const Extents &extents, Value position) {
  addFault(b.isInside(position, extents.rank),
           {"there is no such extent", "number {} of {}", {position, extents}});
  give(b.atOr(extents, position, 0), extents.areNonNegative);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

/// `meet`, `max` and `min`, on two shapes or two sizes.
void OpLowering::lowerPairwise() {
  Lowered lhs = take(op->getOperand(0)), rhs = take(op->getOperand(1));
  Type type = op->getResult(0).getType();
  bool givesSize = isa<shape::SizeType, IndexType>(type);
  if (!lhs.scalar != !rhs.scalar || !lhs.scalar == givesSize) {
    addFault(b.flag(false), {"a shape and a size do not mix"});
    return givesSize ? give(b.index(0)) : give(b.list({}));
  }
  auto combine = [&](Value left, Value right) {
    return isa<shape::MaxOp>(op) ? b.max(left, right) : b.min(left, right);
  };
  if (givesSize && !isa<shape::MeetOp>(op))
    return give(combine(lhs.scalar, rhs.scalar));
  if (givesSize) {
    addFault(b.equal(lhs.scalar, rhs.scalar), {explain("sizes are not equal"),
                                               "{} and {}",
                                               {lhs.scalar, rhs.scalar}});
    return give(lhs.scalar, llvm::is_contained(op->getOperandTypes(), type));
  }

  const Extents &left = lhs.extents, &right = rhs.extents;
  Extents result = left.isKnown() || !right.isKnown() ? left : right;
  if (isa<shape::MeetOp>(op)) {
    addFault(areEqual(left, right), b.show(explain(kNotEqual), {left, right}));
  } else {
    addFault(b.equal(left.rank, right.rank),
             b.show("shapes differ in rank", {left, right}));
    result = b.generate(result.rank, [&](Value i) {
      return combine(b.atOr(left, i, 0), b.atOr(right, i, 0));
    });
  }
  result.areNonNegative = left.areNonNegative || right.areNonNegative;
  give(result);
}

void OpLowering::lowerSplit() {
  Extents whole = takeShape(op->getOperand(0));
  Value given = takeScalar(op->getOperand(1)), zero = b.index(0);
  Value place = b.select(b.less(given, zero), b.add(given, whole.rank), given);
  addFault(b.isInside(place, b.add(whole.rank, b.index(1))),
           {"a shape cannot be split there", "{} at {}", {whole, given}});
  place = b.min(b.max(place, zero), whole.rank);
  auto slice = [&](Value begin, Value end) {
    Extents part = b.generate(b.sub(end, begin), [&](Value i) {
      return b.at(whole, b.add(i, begin));
    });
    part.areNonNegative = whole.areNonNegative;
    return part;
  };
  give(slice(zero, place), 0);
  give(slice(place, whole.rank), 1);
}

void OpLowering::lowerConcat() {
  Extents lhs = takeShape(op->getOperand(0));
  Extents rhs = takeShape(op->getOperand(1));
  Extents both = b.generate(b.add(lhs.rank, rhs.rank), [&](Value i) {
    return b.select(b.less(i, lhs.rank), b.atOr(lhs, i, 0),
                    b.atOr(rhs, b.sub(i, lhs.rank), 0));
  });
  both.areNonNegative = lhs.areNonNegative && rhs.areNonNegative;
  give(both);
}

//===----------------------------------------------------------------------===//
// Values with shapes
//===----------------------------------------------------------------------===//

static LogicalResult refuseLostValue(Operation *op) {
  return op->emitOpError()
         << "cannot tell the type of the value: values of several element "
            "types reach it, or it passes an op that can carry only its shape";
}

LogicalResult OpLowering::lowerValueAsShape() {
  Value operand = op->getOperand(0);
  Extents extents = b.list({});
  if (isExtentTensor(operand.getType())) {
    extents = takeShape(operand);
  } else {
    Lowered whole = takeValue(operand);
    if (!whole.payload)
      return refuseLostValue(op);
    auto type = dyn_cast<TensorType>(whole.payload.getType());
    Type element = getElementTypeOrSelf(whole.payload);
    bool mayBeList = type && element.isIntOrIndex() &&
                     (!type.hasRank() || type.getRank() == 1);
    Value isList =
        b.both(b.equal(whole.extents.rank, b.index(1)), b.flag(mayBeList));
    addFault(isList, {"a value is not a 1-D tensor of integers"});
    auto read = [&](Value i) {
      Value list = b.castShaped(
          whole.payload, RankedTensorType::get(ShapedType::kDynamic, element));
      Value item = b.make<tensor::ExtractOp>(skipCasts(list), i);
      if (element.isIndex())
        return item;
      unsigned width = element.getIntOrFloatBitWidth();
      if (!element.isSignlessInteger())
        item =
            UnrealizedConversionCastOp::create(b, b.getIntegerType(width), item)
                .getResult(0);
      Value extent = element.isUnsignedInteger() || width == 1
                         ? b.make<arith::IndexCastUIOp>(b.getIndexType(), item)
                         : b.make<arith::IndexCastOp>(b.getIndexType(), item);
      if (width <= 64)
        return extent;
      Value back = arith::IndexCastOp::create(b, item.getType(), extent);
      return b.select(b.equal(back, item), extent, b.index(-1));
    };
    if (mayBeList)
      extents = b.generate(
          b.select(isList, b.atOr(whole.extents, b.index(0), 0), b.index(0)),
          read);
  }
  addFault(b.areNonNegative(extents),
           {"a value is not a shape", "{}", {extents}});
  extents.areNonNegative = true;
  give(extents);
  return success();
}

LogicalResult OpLowering::lowerValueOf() {
  Lowered whole = take(op->getOperand(0));
  if (!whole.payload)
    return refuseLostValue(op);
  auto type = cast<ShapedType>(op->getResult(0).getType());
  Type from = whole.payload.getType();
  if (from != type && !tensor::CastOp::areCastCompatible(from, type) &&
      !memref::CastOp::areCastCompatible(from, type))
    return op->emitOpError() << "cannot give " << type << " for a " << from;
  values.requireFaultless(out.faults);
  op->getResult(0).replaceAllUsesWith(b.castShaped(whole.payload, type));
  return success();
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

void OpLowering::lowerPrint() {
  using vector::PrintPunctuation;
  Lowered input = values.get(op->getOperand(0));
  auto printText = [&](StringRef text) { vector::PrintOp::create(b, text); };
  auto printNumber = [&](Value number) {
    vector::PrintOp::create(b, number, PrintPunctuation::NoPunctuation);
  };
  auto onlyIf = [&](Value condition, function_ref<void()> body) {
    if (matchPattern(condition, m_Zero()))
      return;
    OpBuilder::InsertionGuard guard(b);
    if (!matchPattern(condition, m_One()))
      b.setInsertionPointToStart(
          scf::IfOp::create(b, condition, false).thenBlock());
    body();
  };
  Value isValid = values.isFaultless(input.faults);
  onlyIf(b.negate(isValid),
         [&] { printText(input.scalar ? "invalid" : "[invalid]"); });
  onlyIf(isValid, [&] {
    if (input.scalar)
      return printNumber(input.scalar);
    printText("[");
    b.fold(input.extents.rank, {}, [&](Value i, ValueRange) {
      onlyIf(b.less(b.index(0), i), [&] { printText(", "); });
      printNumber(b.at(input.extents, i));
      return Values();
    });
    printText("]");
  });
  printText("\n");
  values.set(op->getResult(0), input);
}

void OpLowering::lowerSelect() {
  Value condition = op->getOperand(0);
  Lowered lhs = values.get(op->getOperand(1));
  Lowered rhs = values.get(op->getOperand(2));
  if (!lhs.faults.empty() || !rhs.faults.empty())
    out.faults = values.fromCode(b.select(condition, values.getCode(lhs.faults),
                                          values.getCode(rhs.faults)));
  if (lhs.payload && rhs.payload)
    if (Type type =
            joinPayloadTypes(lhs.payload.getType(), rhs.payload.getType());
        !isa<NoneType>(type))
      out.payload = b.select(condition, b.castShaped(lhs.payload, type),
                             b.castShaped(rhs.payload, type));
  if (lhs.scalar) {
    out.scalar = b.select(condition, lhs.scalar, rhs.scalar);
  } else {
    const Extents &left = lhs.extents, &right = rhs.extents;
    out.extents =
        b.generate(b.select(condition, left.rank, right.rank), [&](Value i) {
          return b.select(condition, b.atOr(left, i, 0), b.atOr(right, i, 0));
        });
    out.extents.areNonNegative = left.areNonNegative && right.areNonNegative;
  }
  values.set(op->getResult(0), out);
}

/// Poison may become any value. One that fails where it is used is the safest.
void OpLowering::lowerPoison() {
  Type type = op->getResult(0).getType();
  if (isa<shape::WitnessType>(type))
    return giveWitness(b.flag(false));
  addFault(b.flag(false), {"a shape or size is poison"});
  isa<shape::SizeType>(type) ? give(b.index(0)) : give(b.list({}));
}

/// Reads the extents of a lowered tensor without putting them in memory.
bool OpLowering::lowerTensorOp() {
  if (!isa<tensor::ExtractOp, tensor::DimOp, tensor::CastOp>(op) ||
      !values.contains(op->getOperand(0)))
    return false;
  Extents extents = takeShape(op->getOperand(0));
  if (isa<tensor::ExtractOp>(op))
    lowerExtent(extents, op->getOperand(1));
  else if (isa<tensor::DimOp>(op))
    give(extents.rank);
  else if (isExtentTensor(op->getResult(0).getType()))
    give(extents);
  else
    return false;
  return true;
}

std::optional<LogicalResult> OpLowering::run() {
  auto operand = [&](unsigned i) { return op->getOperand(i); };
  std::optional<LogicalResult> status = success();
  llvm::TypeSwitch<Operation *>(op)
      // Sizes.
      .Case([&](shape::ConstSizeOp constant) {
        give(b.index(constant.getValue().getSExtValue()));
      })
      .Case([&](shape::IndexToSizeOp) { give(takeScalar(operand(0)), false); })
      .Case([&](shape::SizeToIndexOp) { give(takeScalar(operand(0))); })
      .Case<shape::AddOp, shape::MulOp>([&](Operation *) { lowerArithmetic(); })
      .Case([&](shape::DivOp) { lowerDivision(); })
      .Case([&](shape::RankOp) { give(takeShape(operand(0)).rank); })
      .Case([&](shape::NumElementsOp) { lowerNumElements(); })
      .Case([&](shape::GetExtentOp) {
        Extents extents = takeShape(operand(0));
        lowerExtent(extents, takeScalar(operand(1)));
      })
      .Case([&](shape::DimOp) {
        lowerExtent(takeValue(operand(0)).extents, takeScalar(operand(1)));
      })
      // Shapes.
      .Case([&](shape::ConstShapeOp constant) {
        give(b.list(llvm::map_to_vector(
            constant.getShape().getValues<int64_t>(),
            [&](int64_t extent) { return b.index(extent); })));
      })
      .Case([&](shape::FromExtentsOp) {
        Extents extents = b.list(llvm::map_to_vector(
            op->getOperands(), [&](Value item) { return takeScalar(item); }));
        extents.areNonNegative =
            llvm::none_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
        give(extents);
      })
      .Case<shape::FromExtentTensorOp, shape::ToExtentTensorOp>(
          [&](Operation *) { give(takeShape(operand(0))); })
      .Case([&](shape::ShapeOfOp) { give(takeValue(operand(0)).extents); })
      .Case([&](shape::AnyOp) {
        SmallVector<Extents, 0> shapes = takeShapes();
        auto *known = llvm::find_if(shapes, std::mem_fn(&Extents::isKnown));
        give(known == shapes.end() ? shapes.front() : *known);
      })
      .Case([&](shape::BroadcastOp) {
        SmallVector<Extents, 0> shapes = takeShapes();
        auto [result, fits] = broadcastAll(shapes);
        addFault(fits, b.show(explain(kCannotBroadcast), shapes));
        give(result);
      })
      .Case<shape::MeetOp, shape::MaxOp, shape::MinOp>(
          [&](Operation *) { lowerPairwise(); })
      .Case([&](shape::SplitAtOp) { lowerSplit(); })
      .Case([&](shape::ConcatOp) { lowerConcat(); })
      // Values with shapes.
      .Case([&](shape::WithOp) {
        Lowered whole = takeValue(operand(0));
        Extents claimed = takeShape(operand(1));
        addFault(areEqual(whole.extents, claimed),
                 b.show("a value does not have the shape given to it",
                        {whole.extents, claimed}));
        out.payload = whole.payload;
        give(whole.extents);
      })
      .Case([&](shape::ValueAsShapeOp) { status = lowerValueAsShape(); })
      .Case([&](shape::ValueOfOp) { status = lowerValueOf(); })
      // Questions and constraints.
      .Case([&](shape::ShapeEqOp) { giveFlag(areAllEqual()); })
      .Case([&](shape::IsBroadcastableOp) {
        Value fits = broadcastAll(takeShapes()).second;
        giveFlag(b.both(fits, values.isFaultless(out.faults)));
      })
      .Case([&](shape::CstrEqOp) {
        Value equal = areAllEqual();
        SmallVector<Extents, 0> shapes = takeShapes();
        // If an error value is to blame, its own message says more.
        values.requireFaultless(out.faults, /*unless=*/equal);
        values.check(equal, b.show(explain(kNotEqual), shapes));
        giveWitness(b.flag(true));
      })
      .Case([&](shape::CstrBroadcastableOp) {
        SmallVector<Extents, 0> shapes = takeShapes();
        values.requireFaultless(out.faults);
        values.check(broadcastAll(shapes).second,
                     b.show(explain(kCannotBroadcast), shapes));
        giveWitness(b.flag(true));
      })
      .Case([&](shape::CstrRequireOp require) {
        values.check(require.getPred(), {require.getMsg().str()});
        giveWitness(b.flag(true));
      })
      .Case([&](shape::ConstWitnessOp constant) {
        giveWitness(b.flag(constant.getPassing()));
      })
      .Case([&](shape::AssumingAllOp) {
        Value all = b.flag(true);
        for (Value witness : op->getOperands())
          all = b.both(takeScalar(witness), all);
        giveWitness(all);
      })
      .Case([&](shape::DebugPrintOp) { lowerPrint(); })
      .Default([&](Operation *) {
        bool givesShape =
            llvm::any_of(op->getResultTypes(), isShapeDialectType);
        if (isa<arith::SelectOp>(op) && operand(0).getType().isInteger(1) &&
            (values.contains(operand(1)) || values.contains(operand(2))))
          lowerSelect();
        else if (isa<ub::PoisonOp>(op) && givesShape)
          lowerPoison();
        else if (!lowerTensorOp())
          status = std::nullopt;
      });
  return status;
}

std::optional<LogicalResult> tir::lowerShapeOp(ShapeValues &values,
                                               Operation *op,
                                               Annotations *annotations) {
  return OpLowering(values, op, annotations).run();
}
