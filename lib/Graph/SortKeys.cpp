//===- SortKeys.cpp - Comparators that only compare keys ------------------===//

#include "Sorts.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::graph;

/// The order in which `compare` puts its left operand first.
static std::optional<KeyOrder> getOrderOf(Operation *compare) {
  StringRef name;
  if (auto integers = dyn_cast_if_present<arith::CmpIOp>(compare))
    name = stringifyEnum(integers.getPredicate());
  else if (auto floats = dyn_cast_if_present<arith::CmpFOp>(compare))
    name = stringifyEnum(floats.getPredicate());
  if (name.size() != 3 || (name[1] != 'l' && name[1] != 'g'))
    return std::nullopt;
  Type type = compare->getOperand(0).getType();
  bool isUnsigned = name[0] == 'u' && !isa<FloatType>(type);
  // As a signed number, true is -1.
  bool isMirrored = type.isInteger(1) && !isUnsigned;
  return KeyOrder{(name[1] == 'g') != isMirrored, isUnsigned};
}

static bool isEqualityTest(Operation *op) {
  if (auto integers = dyn_cast_if_present<arith::CmpIOp>(op))
    return integers.getPredicate() == arith::CmpIPredicate::eq;
  auto floats = dyn_cast_if_present<arith::CmpFOp>(op);
  return floats && floats.getPredicate() == arith::CmpFPredicate::OEQ;
}

namespace {
/// Tests that two values are one function of a comparator's elements. A *side*
/// is 0 for the first element, whose arguments are the even ones.
class TwinMatcher {
public:
  TwinMatcher(Block &comparator, unsigned firstSide, unsigned secondSide)
      : comparator(comparator), firstSide(firstSide), secondSide(secondSide) {}

  bool match(Value first, Value second) {
    // A mismatch ends the search, so a pair that was seen has matched.
    if (!seen.insert({first, second}).second)
      return true;
    if (auto argument = dyn_cast<BlockArgument>(first);
        argument && argument.getOwner() == &comparator) {
      unsigned number = argument.getArgNumber();
      return number % 2 == firstSide &&
             second == comparator.getArgument(number - firstSide + secondSide);
    }
    if (first.getParentBlock() != &comparator)
      return first == second;
    Operation *one = first.getDefiningOp(), *other = second.getDefiningOp();
    if (!other || one->getName() != other->getName() ||
        one->getNumRegions() != 0 || first.getType() != second.getType() ||
        cast<OpResult>(first).getResultNumber() !=
            cast<OpResult>(second).getResultNumber() ||
        one->getAttrDictionary() != other->getAttrDictionary())
      return false;
    return llvm::equal(one->getOperands(), other->getOperands(),
                       [&](Value lhs, Value rhs) { return match(lhs, rhs); });
  }

private:
  Block &comparator;
  unsigned firstSide, secondSide;
  DenseSet<std::pair<Value, Value>> seen;
};
} // namespace

/// The key, as a function of the first element, if `flag` is `f(a) < f(b)` or
/// the like.
static std::optional<SortKey> matchKey(Block &comparator, Value flag) {
  Operation *compare = flag.getDefiningOp();
  std::optional<KeyOrder> order = getOrderOf(compare);
  if (!order || !isElementType(compare->getOperand(0).getType()))
    return std::nullopt;
  for (unsigned first : {0, 1}) {
    if (TwinMatcher(comparator, 0, 1)
            .match(compare->getOperand(first), compare->getOperand(1 - first)))
      return SortKey{compare->getOperand(first), *order};
    order->isDescending = !order->isDescending;
  }
  return std::nullopt;
}

/// What decides among equal keys, if `flag` is `f(a) == f(b) and` that.
static Value matchTieBreaker(Block &comparator, Value flag, Value key) {
  auto both = flag.getDefiningOp<arith::AndIOp>();
  for (unsigned position : llvm::seq(both ? 2 : 0)) {
    Operation *test = both->getOperand(position).getDefiningOp();
    for (unsigned first : llvm::seq(isEqualityTest(test) ? 2 : 0))
      if (TwinMatcher(comparator, 0, 0).match(key, test->getOperand(first)) &&
          TwinMatcher(comparator, 0, 1).match(key, test->getOperand(1 - first)))
        return both->getOperand(1 - position);
  }
  return nullptr;
}

static bool isStrict(Operation *compare) {
  auto integers = dyn_cast<arith::CmpIOp>(compare);
  return (integers ? stringifyEnum(integers.getPredicate())
                   : stringifyEnum(cast<arith::CmpFOp>(compare).getPredicate()))
      .ends_with("t");
}

SmallVector<SortKey> tir::graph::findSortKeys(Block &comparator) {
  SmallVector<SortKey> keys;
  Value flag = comparator.getTerminator()->getOperand(0);
  while (auto either = flag.getDefiningOp<arith::OrIOp>()) {
    flag = nullptr;
    for (unsigned position = 0; position < 2 && !flag; ++position) {
      Value before = either->getOperand(position);
      std::optional<SortKey> key = matchKey(comparator, before);
      if (key && isStrict(before.getDefiningOp()))
        flag = matchTieBreaker(comparator, either->getOperand(1 - position),
                               key->value);
      if (flag)
        keys.push_back(*key);
    }
    if (!flag)
      return {};
  }
  std::optional<SortKey> last = matchKey(comparator, flag);
  if (!last)
    return {};
  keys.push_back(*last);
  return keys;
}
