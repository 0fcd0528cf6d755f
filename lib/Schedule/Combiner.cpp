//===- Combiner.cpp - How a reduction joins its terms ---------------------===//

#include "Combiner.h"

#include "Dialect/Tir/Utils/Complex.h"
#include "Nest.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

using Kind = arith::AtomicRMWKind;

std::optional<Kind> tir::getCombinerKind(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Kind>>(op)
      .Case<arith::AddFOp, arith::SubFOp, math::FmaOp, complex::AddOp,
            complex::SubOp>([](auto) { return Kind::addf; })
      .Case<arith::AddIOp, arith::SubIOp>([](auto) { return Kind::addi; })
      .Case([](arith::MulFOp) { return Kind::mulf; })
      .Case([](arith::MulIOp) { return Kind::muli; })
      .Case([](arith::MaximumFOp) { return Kind::maximumf; })
      .Case([](arith::MinimumFOp) { return Kind::minimumf; })
      .Case([](arith::MaxNumFOp) { return Kind::maxnumf; })
      .Case([](arith::MinNumFOp) { return Kind::minnumf; })
      .Case([](arith::MaxSIOp) { return Kind::maxs; })
      .Case([](arith::MinSIOp) { return Kind::mins; })
      .Case([](arith::MaxUIOp) { return Kind::maxu; })
      .Case([](arith::MinUIOp) { return Kind::minu; })
      .Case([](arith::AndIOp) { return Kind::andi; })
      .Case([](arith::OrIOp) { return Kind::ori; })
      .Case([](arith::XOrIOp) { return Kind::xori; })
      .Default(std::nullopt);
}

Value tir::combine(OpBuilder &builder, Location loc, Kind kind, Value lhs,
                   Value rhs) {
  if (isa<ComplexType>(lhs.getType()))
    return complex::AddOp::create(builder, loc, lhs, rhs);
  return arith::getReductionOp(kind, builder, loc, lhs, rhs);
}

/// Whether two values are computed alike from the same things.
static bool areSame(Value first, Value second, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 8;
  Operation *lhs = first.getDefiningOp(), *rhs = second.getDefiningOp();
  if (first == second)
    return true;
  return lhs && rhs && depth < kMaxDepth && lhs->getNumRegions() == 0 &&
         lhs->getNumResults() == 1 && lhs->getName() == rhs->getName() &&
         first.getType() == second.getType() &&
         lhs->getAttrDictionary() == rhs->getAttrDictionary() &&
         llvm::equal(
             lhs->getOperands(), rhs->getOperands(),
             [&](Value a, Value b) { return areSame(a, b, depth + 1); });
}

namespace {
/// `B[i] = condition ? B[i] : term`, or the other way round.
struct Choice {
  static std::optional<Choice> of(StoreOp store) {
    auto select = store.getValue().getDefiningOp<arith::SelectOp>();
    for (unsigned side : {1, 2})
      if (auto load = select ? select->getOperand(side).getDefiningOp<LoadOp>()
                             : nullptr;
          load && load.getBuffer() == store.getBuffer())
        return Choice{select.getCondition(), load, select->getOperand(3 - side),
                      side == 2};
    return std::nullopt;
  }

  Value condition, old, term;
  bool takesTermIfTrue;
  /// The order that integers are compared in.
  bool isUnsigned = false;
};

/// A term against the old results: -1, 0 or 1 as its value, and its index, is
/// less, equal or greater.
struct Situation {
  /// The order of values of which one is a NaN.
  static constexpr int64_t kUnordered = 2;

  const Choice &value, &index;
  int64_t valueOrder, indexOrder;

  std::optional<bool> evaluate(Value flag, unsigned depth = 0) const {
    constexpr unsigned kMaxDepth = 6;
    Operation *op = flag.getDefiningOp();
    if (matchPattern(flag, m_Constant()))
      return matchPattern(flag, m_One());
    if (!op || depth > kMaxDepth)
      return std::nullopt;
    if (isa<arith::CmpIOp, arith::CmpFOp>(op))
      return compare(op);
    SmallVector<Value> parts(op->getOperands());
    if (auto lazy = dyn_cast<scf::IfOp>(op); lazy && op->getNumResults() == 1)
      parts.append(
          {lazy.thenYield().getOperand(0), lazy.elseYield().getOperand(0)});
    else if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return std::nullopt;
    SmallVector<bool> truths;
    for (Value part : parts) {
      std::optional<bool> truth = evaluate(part, depth + 1);
      if (!truth)
        return std::nullopt;
      truths.push_back(*truth);
    }
    if (truths.size() == 3)
      return truths[truths[0] ? 1 : 2];
    int count = truths[0] + truths[1];
    return isa<arith::AndIOp>(op)  ? count == 2
           : isa<arith::OrIOp>(op) ? count > 0
                                   : count == 1;
  }

