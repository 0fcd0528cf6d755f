//===- ShapeValues.cpp - What shape values become -------------------------===//

#include "ShapeValues.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tir;

/// More faults than this on one value collapse into a code, or a long chain of
/// ops would take quadratic time.
static constexpr size_t kMaxFaults = 16;
/// With more codes than this, a failed check does not say which one it met.
static constexpr size_t kMaxExplainedCodes = 64;

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Lowered ShapeValues::get(Value value) {
  if (auto known = values.find(value); known != values.end())
    return known->second;
  Lowered lowered;
  // Poison may become any value, and must: to branch on it is undefined.
  bool isPoison = value.getDefiningOp<ub::PoisonOp>() != nullptr;
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor)
    lowered.scalar = isPoison ? builder.index(1) : value;
  else if (!isPoison)
    lowered.extents = builder.getElements(value);
  else
    lowered.extents = builder.generate(
        builder.index(std::max<int64_t>(tensor.getDimSize(0), 0)),
        [&](Value) { return builder.index(1); });
  return lowered;
}

Value ShapeValues::getPlain(Value value) {
  return contains(value) ? pack(get(value), value.getType(), nullptr).front()
                         : value;
}

void ShapeValues::set(Value value, Lowered lowered) {
  if (value.getType().isIndex())
    value.replaceAllUsesWith(lowered.scalar);
  else
    values[value] = std::move(lowered);
}

void ShapeValues::define(Value result, Lowered lowered) {
  Type type = result.getType();
  Extents &extents = lowered.extents;
  if (!isShapeDialectType(type))
    requireFaultless(std::exchange(lowered.faults, {}));
  if (isa<shape::ShapeType>(type)) {
    require(builder.areNonNegative(extents), lowered.faults,
            {"a shape has a negative extent", "{}", {extents}});
    extents.areNonNegative = true;
  }
  if (auto tensor = dyn_cast<RankedTensorType>(type);
      tensor && tensor.hasStaticShape()) {
    Value rank = builder.index(tensor.getDimSize(0));
    Value fits = builder.equal(extents.rank, rank);
    check(fits, {"a shape does not fit its tensor",
                 "the rank of {} is not {}",
                 {extents, rank}});
    if (!extents.isKnown() || !matchPattern(fits, m_One())) {
      bool areNonNegative = extents.areNonNegative;
      extents = builder.generate(
          rank, [&](Value i) { return builder.at(extents, i); });
      extents.areNonNegative = areNonNegative;
    }
  }
  set(result, std::move(lowered));
}

//===----------------------------------------------------------------------===//
// Faults
//===----------------------------------------------------------------------===//

void ShapeValues::addFault(Faults &faults, Value isAbsent, Message message) {
  if (matchPattern(isAbsent, m_One()))
    return;
  storage.push_back({isAbsent, builder.getLoc(), std::move(message)});
  mergeFaults(faults, {&storage.back()});
}

void ShapeValues::mergeFaults(Faults &faults, const Faults &more) {
  for (const Fault *fault : more)
    if (!llvm::is_contained(faults, fault))
      faults.push_back(fault);
  if (faults.size() > kMaxFaults)
    faults = fromCode(getCode(faults));
}

Value ShapeValues::isFaultless(const Faults &faults) {
  Value all = builder.flag(true);
  for (const Fault *fault : faults)
    all = builder.both(fault->isAbsent, all);
  return all;
}

Value ShapeValues::getCode(const Faults &faults) {
  Value code = builder.index(0);
  for (const Fault *fault : llvm::reverse(faults)) {
    Value own = fault->code;
    if (!own) {
      int64_t next = -2 - static_cast<int64_t>(codes.size());
      own = builder.index(codes.try_emplace(fault, next).first->second);
    }
    code = builder.select(fault->isAbsent, code, own);
  }
  return code;
}

Faults ShapeValues::fromCode(Value code) {
  Value isAbsent = builder.isNonNegative(code);
  if (matchPattern(isAbsent, m_One()))
    return {};
  storage.push_back({isAbsent, builder.getLoc(), {}, code});
  return {&storage.back()};
}

Operation *ShapeValues::check(Value condition, const Message &message) {
  Operation *op = builder.check(condition, message);
  if (op && tag)
    op->setAttr(tag->getName(), tag->getValue());
  return op;
}

