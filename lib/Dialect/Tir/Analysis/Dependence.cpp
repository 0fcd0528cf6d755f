//===- Dependence.cpp - Runs of ops whose order matters -------------------===//

#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "Wording.h"

#include "Coverage.h"
#include "IndexValues.h"
#include "Privacy.h"
#include "Solver.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;

static bool dividesByValue(const Atom &atom) {
  return atom.isDivision() && !atom.getRhs().asConstant();
}

/// If `expr` is `digit * unit + rest`, where `digit` is a division by a value
/// and `rest` is below `unit`: the digit and the unit. Else a unit of 0.
static std::pair<IndexExpr, int64_t> getHighDigit(const IndexExpr &expr) {
  for (const auto &[unit, digit] : expr.getTerms())
    if (dividesByValue(digit) &&
        getInterval(expr - IndexExpr(digit, unit)).isWithin(0, unit - 1))
      return {digit, unit};
  return {0, 0};
}

namespace {

/// How the loop variables of two runs compare.
struct Order {
  /// Variables that are equal in both.
  SmallVector<Value> same;
  /// A variable that is less in the first run, if any.
  Value ahead = nullptr;
  /// A variable that is greater in the first run, if any.
  Value behind = nullptr;
  /// Another that is less in the first run, if any.
  Value alsoAhead = nullptr;
};

/// A run of each of two footprints, within one run of a scope. What varies in
/// the scope has a value of its own in each.
class RunPair {
public:
  RunPair(const Footprint &first, const Footprint &second, Block *scope)
      : scope(scope), conditions(first.domain.getFacts()) {
    for (const Condition &condition : second.domain.getConditions())
      conditions.push_back(condition.with(inSecond(condition.expr)));
  }

  /// `expr` as the second run sees it.
  IndexExpr inSecond(const IndexExpr &expr) const {
    return expr.mapLeaves([&](const Atom &leaf) {
      return variesIn(leaf.getValue(), scope) ? leaf.inInstance(1) : leaf;
    });
  }

  void requireEqual(ArrayRef<IndexExpr> first, ArrayRef<IndexExpr> second) {
    SmallVector<std::pair<IndexExpr, IndexExpr>, 0> pairs;
    for (auto [lhs, rhs] : llvm::zip_equal(first, second))
      pairs.emplace_back(lhs, inSecond(rhs));
    // Equal digits make equal numbers. The solver would need cases for each
    // divisor that is not constant.
    for (size_t next = 0; next < pairs.size(); ++next) {
      auto [lhs, rhs] = pairs[next];
      conditions.push_back(Condition::equal(lhs, rhs));
      if (auto [high, unit] = getHighDigit(lhs); unit > 1)
        if (auto [other, otherUnit] = getHighDigit(rhs); otherUnit == unit)
          pairs.emplace_back(high, other);
      const Atom *own = lhs.asAtom(), *other = rhs.asAtom();
      if (!own || !other || !own->isDivision() ||
          own->getKind() != other->getKind() ||
          own->getRhs() != other->getRhs() || !lhs.anyAtom(dividesByValue))
        continue;
      Atom::Kind rest = own->getKind() == Atom::Kind::Mod ? Atom::Kind::FloorDiv
                                                          : Atom::Kind::Mod;
      if (llvm::is_contained(ArrayRef(pairs).take_front(next),
                             std::pair(IndexExpr(own->withKind(rest)),
                                       IndexExpr(other->withKind(rest)))))
        pairs.emplace_back(own->getLhs(), other->getLhs());
    }
  }

  Solution solve(const Order &order) const {
    SmallVector<Condition> all = conditions;
    // Or it would have to find that equal numbers have equal quotients.
    for (Condition &condition : all)
      if (condition.expr.anyAtom(dividesByValue))
        condition.expr = condition.expr.mapLeaves([&](const Atom &leaf) {
          return llvm::is_contained(order.same, leaf.getValue())
                     ? leaf.inInstance(0)
                     : leaf;
        });
    for (Value variable : order.same)
      all.push_back(Condition::equal(getDistance(variable), 0));
    for (Value variable : {order.ahead, order.alsoAhead})
      if (variable)
        all.push_back(Condition::less(0, getDistance(variable)));
    if (order.behind)
      all.push_back(Condition::less(getDistance(order.behind), 0));
    return tir::solve(all);
  }

protected:
  Block *scope;

private:
  IndexExpr getDistance(Value variable) const {
    return inSecond(IndexExpr(variable)) - IndexExpr(variable);
  }

