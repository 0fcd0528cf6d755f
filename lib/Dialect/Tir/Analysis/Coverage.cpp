//===- Coverage.cpp - Whether one footprint contains another --------------===//
//
// "For every point of the target there is a run of the source" is slow to
// decide as it stands. Instead we guess that run, as a function of the point,
// by undoing the splits and fuses in the source's indices. The solver then
// checks the guess, so a bad one costs a refusal and never a wrong answer.
//
//===----------------------------------------------------------------------===//

#include "Coverage.h"

#include "IndexValues.h"
#include "Solver.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;

namespace {

/// A guess at the iteration of the source's free loops that gets to the
/// target's point. The source's other loops are where the target's are.
class Witness {
public:
  Witness(const Footprint &source, const Footprint &target,
          ArrayRef<Domain::Loop> free)
      : free(free) {
    for (const Domain::Loop &loop : free)
      if (loop.extent == 1)
        values.try_emplace(loop.variable, 0);

    for (auto [index, point] : llvm::zip_equal(source.indices, target.indices))
      pending.push_back({index, point});
    for (const Condition &guard : source.domain.guards)
      if (guard.isEquality)
        pending.push_back({guard.expr, 0});
    // An index with few terms is the least ambiguous about them.
    llvm::stable_sort(pending, [](const Equation &lhs, const Equation &rhs) {
      return lhs.unknown.getTerms().size() < rhs.unknown.getTerms().size();
    });
    for (const Equation &equation : std::exchange(pending, {}))
      invert(equation);
    // The largest dividend first, since it may be a digit of a smaller one.
    for (unsigned step = 0; !pending.empty() && step < kMaxSteps; ++step) {
      auto *next = llvm::max_element(pending, [](auto &lhs, auto &rhs) {
        return lhs.unknown.getSize() < rhs.unknown.getSize();
      });
      Equation equation = *next;
      pending.erase(next);
      invert(equation);
    }

    for (const Domain::Loop &loop : free)
      values.try_emplace(loop.variable, target.domain.findLoop(loop.variable)
                                            ? IndexExpr(loop.variable)
                                            : 0);
  }

  /// An expression of the source, in the guessed iteration.
  IndexExpr apply(const IndexExpr &expr) const {
    return simplify(expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
      auto found = values.find(leaf.getValue());
      return found == values.end() ? leaf : found->second;
    }));
  }

private:
  static constexpr unsigned kMaxSteps = 256;

  /// `unknown`, over the source's loops, should equal `value`.
  struct Equation {
    IndexExpr unknown, value;
  };

  /// `stride * digit` is one term of an index.
  struct Digit {
    IndexExpr digit, stride;
  };

  bool isUnknown(const IndexExpr &expr) const {
    return expr.anyValue([&](Value value) {
      return !values.contains(value) &&
             llvm::any_of(free, [&](const Domain::Loop &loop) {
               return loop.variable == value;
             });
    });
  }

  /// Reads the terms of `equation.unknown` as the digits of a number.
  void invert(const Equation &equation) {
    IndexExpr open = equation.unknown.selectTerms(
        [&](const Term &term) { return isUnknown(term.atom); });
    IndexExpr rest = equation.value - apply(equation.unknown - open);
    SmallVector<Digit, 0> digits;
    for (const auto &[coefficient, atom] : open.getTerms()) {
      Digit digit = {atom, coefficient};
      if (atom.getKind() == Atom::Kind::Mul) {
        bool isLeft = isUnknown(atom.getLhs());
        digit = {isLeft ? atom.getLhs() : atom.getRhs(),
                 (isLeft ? atom.getRhs() : atom.getLhs()) * coefficient};
      }
      if (coefficient < 0) {
        // Count a reversed digit down from its last value.
        ForOp loop = ForOp::getOwner(digit.digit.asVariable());
        IndexExpr last = loop ? resolve(loop.getExtent()) - 1
                              : getInterval(digit.digit).max.value_or(0);
        rest = rest - digit.stride * last;
        digit = {last - digit.digit, -digit.stride};
      }
      digits.push_back(digit);
    }
    llvm::stable_sort(digits, [](const Digit &lhs, const Digit &rhs) {
      constexpr int64_t kSymbolic = std::numeric_limits<int64_t>::max();
      return lhs.stride.asConstant().value_or(kSymbolic) >
             rhs.stride.asConstant().value_or(kSymbolic);
    });
    for (const Digit &digit : digits) {
      assign(digit.digit, simplify(rest.floorDiv(digit.stride)));
      rest = simplify(rest.mod(digit.stride));
    }
  }

  void assign(const IndexExpr &digit, const IndexExpr &value) {
    IndexExpr open = digit.selectTerms(
        [&](const Term &term) { return isUnknown(term.atom); });
    if (open.getTerms().size() != 1 ||
        std::abs(open.getTerms()[0].coefficient) != 1) {
      pending.push_back({digit, value});
      return;
    }
    const auto &[sign, atom] = open.getTerms()[0];
    IndexExpr result = (value - apply(digit - open)) * sign;
    if (atom.isLeaf()) {
      values.try_emplace(atom.getValue(), result);
      return;
    }
    if (!atom.isDivision())
      return;
    // A quotient and a remainder each give a part of their dividend.
    if (atom.getKind() == Atom::Kind::FloorDiv)
      result = result * atom.getRhs();
    auto *known = llvm::find_if(pending, [&, &atom = atom](auto &equation) {
      return equation.unknown == atom.getLhs();
    });
    if (known == pending.end())
      pending.push_back({atom.getLhs(), result});
    else
      known->value = known->value + result;
  }

  ArrayRef<Domain::Loop> free;
  DenseMap<Value, IndexExpr> values;
  SmallVector<Equation, 0> pending;
};

} // namespace