  std::optional<bool> compare(Operation *op) const {
    auto integers = dyn_cast<arith::CmpIOp>(op);
    for (auto [choice, order] :
         {std::pair(&value, valueOrder), std::pair(&index, indexOrder)})
      for (unsigned side : {0, 1}) {
        if (!areSame(op->getOperand(side), choice->term) ||
            !areSame(op->getOperand(1 - side), choice->old))
          continue;
        int64_t lead = side == 0 ? order : -order;
        if (integers && stringifyEnum(integers.getPredicate())
                            .starts_with(choice->isUnsigned ? "s" : "u"))
          return std::nullopt;
        if (integers)
          return arith::applyCmpPredicate(integers.getPredicate(),
                                          APInt(8, lead + 1), APInt(8, 1));
        return arith::applyCmpPredicate(
            cast<arith::CmpFOp>(op).getPredicate(),
            order == kUnordered ? APFloat::getNaN(APFloat::IEEEdouble())
                                : APFloat(static_cast<double>(lead)),
            APFloat(0.0));
      }
    return std::nullopt;
  }

  std::optional<bool> takesTerm(const Choice &choice) const {
    std::optional<bool> truth = evaluate(choice.condition);
    return truth ? std::optional(*truth == choice.takesTermIfTrue)
                 : std::nullopt;
  }
};
} // namespace

/// Tries every order of a term against the old results. Returns whether the
/// greatest value wins, and what happens in a tie.
static std::optional<std::pair<bool, Combiner::Tie>>
classify(const Choice &value, const Choice &index) {
  bool isGreatest = Situation{value, index, 1, 0}.takesTerm(value) == true;
  for (int64_t valueOrder : {-1, 1})
    for (int64_t indexOrder : {-1, 0, 1})
      for (const Choice *choice : {&value, &index})
        if (Situation{value, index, valueOrder, indexOrder}.takesTerm(
                *choice) != ((valueOrder > 0) == isGreatest))
          return std::nullopt;
  bool ifLess = *Situation{value, index, 0, -1}.takesTerm(index);
  bool ifGreater = *Situation{value, index, 0, 1}.takesTerm(index);
  using Tie = Combiner::Tie;
  return std::pair(isGreatest, ifLess == ifGreater
                                   ? (ifLess ? Tie::Last : Tie::First)
                                   : (ifLess ? Tie::Least : Tie::Greatest));
}

static bool readsAny(Value value, ArrayRef<StoreOp> stores, Block *body) {
  SetVector<Operation *> slice;
  for (SmallVector<Value> pending = {value}; !pending.empty();)
    if (Operation *op = pending.pop_back_val().getDefiningOp();
        op && body->findAncestorOpInBlock(*op) && slice.insert(op))
      op->walk([&](Operation *inner) {
        llvm::append_range(pending, inner->getOperands());
        slice.insert(inner);
      });
  return llvm::any_of(slice, [&](Operation *op) {
    return llvm::any_of(stores, [&](StoreOp store) {
      return llvm::is_contained(op->getOperands(), store.getBuffer());
    });
  });
}

Outcome<Combiner> Combiner::of(BlockOp block) {
  Combiner combiner;
  Block *body = block.getBody();
  Accesses updates = collectAccesses(block, body);
  llvm::erase_if(updates, [&](const Access &access) {
    return isInInit(access.op, block);
  });
  Refusal refusal =
      refuse(block)
      << "is not a recognised reduction: a sum, product, minimum, maximum or "
         "bitwise operator, or a pair such as argmax";
  for (const Access &access : updates) {
    if (access.isWrite && !isa<StoreOp>(access.op))
      return refusal;
    if (access.isWrite)
      combiner.stores.push_back(cast<StoreOp>(access.op));
  }
  bool arePlain = !combiner.stores.empty();
  for (StoreOp store : combiner.stores) {
    std::optional<ArrayRef<IndexExpr>> element;
    for (const Access &access : updates) {
      if (access.buffer != store.getBuffer())
        continue;
      if ((access.isWrite && access.op != store) ||
          !isa<LoadOp, StoreOp>(access.op) ||
          element.value_or(access.indices) != ArrayRef(access.indices))
        return refusal;
      element = access.indices;
      arePlain &= access.reduction == store;
    }
    if (arePlain)
      combiner.kinds.push_back(
          *getCombinerKind(store.getValue().getDefiningOp()));
  }
  if (arePlain)
    return combiner;

  // A selection loads all before it stores any, under no branch.
  if (combiner.stores.size() != 2 ||
      llvm::any_of(combiner.stores,
                   [&](StoreOp store) { return store->getBlock() != body; }) ||
      llvm::any_of(updates, [&](const Access &access) {
        return !access.isWrite && standsBefore(combiner.stores[0], access.op);
      }))
    return refusal;
  for (int attempt = 0; attempt < 2;
       ++attempt, std::swap(combiner.stores[0], combiner.stores[1])) {
    std::optional<Choice> value = Choice::of(combiner.stores[0]),
                          index = Choice::of(combiner.stores[1]);
    if (!value || !index || !index->term.getType().isIntOrIndex() ||
        readsAny(value->term, combiner.stores, body) ||
        readsAny(index->term, combiner.stores, body))
      continue;
    auto found = classify(*value, *index);
    if (!found) {
      value->isUnsigned = true;
      found = classify(*value, *index);
    }
    if (found) {
      combiner.comparesUnsigned = value->isUnsigned;
      std::tie(combiner.selectsGreatest, combiner.tie) = *found;
      combiner.isSelection = true;
      combiner.best = value->old;
      combiner.value = value->term;
      combiner.index = index->term;
      for (int64_t indexOrder : {-1, 0, 1})
        for (const Choice &choice : {*value, *index})
          combiner.takesNaN |=
              value->term.getType().isFloat() &&
              Situation{*value, *index, Situation::kUnordered, indexOrder}
                      .takesTerm(choice) != false;
      return combiner;
    }
  }
  return refusal;
}