  SmallVector<Condition> conditions;
};

/// An element, in terms of the buffer under any subviews.
struct Element {
  explicit Element(const Access &access)
      : buffer(access.buffer), indices(access.indices) {
    while (auto view = buffer.getDefiningOp<memref::SubViewOp>()) {
      auto toExpr = [](OpFoldResult part) {
        std::optional<int64_t> constant = getConstantIntValue(part);
        return constant ? *constant : resolve(IndexExpr(cast<Value>(part)));
      };
      llvm::SmallBitVector dropped = view.getDroppedDims();
      SmallVector<IndexExpr, 0> inner = std::exchange(indices, {});
      const IndexExpr *next = inner.begin();
      for (auto [dim, offset, stride] :
           llvm::enumerate(view.getMixedOffsets(), view.getMixedStrides()))
        indices.push_back(toExpr(offset) +
                          toExpr(stride) * (dropped[dim] ? 0 : *next++));
      buffer = view.getSource();
    }
  }

  Value buffer;
  SmallVector<IndexExpr, 0> indices;
};

/// Two runs that touch one element.
class Conflict : public RunPair {
public:
  Conflict(const Access &first, const Access &second, Block *scope,
           bool isOneAllocation = false)
      : RunPair(first, second, scope), first(first), second(second) {
    if (!first.buffer || !second.buffer)
      return;
    // A buffer that is allocated in a loop is new in each iteration.
    Value root = getRootBuffer(first.buffer);
    if (!isOneAllocation && isAllocation(root) &&
        root == getRootBuffer(second.buffer))
      for (const Domain::Loop &loop : Domain::of(root.getDefiningOp()).loops)
        requireEqual(IndexExpr(loop.variable), IndexExpr(loop.variable));
    if (!first.isElement || !second.isElement)
      return;
    auto canCompare = [&](Value lhs, Value rhs) {
      return lhs == rhs && hasDistinctElements(lhs) &&
             (isAllocation(lhs) || !variesIn(lhs, scope));
    };
    comparesIndices = canCompare(first.buffer, second.buffer);
    if (comparesIndices)
      requireEqual(first.indices, second.indices);
    else if (Element lhs(first), rhs(second);
             canCompare(lhs.buffer, rhs.buffer))
      requireEqual(lhs.indices, rhs.indices);
  }

  Dependence find(const Order &order) const {
    Solution solution = solve(order);
    if (!solution.mayExist())
      return std::nullopt;
    return Note{first.op->getLoc(), explain(solution)};
  }

  /// If set, runs are shown by this block's iterators instead of by loops.
  BlockOp namingBlock = nullptr;

private:
  /// Whether an index of either run is a value that the analysis cannot follow.
  bool hasOpaqueIndex() const {
    return llvm::any_of(
        llvm::concat<const IndexExpr>(first.indices, second.indices),
        [&](const IndexExpr &index) {
          return index.anyValue([&](Value value) {
            return !ForOp::getOwner(value) && !BlockOp::getOwner(value) &&
                   variesIn(value, scope);
          });
        });
  }

  std::string describeRun(const Access &access, Evaluator evaluate) const {
    return namingBlock ? describePoint(namingBlock, evaluate)
                       : describeIteration(access.domain, scope, evaluate);
  }