/// Whether the iteration of `free` is all that decides if and where `source`
/// runs, given that `target` runs.
static bool isPredictable(const Footprint &source, const Footprint &target,
                          ArrayRef<Domain::Loop> free) {
  Operation *outermost = free.empty() ? nullptr : ForOp(free.front().op);
  if (Region *uncertain = source.domain.uncertain) {
    Block *block = uncertain->findAncestorBlockInRegion(*source.op->getBlock());
    if (!block->findAncestorOpInBlock(*target.op) ||
        (outermost && outermost->isAncestor(uncertain->getParentOp())))
      return false;
  }
  if (!outermost)
    return true;
  auto isOpaque = [&](Value value) {
    return !ForOp::getOwner(value) && variesIn(value, outermost->getBlock());
  };
  return llvm::none_of(
             source.indices,
             [&](const IndexExpr &e) { return e.anyValue(isOpaque); }) &&
         llvm::none_of(source.domain.getConditions(), [&](const Condition &c) {
           return c.expr.anyValue(isOpaque);
         });
}

/// Whether the guessed run of `source` is never after the run of `target`.
static bool comesFirst(const Witness &witness, const Footprint &source,
                       const Footprint &target, ArrayRef<Domain::Loop> free,
                       SmallVector<Condition> facts) {
  for (const Domain::Loop &loop : free) {
    if (!target.domain.findLoop(loop.variable))
      break;
    IndexExpr own(loop.variable), guessed = witness.apply(own);
    if (!implies(facts, Condition::lessEqual(guessed, own)))
      return false;
    facts.push_back(Condition::equal(guessed, own));
  }
  return standsBefore(source.op, target.op) || !solve(facts).mayExist();
}

/// What would have to hold, beyond the domain of `target`, for the guessed run
/// of `source` to get to its point. Nothing if that is more than `maxGaps`
/// conditions, or if none would do.
static std::optional<SmallVector<Condition>>
findGaps(const Footprint &source, const Footprint &target,
         ArrayRef<Domain::Loop> free, bool mustBeEarlier, size_t maxGaps) {
  if (!isPredictable(source, target, free))
    return std::nullopt;
  Witness witness(source, target, free);
  SmallVector<Condition> needed, gaps, facts = target.domain.getFacts();
  for (auto [index, point] : llvm::zip_equal(source.indices, target.indices))
    needed.push_back(
        Condition::equal(simplify(witness.apply(index) - point), 0));
  for (const Condition &condition : source.domain.getConditions())
    needed.push_back(condition.with(witness.apply(condition.expr)));
  for (const Condition &condition : needed) {
    if (implies(facts, condition))
      continue;
    if (gaps.size() == maxGaps)
      return std::nullopt;
    gaps.push_back(condition);
    facts.push_back(condition);
  }
  if (mustBeEarlier && !comesFirst(witness, source, target, free, facts))
    return std::nullopt;
  return gaps;
}

/// The sets of loops of `source` to guess at, the likelier first: most often it
/// gets to the point in the same iteration of the loops that the two share.
static SmallVector<ArrayRef<Domain::Loop>, 2>
getFreeLoops(const Footprint &source, const Footprint &target, Block *scope) {
  ArrayRef<Domain::Loop> inner =
      ArrayRef(source.domain.loops).drop_until([&](const Domain::Loop &loop) {
        return variesIn(loop.variable, scope);
      });
  ArrayRef<Domain::Loop> own = inner.drop_while([&](const Domain::Loop &loop) {
    return target.domain.findLoop(loop.variable);
  });
  if (own.size() == inner.size())
    return {own};
  return {own, inner};
}