bool tir::startsWithoutNegativeZero(StoreOp update) {
  auto block = update->getParentOfType<BlockOp>();
  InitOp init = block.getInit();
  // A lower bound or an equality might.
  auto maySkipInit = [](const Condition &guard) {
    return guard.isEquality ||
           llvm::any_of(guard.expr.getTerms(), [](auto &term) {
             return term.coefficient > 0 &&
                    IndexExpr(term.atom).anyValue([](Value value) {
                      return ForOp::getOwner(value) != nullptr;
                    });
           });
  };
  if (!init || llvm::any_of(block.getPredicate(), maySkipInit))
    return false;
  bool isStarted = false;
  for (StoreOp store : init.getOps<StoreOp>())
    if (APFloat start(0.0); store.getBuffer() == update.getBuffer())
      isStarted = matchPattern(store.getValue(), m_ConstantFloat(&start)) &&
                  !start.isNegZero();
  return isStarted;
}

TypedAttr Combiner::getIdentity(unsigned position) const {
  StoreOp store = stores[position];
  OpBuilder builder(store);
  Type type = getPartType(store.getValue().getType());
  // Adding 0 would change the sign of -0.
  if (kinds[position] == Kind::addf && !startsWithoutNegativeZero(store))
    return builder.getFloatAttr(type, -0.0);
  // Upstream's helper cannot tell the width of an index.
  TypedAttr identity = arith::getIdentityValueAttr(
      kinds[position], type.isIndex() ? builder.getI64Type() : type, builder,
      store.getLoc());
  return type.isIndex()
             ? builder.getIndexAttr(cast<IntegerAttr>(identity).getInt())
             : identity;
}

SmallVector<Value> Combiner::join(Edit &edit, Operation *point, ValueRange old,
                                  ValueRange later) const {
  Location loc = point->getLoc();
  SmallVector<Value> joined;
  if (!isSelection) {
    OpBuilder detached(point->getContext());
    for (auto [kind, lhs, rhs] : llvm::zip_equal(kinds, old, later)) {
      OwningOpRef<Operation *> op =
          combine(detached, loc, kind, lhs, rhs).getDefiningOp();
      IRMapping mapping;
      joined.push_back(edit.clone(*op, point, mapping)->getResult(0));
    }
    return joined;
  }
  auto compare = [&](unsigned position, StringRef relation) -> Value {
    Value lhs = later[position], rhs = old[position];
    if (lhs.getType().isFloat())
      return edit.create<arith::CmpFOp>(
          point, loc, *arith::symbolizeCmpFPredicate(("o" + relation).str()),
          lhs, rhs);
    StringRef sign = position == 0 && comparesUnsigned ? "u" : "s";
    std::string name = relation == "eq" ? "eq" : (sign + relation).str();
    return edit.create<arith::CmpIOp>(
        point, loc, *arith::symbolizeCmpIPredicate(name), lhs, rhs);
  };
  std::string better =
      std::string(selectsGreatest ? "g" : "l") + (tie == Tie::Last ? "e" : "t");
  Value takesLater = compare(0, better);
  if (tie == Tie::Least || tie == Tie::Greatest) {
    Value isTie = compare(0, "eq");
    Value winsTie = edit.create<arith::AndIOp>(
        point, loc, isTie, compare(1, tie == Tie::Least ? "lt" : "gt"));
    takesLater = edit.create<arith::OrIOp>(point, loc, takesLater, winsTie);
  }
  for (auto [lhs, rhs] : llvm::zip_equal(old, later))
    joined.push_back(
        edit.create<arith::SelectOp>(point, loc, takesLater, rhs, lhs));
  if (takesNaN)
    joined[0] = keepNaN(edit, point, joined[0], old[0], later[0]);
  return joined;
}

Value Combiner::keepNaN(Edit &edit, Operation *point, Value result, Value first,
                        Value second) {
  Location loc = point->getLoc();
  auto isNaN = [&](Value value) -> Value {
    return edit.create<arith::CmpFOp>(point, loc, arith::CmpFPredicate::UNO,
                                      value, value);
  };
  Value firstIs = isNaN(first);
  Value either = edit.create<arith::OrIOp>(point, loc, firstIs, isNaN(second));
  Value sum = edit.create<arith::AddFOp>(point, loc, first, second);
  return edit.create<arith::SelectOp>(point, loc, either, sum, result);
}
