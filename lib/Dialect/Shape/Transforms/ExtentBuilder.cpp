//===- ExtentBuilder.cpp - Code that computes with extents ----------------===//

#include "ExtentBuilder.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

/// The extents that a message shows of a shape of unknown rank.
static constexpr int64_t kMaxShown = 15;

Value tir::skipCasts(Value value) {
  auto knowsLess = [](ShapedType type, ShapedType source) {
    return !type.hasRank() ||
           (source.hasRank() &&
            type.getNumDynamicDims() == static_cast<size_t>(type.getRank()));
  };
  while (
      isa_and_nonnull<tensor::CastOp, memref::CastOp>(value.getDefiningOp())) {
    Value source = value.getDefiningOp()->getOperand(0);
    if (!knowsLess(cast<ShapedType>(value.getType()),
                   cast<ShapedType>(source.getType())))
      break;
    value = source;
  }
  return value;
}

ExtentBuilder::ExtentBuilder(Operation *point)
    : ImplicitLocOpBuilder(point->getLoc(), point->getContext()) {
  setListener(&recorder);
}

void ExtentBuilder::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
  Region *region = op->getParentRegion();
  while (!region->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
    region = region->getParentRegion();
  entry = &region->front();
}

void ExtentBuilder::eraseUnused(Operation *root) {
  constants.clear();
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (recorder.built.contains(op) && isOpTriviallyDead(op))
      op->erase();
  });
  recorder.built.clear();
}

Value ExtentBuilder::constant(TypedAttr value) {
  Value &known = constants[{entry, value}];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    known = arith::ConstantOp::create(*this, value);
  }
  return known;
}

Value ExtentBuilder::isNonNegative(Value value) {
  if (isa_and_nonnull<tensor::DimOp, memref::DimOp, tensor::RankOp,
                      memref::RankOp>(value.getDefiningOp()))
    return flag(true);
  return compare(Predicate::sge, value, index(0));
}

//===----------------------------------------------------------------------===//
// Lists
//===----------------------------------------------------------------------===//

static std::optional<int64_t> getKnownCount(Value count) {
  std::optional<int64_t> constant = getConstantIntValue(count);
  return constant > kMaxKnownRank ? std::nullopt : constant;
}

Extents ExtentBuilder::list(ArrayRef<Value> items) {
  return {index(static_cast<int64_t>(items.size())),
          SmallVector<Value, 4>(items), nullptr};
}

Extents ExtentBuilder::getElements(Value tensor) {
  tensor = skipCasts(tensor);
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(0);
  Extents held = {ShapedType::isDynamic(size)
                      ? tensor::DimOp::create(*this, tensor, index(0))
                      : index(size),
                  {},
                  tensor};
  return getKnownCount(held.rank)
             ? generate(held.rank, [&](Value i) { return at(held, i); })
             : held;
}

Extents ExtentBuilder::getSizes(Value shaped) {
  shaped = skipCasts(shaped);
  auto type = cast<ShapedType>(shaped.getType());
  Extents sizes = {nullptr, {}, shaped, /*areSizes=*/true};
  if (type.hasRank()) {
    SmallVector<Value> items;
    for (int64_t i : llvm::seq(type.getRank()))
      items.push_back(type.isDynamicDim(i) ? at(sizes, index(i))
                                           : index(type.getDimSize(i)));
    sizes = list(items);
  } else {
    sizes.rank = isa<TensorType>(type) ? make<tensor::RankOp>(shaped)
                                       : make<memref::RankOp>(shaped);
  }
  sizes.areNonNegative = true;
  return sizes;
}

Value ExtentBuilder::at(const Extents &extents, Value position) {
  if (extents.isKnown())
    return atOr(extents, position, 0);
  if (!extents.areSizes)
    return make<tensor::ExtractOp>(extents.source, position);
  if (isa<TensorType>(extents.source.getType()))
    return tensor::DimOp::create(*this, extents.source, position);
  return memref::DimOp::create(*this, extents.source, position);
}

Value ExtentBuilder::atOr(const Extents &extents, Value position,
                          int64_t fallback) {
  Value found = index(fallback);
  if (extents.isKnown()) {
    if (std::optional<int64_t> i = getConstantIntValue(position))
      return static_cast<uint64_t>(*i) < extents.items.size()
                 ? extents.items[*i]
                 : found;
    for (auto [i, item] : llvm::enumerate(extents.items))
      found =
          select(equal(position, index(static_cast<int64_t>(i))), item, found);
    return found;
  }
  auto branch = scf::IfOp::create(*this, getIndexType(),
                                  isInside(position, extents.rank), true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, at(extents, position));
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, found);
  return branch.getResult(0);
}