static bool coversIn(const Footprint &source, const Footprint &target,
                     Block *scope, bool mustBeEarlier) {
  for (ArrayRef<Domain::Loop> free : getFreeLoops(source, target, scope))
    if (findGaps(source, target, free, mustBeEarlier, 0))
      return true;
  // After a fuse and a split, either form may be the one that shows the digits.
  Footprint simpler = source;
  for (IndexExpr &index : simpler.indices)
    index = simplify(index);
  return simpler.indices != source.indices &&
         findGaps(simpler, target, getFreeLoops(simpler, target, scope).front(),
                  mustBeEarlier, 0);
}

bool tir::covers(const Footprint &source, const Footprint &target,
                 Block *scope) {
  return coversIn(source, target, scope, /*mustBeEarlier=*/false);
}

bool tir::coversEarlier(const Footprint &source, const Footprint &target,
                        Block *scope) {
  return coversIn(source, target, scope, /*mustBeEarlier=*/true);
}

SmallVector<IndexExpr> tir::guessInverse(const Footprint &source,
                                         ArrayRef<IndexExpr> point) {
  Witness witness(source, {nullptr, SmallVector<IndexExpr, 0>(point), {}},
                  source.domain.loops);
  return llvm::map_to_vector(source.domain.loops,
                             [&](const Domain::Loop &loop) {
                               return witness.apply(IndexExpr(loop.variable));
                             });
}

/// Adds, for each branch whose two arms write the same element, a write that is
/// under neither.
static void joinBranches(SmallVectorImpl<Footprint> &writes) {
  SmallVector<Block *> places = llvm::map_to_vector(
      writes, [](const Footprint &write) { return write.op->getBlock(); });
  for (size_t later = 1; later < writes.size(); ++later) {
    Operation *branch = places[later]->getParentOp();
    if (!isa<IfOp, scf::IfOp>(branch))
      continue;
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (places[earlier] == places[later] ||
          places[earlier]->getParentOp() != branch ||
          writes[earlier].indices != writes[later].indices)
        continue;
      bool isEarlierLast = standsBefore(writes[later].op, writes[earlier].op);
      Footprint joined = writes[isEarlierLast ? earlier : later];
      ArrayRef<Condition> others =
          writes[isEarlierLast ? later : earlier].domain.guards;
      llvm::erase_if(joined.domain.guards, [&](const Condition &guard) {
        return !llvm::is_contained(others, guard);
      });
      joined.domain.uncertain = Domain::of(branch).uncertain;
      writes.push_back(std::move(joined));
      places.push_back(branch->getBlock());
      break;
    }
  }
}

/// Whether `writes` cover `read` between them: one covers a part, and the
/// others cover each piece that it leaves.
static bool coverTogether(ArrayRef<Footprint> writes, const Footprint &read,
                          Block *scope, unsigned &budget) {
  constexpr size_t kMaxGaps = 4;
  if (llvm::any_of(writes, [&](const Footprint &write) {
        return coversEarlier(write, read, scope);
      }))
    return true;
  for (; writes.size() > 1; writes = writes.drop_front()) {
    for (ArrayRef<Domain::Loop> free :
         getFreeLoops(writes.front(), read, scope)) {
      if (budget == 0)
        return false;
      --budget;
      std::optional<SmallVector<Condition>> gaps = findGaps(
          writes.front(), read, free, /*mustBeEarlier=*/true, kMaxGaps);
      auto isFilled = [&](const Condition &missed) {
        Footprint rest = read;
        rest.domain.guards.push_back(missed);
        return !solve(rest.domain.getFacts()).mayExist() ||
               coverTogether(writes.drop_front(), rest, scope, budget);
      };
      if (gaps && llvm::all_of(*gaps, [&](const Condition &gap) {
            return llvm::all_of(gap.negate(), isFilled);
          }))
        return true;
    }
  }
  return false;
}

bool tir::isWrittenEarlier(const Access &read, ArrayRef<Access> accesses,
                           Block *scope) {
  if (!read.isElement)
    return false;
  SmallVector<Footprint, 0> writes;
  for (const Access &write : accesses)
    if (write.isWrite && write.isElement && write.buffer == read.buffer &&
        scope->findAncestorOpInBlock(*write.op))
      writes.push_back(write);
  joinBranches(writes);
  // A subscript that was loaded can be anything, but a read must be in bounds.
  Footprint inside = read;
  for (auto [index, size] :
       llvm::zip_equal(read.indices, getShape(read.buffer)))
    if (index.anyValue([&](Value value) {
          return !ForOp::getOwner(value) && !BlockOp::getOwner(value) &&
                 variesIn(value, scope);
        }))
      inside.domain.guards.append(
          {Condition::lessEqual(0, index), Condition::less(index, size)});
  unsigned budget = 16;
  return coverTogether(writes, inside, scope, budget);
}