  std::string explain(const Solution &solution) const {
    for (const Access *access : {&first, &second})
      if (!access->buffer)
        return describe(access->op) + " has effects that cannot be analysed";

    auto getVerb = [](const Access &access) {
      return std::string(access.isWrite ? " writes " : " reads ");
    };
    std::string actor = describeActor(first), other = describeActor(second);
    std::string opening = actor + getVerb(first);
    std::string middle =
        (actor == other ? " and" : ", and " + other) + getVerb(second);
    if (comparesIndices && solution.kind == Solution::Kind::Found &&
        !hasOpaqueIndex()) {
      auto atFirst = [&](const IndexExpr &e) { return solution.evaluate(e); };
      auto atSecond = [&](const IndexExpr &e) {
        return solution.evaluate(inSecond(e));
      };
      return opening + describeElement(first, atFirst) +
             describeRun(first, atFirst) + middle + "it" +
             describeRun(second, atSecond);
    }

    std::string text = opening + getBufferName(first.buffer) + middle +
                       getBufferName(second.buffer);
    if (Value root = getRootBuffer(first.buffer);
        !comparesIndices && root == getRootBuffer(second.buffer) &&
        (root != first.buffer || root != second.buffer))
      return text + ", through views that may overlap";
    if (first.buffer != second.buffer)
      return text + ", which may be the same memory";
    if (solution.kind == Solution::Kind::GaveUp)
      return text + "; the analysis ran out of its budget before it could tell "
                    "the elements apart";
    return text + ", at indices that cannot be told apart";
  }

  const Access &first, &second;
  bool comparesIndices = false;
};

/// Remembers where each temporary is private.
class PrivacyCache {
public:
  bool isPrivate(Value buffer, ForOp loop) {
    auto alloc = buffer ? buffer.getDefiningOp<AllocBufferOp>() : nullptr;
    if (!alloc)
      return false;
    auto [entry, isNew] = loops.try_emplace(buffer);
    if (isNew)
      entry->second = findPrivateLoop(alloc);
    return entry->second && loop->isAncestor(entry->second);
  }

private:
  DenseMap<Value, ForOp> loops;
};

} // namespace

static bool mayConflict(Aliasing &aliasing, const Access &first,
                        const Access &second) {
  return (first.isWrite || second.isWrite) &&
         aliasing.mayAlias(first.buffer, second.buffer);
}

/// The first dependence that `find` reports for a pair of accesses in `loop`,
/// unless it is on a temporary that is private to `loop`.
static Dependence
findAmongPairs(Aliasing &aliasing, ForOp loop,
               function_ref<Dependence(const Access &, const Access &)> find) {
  Accesses accesses = collectAccesses(loop);
  // A write followed by a read is the easiest conflict to understand.
  llvm::stable_sort(accesses, [](const Access &lhs, const Access &rhs) {
    return lhs.isWrite > rhs.isWrite;
  });
  PrivacyCache privacy;
  for (const Access &first : accesses) {
    for (const Access &second : llvm::reverse(accesses)) {
      if (!mayConflict(aliasing, first, second))
        continue;
      Dependence dependence = find(first, second);
      if (!dependence || privacy.isPrivate(first.buffer, loop))
        continue;
      if (first.buffer && isPlainTemporary(first.buffer) &&
          llvm::all_of(first.buffer.getUsers(),
                       [&](Operation *user) { return loop->isAncestor(user); }))
        dependence->text += "; it is not proved that each iteration writes " +
                            getBufferName(first.buffer) + " before reading it";
      return dependence;
    }
  }
  return std::nullopt;
}

Dependence tir::findDependence(Aliasing &aliasing, const Access &first,
                               const Access &second, Block *scope) {
  if (!mayConflict(aliasing, first, second))
    return std::nullopt;
  return Conflict(first, second, scope).find({});
}

/// Whether the tir loops in `scope` account for every repetition of `block`.
static bool repeatsByLoopsAlone(Block *block, Block *scope) {
  for (; block != scope; block = block->getParentOp()->getBlock())
    if (!isa<ForOp, BlockOp, InitOp, IfOp, scf::IfOp>(block->getParentOp()))
      return false;
  return true;
}

