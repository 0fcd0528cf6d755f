//===- Problems.cpp - Scans and sorts, as their kernels see them ----------===//

#include "Problems.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

static int64_t getRankOf(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getRank();
}

static TypedAttr findIdentity(Block &combiner) {
  Operation *op = graph::findAssociativeOp(combiner);
  Type type = combiner.getArgument(0).getType();
  // With 0, a sum that starts with -0 would lose its sign.
  if (isa_and_nonnull<arith::AddFOp>(op))
    return FloatAttr::get(type, -0.0);
  if (!op || isa<FloatType>(type))
    return op ? arith::getNeutralElement(op).value_or(nullptr) : nullptr;
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  APInt bits(width, isa<arith::MulIOp>(op) ? 1 : 0);
  if (isa<arith::AndIOp, arith::MinUIOp, arith::MinSIOp>(op))
    bits.setAllBits();
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op))
    bits.flipBit(width - 1);
  return IntegerAttr::get(type, bits);
}

ScanProblem::ScanProblem(Emitter &b, graph::ScanIntoOp op)
    : b(b), input(b.flatten(op.getInput())), output(b.flatten(op.getOutput())),
      wide(graph::getWideType(input.getElementType())),
      isReverse(op.getReverse()), combiner(op.getCombiner().front()),
      identity(findIdentity(combiner)) {
  Value x = op.getInput();
  auto dimension = static_cast<int64_t>(op.getDimension());
  outer = b.countElements(x, 0, dimension);
  length = b.countElements(x, dimension, dimension + 1);
  inner = b.countElements(x, dimension + 1, getRankOf(x));
}

Num ScanProblem::getIdentity() const {
  return b.wrap(arith::ConstantOp::create(b, identity));
}

Num ScanProblem::combine(Num earlier, Num later) const {
  return b.apply(combiner, {earlier, later});
}

Num ScanProblem::locate(Num step, int64_t lanes) const {
  return isReverse ? length - lanes - step : step;
}

Num ScanProblem::load(Num offset, int64_t lanes) const {
  Num element = input.load(offset, lanes);
  if (input.getElementType() == wide)
    return element;
  return b.wrap(arith::ExtFOp::create(b, withLanesOf(element.getType(), wide),
                                      element.value));
}

void ScanProblem::store(Num offset, Num sum) const {
  if (Type narrow = output.getElementType(); narrow != wide)
    sum = b.wrap(arith::TruncFOp::create(b, withLanesOf(sum.getType(), narrow),
                                         sum.value));
  output.store(offset, sum);
}

Num ScanProblem::findLine(Num line) const {
  return line / inner * (length * inner) + line % inner;
}

void ScanProblem::scanInOrder(Num line) const {
  Num start = findLine(line);
  Num at = start + locate(b.index(0)) * inner;
  Num first = load(at);
  store(at, first);
  b.fold(1, length, 1, first, [&](Num step, Num sum) {
    Num next = start + locate(step) * inner;
    sum = combine(sum, load(next));
    store(next, sum);
    return sum;
  });
}

SortProblem::SortProblem(Emitter &b, graph::ArgsortOp op)
    : b(b), positions(b.flatten(op.getPositions())), isPartial(op.getPartial()),
      order{op.getDescending(), op.getIsUnsigned(), op.getTotalOrder()} {
  for (Value input : op.getInputs())
    inputs.push_back(b.flatten(input));
  Value x = op.getInputs().front();
  int64_t rank = getRankOf(x);
  rows = b.countElements(x, 0, rank - 1);
  length = b.countElements(x, rank - 1, rank);
  kept =
      isPartial ? b.countElements(op.getPositions(), rank - 1, rank) : length;
  if (!op.getComparator().empty())
    comparator = &op.getComparator().front();
}

SortProblem::SortProblem(Emitter &b, FlatView keys, FlatView positions,
                         Num length)
    : b(b), inputs{keys}, positions(positions), rows(b.index(1)),
      length(length), kept(length) {}

Type SortProblem::getKeyType() const {
  Type element = inputs.front().getElementType();
  return element.isIndex() || element.getIntOrFloatBitWidth() > 32
             ? b.getI64Type()
             : b.getI32Type();
}

int64_t SortProblem::getGreatestKey() const {
  return llvm::maxIntN(getKeyType().getIntOrFloatBitWidth());
}

static Num orderFloats(Num x, FloatType type, Type key, bool isTotal) {
  Emitter &b = *x.emitter;
  unsigned width = type.getWidth();
  Num bits =
      b.wrap(arith::BitcastOp::create(
                 b, withLanesOf(x.getType(), b.getIntegerType(width)), x.value))
          .signExtend(key);
  int64_t most = llvm::maxIntN(width);
  if (isTotal)
    return bits ^ ((bits < 0).signExtend(key) & most);
  // One key for all NaNs, and it is next to the others, to keep their range.
  int64_t infinity =
      APFloat::getInf(type.getFloatSemantics()).bitcastToAPInt().getSExtValue();
  Num magnitude = bits & most, sign = (bits < 0).signExtend(key);
  return select(magnitude > infinity, infinity + 1, (magnitude ^ sign) - sign);
}

Num SortProblem::loadKeys(Num offset, int64_t lanes) const {
  Num x = inputs.front().load(offset, lanes);
  Type element = inputs.front().getElementType(), type = getKeyType();
  if (auto real = dyn_cast<FloatType>(element))
    x = orderFloats(x, real, type, order.isTotal);
  else if (order.isUnsigned || element.isInteger(1))
    x = x.zeroExtend(type) ^ ~getGreatestKey();
  else
    x = x.signExtend(type);
  return order.isDescending ? x ^ -1 : x;
}

Num SortProblem::precedes(Num first, Num second) const {
  if (!comparator) {
    Num key = loadKeys(first);
    return key < loadKeys(second);
  }
  SmallVector<Num> elements;
  for (const FlatView &input : inputs)
    elements.append({input.load(first), input.load(second)});
  return b.apply(*comparator, elements);
}