Extents ExtentBuilder::generate(Value rank, function_ref<Value(Value)> item) {
  if (std::optional<int64_t> count = getKnownCount(rank))
    return list(llvm::map_to_vector(llvm::seq(*count),
                                    [&](int64_t i) { return item(index(i)); }));
  auto type = RankedTensorType::get(ShapedType::kDynamic, getIndexType());
  auto tensor = tensor::GenerateOp::create(*this, type, ValueRange(rank));
  InsertionGuard guard(*this);
  Block *body = createBlock(&tensor.getBody(), {}, getIndexType(), getLoc());
  tensor::YieldOp::create(*this, item(body->getArgument(0)));
  return {rank, {}, tensor};
}

ExtentBuilder::Values
ExtentBuilder::fold(Value count, ValueRange state,
                    function_ref<Values(Value, ValueRange)> step) {
  if (std::optional<int64_t> known = getKnownCount(count)) {
    Values current(state);
    for (int64_t i : llvm::seq(*known))
      current = step(index(i), current);
    return current;
  }
  functionsWithLoops.insert(entry->getParentOp());
  auto loop = scf::ForOp::create(*this, index(0), count, index(1), state);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  Values next = step(loop.getInductionVar(), loop.getRegionIterArgs());
  if (!state.empty())
    scf::YieldOp::create(*this, next);
  return Values(loop.getResults());
}

Value ExtentBuilder::allOf(Value start, Value count,
                           function_ref<Value(Value)> test) {
  return fold(count, start, [&](Value i, ValueRange state) -> Values {
    return {both(state[0], test(i))};
  })[0];
}

Value ExtentBuilder::areNonNegative(const Extents &extents) {
  if (extents.areNonNegative)
    return flag(true);
  return allOf(flag(true), extents.rank,
               [&](Value i) { return isNonNegative(at(extents, i)); });
}

Value ExtentBuilder::areEqual(const Extents &lhs, const Extents &rhs) {
  if (lhs.isSameAs(rhs))
    return flag(true);
  return allOf(
      equal(lhs.rank, rhs.rank), (lhs.isKnown() ? lhs : rhs).rank,
      [&](Value i) { return equal(atOr(lhs, i, 0), atOr(rhs, i, 0)); });
}

Value ExtentBuilder::castShaped(Value shaped, Type type) {
  if (shaped.getType() == type)
    return shaped;
  if (isa<TensorType>(type))
    return tensor::CastOp::create(*this, type, shaped);
  return memref::CastOp::create(*this, type, shaped);
}

Value ExtentBuilder::toTensor(const Extents &extents, Type type) {
  if (extents.areSizes)
    return toTensor(
        generate(extents.rank, [&](Value i) { return at(extents, i); }), type);
  Value tensor = extents.source;
  if (extents.isKnown())
    tensor = tensor::FromElementsOp::create(
        *this,
        RankedTensorType::get(static_cast<int64_t>(extents.items.size()),
                              getIndexType()),
        extents.items);
  // Sizes that clash belong to an error value, or follow a check that fails.
  if (!tensor::CastOp::areCastCompatible(tensor.getType(), type))
    tensor = castShaped(
        tensor, RankedTensorType::get(ShapedType::kDynamic, getIndexType()));
  return castShaped(tensor, type);
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

/// `extents` as a list for `tir.check`. It is not filled if `isNeedless`.
Value ExtentBuilder::toList(const Extents &extents, Value isNeedless) {
  Value empty = vector::BroadcastOp::create(
      *this, VectorType::get(kMaxShown + 1, getIndexType()), extents.rank);
  Value count =
      select(isNeedless, index(0), min(extents.rank, index(kMaxShown)));
  return fold(count, empty, [&](Value i, ValueRange state) -> Values {
    return {vector::InsertOp::create(*this, at(extents, i), state[0],
                                     OpFoldResult(add(i, index(1))))};
  })[0];
}

Message ExtentBuilder::show(std::string summary, ArrayRef<Extents> shapes) {
  std::string detail;
  for (size_t i : llvm::seq(shapes.size()))
    detail += i == 0 ? "{}" : i + 1 < shapes.size() ? ", {}" : " and {}";
  // The context keeps the text alive.
  return {std::move(summary),
          getStringAttr(detail).getValue(),
          {shapes.begin(), shapes.end()}};
}

Operation *ExtentBuilder::check(Value condition, const Message &message) {
  if (matchPattern(condition, m_One()))
    return nullptr;
  std::string text = CheckOp::escape(message.summary);
  if (!message.detail.empty())
    text += ": ";
  Values values;
  StringRef rest = message.detail;
  for (const std::variant<Value, Extents> &shown : message.shown) {
    auto [before, after] = rest.split("{}");
    rest = after;
    text += before;
    const auto *extents = std::get_if<Extents>(&shown);
    if (extents && extents->isKnown()) {
      SmallVector<StringRef> holes(extents->items.size(), "{}");
      text += "[" + llvm::join(holes, ", ") + "]";
      values.append(extents->items);
      continue;
    }
    text += "{}";
    values.push_back(extents ? toList(*extents, condition)
                             : std::get<Value>(shown));
  }
  return CheckOp::create(*this, condition, text + rest.str(), values);
}