Dependence tir::findOrderedDependence(Aliasing &aliasing, const Access &first,
                                      const Access &second, Block *scope) {
  if (!mayConflict(aliasing, first, second))
    return std::nullopt;
  Conflict conflict(first, second, scope);
  Block *common = findCommonBlock(first.op, second.op);
  Operation *shared = common->findAncestorOpInBlock(*first.op);
  if (!repeatsByLoopsAlone(common, scope) ||
      (shared->isAncestor(second.op) && shared->getNumRegions() != 0 &&
       !isa<IfOp, scf::IfOp>(shared)))
    return conflict.find({});

  Order order;
  for (const Domain::Loop &loop : first.domain.loops) {
    if (!variesIn(loop.variable, scope) ||
        !second.domain.findLoop(loop.variable))
      continue;
    if (Dependence dependence = conflict.find({order.same, loop.variable}))
      return dependence;
    order.same.push_back(loop.variable);
  }
  return standsBefore(second.op, first.op) ? std::nullopt
                                           : conflict.find(order);
}

Dependence tir::findCarriedDependence(Aliasing &aliasing, const Access &first,
                                      const Access &second, ForOp loop) {
  if (!mayConflict(aliasing, first, second))
    return std::nullopt;
  return Conflict(first, second, loop->getBlock())
      .find({{}, loop.getInductionVar()});
}

Dependence tir::findCarriedDependence(Aliasing &aliasing, ForOp loop) {
  return findAmongPairs(aliasing, loop, [&](const Access &a, const Access &b) {
    return findCarriedDependence(aliasing, a, b, loop);
  });
}

/// Whether all iterations of `loop` store the same values to `buffer`, and each
/// reads only what it has stored itself.
static bool isFilledAlike(Aliasing &aliasing, Value buffer, ForOp loop) {
  Accesses accesses = collectAccesses(loop), writes;
  llvm::copy_if(
      accesses, std::back_inserter(writes), [&](const Access &access) {
        return access.isWrite && aliasing.mayAlias(access.buffer, buffer);
      });
  if (writes.size() != 1 || !isa<StoreOp>(writes[0].op) ||
      !hasDistinctElements(writes[0].buffer) ||
      mayRepeat(writes[0], loop.getBody()))
    return false;
  auto differs = [&](const IndexExpr &expr) {
    return resolve(expr).anyValue([&](Value value) {
      return isDefinedIn(value, loop.getBody()) &&
             (!ForOp::getOwner(value) || value == loop.getInductionVar());
    });
  };
  Domain inner = writes[0].domain;
  llvm::erase_if(inner.loops,
                 [&](const Domain::Loop &each) { return each.op == loop; });
  if (inner.uncertain != Domain::of(loop).uncertain ||
      llvm::any_of(inner.getConditions(),
                   [&](const Condition &c) { return differs(c.expr); }))
    return false;

  SetVector<Operation *> slice;
  slice.insert(writes[0].op);
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *op = slice[next];
    auto changes = [&](const Access &access) {
      return access.isWrite &&
             aliasing.mayAlias(access.buffer, op->getOperand(0));
    };
    if (next > 0 &&
        (isa<LoadOp>(op) ? llvm::any_of(accesses, changes)
                         : op->getNumRegions() != 0 || !isMemoryEffectFree(op)))
      return false;
    for (Value operand : op->getOperands()) {
      if (operand.getType().isIndex() && differs(IndexExpr(operand)))
        return false;
      if (operand.getType().isIndex() || !isDefinedIn(operand, loop.getBody()))
        continue;
      if (!operand.getDefiningOp())
        return false;
      slice.insert(operand.getDefiningOp());
    }
  }
  return llvm::all_of(accesses, [&](const Access &access) {
    return access.isWrite || !aliasing.mayAlias(access.buffer, buffer) ||
           isWrittenEarlier(access, writes, loop.getBody());
  });
}