void ShapeValues::requireFaultless(const Faults &faults, Value unless) {
  Location here = builder.getLoc();
  unless = unless ? unless : builder.flag(false);
  for (const Fault *fault : faults) {
    Value passes = builder.either(fault->isAbsent, unless);
    if (!fault->code) {
      builder.setLoc(fault->loc);
      check(passes, fault->message);
      builder.setLoc(here);
      continue;
    }
    Value code = builder.select(unless, builder.index(0), fault->code);
    if (Operation *op = check(passes, {"a shape or size is an error value"}))
      codeChecks.emplace_back(op, code);
  }
}

void ShapeValues::require(Value condition, const Faults &faults,
                          const Message &message) {
  check(builder.either(condition, builder.negate(isFaultless(faults))),
        message);
}

void ShapeValues::explainCodes() {
  if (codes.size() > kMaxExplainedCodes)
    return;
  for (auto [generic, code] : codeChecks) {
    builder.moveTo(generic);
    for (auto [fault, number] : codes) {
      builder.setLoc(fault->loc);
      builder.check(builder.compare(arith::CmpIPredicate::ne, code,
                                    builder.index(number)),
                    {fault->message.summary});
    }
  }
}

//===----------------------------------------------------------------------===//
// Join points
//
// A size travels as an index, which is the code if it is an error. A shape of
// known rank travels as a code and its extents. Any other travels as a tensor,
// whose one element is the code if it is an error.
//===----------------------------------------------------------------------===//

static bool hasRank(const ShapeLayout *layout) {
  return layout && layout->rank;
}

SmallVector<Type> ShapeValues::getParts(Type type, const ShapeLayout *layout) {
  Type index = builder.getIndexType();
  if (isa<shape::SizeType>(type))
    return {index};
  if (isa<shape::WitnessType>(type))
    return {builder.getI1Type()};
  bool canFail = isShapeDialectType(type);
  SmallVector<Type> parts = {
      canFail ? shape::getExtentTensorType(type.getContext()) : type};
  if (hasRank(layout))
    parts.assign(*layout->rank + canFail, index);
  if (layout && layout->payload)
    parts.push_back(layout->payload);
  return parts;
}

SmallVector<Value> ShapeValues::pack(const Lowered &lowered, Type type,
                                     const ShapeLayout *layout) {
  Value isValid = isFaultless(lowered.faults), code = getCode(lowered.faults);
  if (lowered.scalar)
    return {lowered.faults.empty()
                ? lowered.scalar
                : builder.select(isValid, lowered.scalar, code)};

  SmallVector<Value> parts;
  Extents extents = lowered.extents;
  if (hasRank(layout)) {
    if (isShapeDialectType(type))
      parts.push_back(code);
    for (int64_t i : llvm::seq(*layout->rank))
      parts.push_back(builder.atOr(extents, builder.index(i), 0));
  } else {
    if (!lowered.faults.empty())
      extents = builder.generate(
          builder.select(isValid, extents.rank, builder.index(1)),
          [&](Value i) {
            return builder.select(isValid, builder.atOr(extents, i, 0), code);
          });
    parts.push_back(builder.toTensor(extents, getParts(type, layout)[0]));
  }
  if (layout && layout->payload)
    parts.push_back(builder.castShaped(lowered.payload, layout->payload));
  return parts;
}

Lowered ShapeValues::unpack(ValueRange parts, Type type,
                            const ShapeLayout *layout) {
  Lowered lowered;
  if (isa<shape::SizeType, shape::WitnessType>(type)) {
    lowered.scalar = parts[0];
    if (isa<shape::SizeType>(type))
      lowered.faults = fromCode(parts[0]);
    return lowered;
  }
  if (layout && layout->payload) {
    lowered.payload = parts.back();
    parts = parts.drop_back();
  }
  bool canFail = isShapeDialectType(type);
  lowered.extents =
      hasRank(layout) ? builder.list(llvm::to_vector(parts.drop_front(canFail)))
                      : builder.getElements(parts[0]);
  lowered.extents.areNonNegative = canFail;
  if (canFail)
    lowered.faults = fromCode(
        hasRank(layout) ? parts[0]
                        : builder.atOr(lowered.extents, builder.index(0), 0));
  return lowered;
}