Dependence tir::findThreadDependence(Aliasing &aliasing, ForOp loop) {
  auto starts = [](const Access &start, const Access &update) {
    auto init = dyn_cast<InitOp>(start.op->getParentOp());
    return init && start.isWrite && update.reduction &&
           init->getParentOp()->isAncestor(update.op) &&
           start.buffer == update.buffer && start.indices == update.indices;
  };
  return findAmongPairs(
      aliasing, loop, [&](const Access &a, const Access &b) -> Dependence {
        // Only an init that comes first: a later one would discard terms.
        if ((a.reduction && a.reduction == b.reduction) || starts(a, b))
          return std::nullopt;
        Dependence dependence = findCarriedDependence(aliasing, a, b, loop);
        return dependence && isFilledAlike(aliasing, a.buffer, loop)
                   ? std::nullopt
                   : dependence;
      });
}

bool tir::mayConflictAcrossThreads(Aliasing &aliasing, const Access &first,
                                   const Access &second,
                                   const ThreadPair &pair) {
  if (!mayConflict(aliasing, first, second))
    return false;
  Conflict conflict(first, second, pair.scope, /*isOneAllocation=*/true);
  return llvm::any_of(pair.threads, [&](Value thread) {
    return conflict.solve({pair.same, pair.ahead, thread}).mayExist() ||
           conflict.solve({pair.same, pair.ahead, nullptr, thread}).mayExist();
  });
}

Dependence tir::findReversedDependence(Aliasing &aliasing,
                                       ArrayRef<ForOp> loops,
                                       ArrayRef<ForOp> reordered) {
  Block *scope = loops.front()->getBlock();
  auto getVariable = [](ForOp loop) -> Value { return loop.getInductionVar(); };
  SmallVector<Value> now = llvm::map_to_vector(loops, getVariable);
  SmallVector<Value> then = llvm::map_to_vector(reordered, getVariable);
  auto find = [&](const Access &first, const Access &second) -> Dependence {
    if (first.reduction && first.reduction == second.reduction)
      return std::nullopt;
    // A pair is reversed if it is ahead in the first loop where it differs now,
    // and behind in the first one where it would differ then.
    Conflict conflict(first, second, scope);
    for (auto [depth, variable] : llvm::enumerate(now)) {
      Order order = {{now.begin(), now.begin() + depth}, variable};
      SmallVector<Value> overtaking;
      for (Value other :
           llvm::make_range(then.begin(), llvm::find(then, variable)))
        if (!llvm::is_contained(order.same, other))
          overtaking.push_back(other);
      if (overtaking.empty() || !conflict.solve(order).mayExist())
        continue;
      for (Value other : overtaking) {
        order.behind = other;
        if (Dependence dependence = conflict.find(order))
          return dependence;
        order.same.push_back(other);
      }
    }
    return std::nullopt;
  };
  return findAmongPairs(aliasing, loops.back(), find);
}

Dependence tir::findSpatialDependence(Aliasing &aliasing, BlockOp block) {
  // With its iterators left unresolved, the block is seen apart from its loops.
  Accesses accesses = collectAccesses(block, block.getBody());
  for (const Access &first : accesses) {
    for (const Access &second : accesses) {
      if (!mayConflict(aliasing, first, second) ||
          (first.buffer && isAllocation(first.buffer) &&
           isDefinedIn(first.buffer, block.getBody())))
        continue;
      Conflict conflict(first, second, block->getBlock());
      conflict.namingBlock = block;
      for (auto [isReduce, iterator] :
           llvm::zip_equal(block.getReduces(), block.getBody()->getArguments()))
        if (!isReduce)
          if (Dependence dependence = conflict.find({{}, iterator}))
            return dependence;
    }
  }
  return std::nullopt;
}

bool tir::mayRepeat(const Footprint &footprint, Block *scope) {
  if (!repeatsByLoopsAlone(footprint.op->getBlock(), scope))
    return true;
  RunPair pair(footprint, footprint, scope);
  pair.requireEqual(footprint.indices, footprint.indices);
  Order order;
  for (const Domain::Loop &loop : footprint.domain.loops) {
    if (!variesIn(loop.variable, scope))
      continue;
    if (pair.solve({order.same, loop.variable}).mayExist())
      return true;
    order.same.push_back(loop.variable);
  }
  return false;
}
