//===- CheckSubscripts.cpp - Checks of loads and stores -------------------===//

#include "Checks.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "Dialect/Tir/Utils/Remarks.h"
#include "Overflow.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

/// Unsigned, so that a negative index is too large. One that was 32 bits wide
/// is compared as that, of which a register holds twice as many.
static Value isBelow(ImplicitLocOpBuilder &b, Value index, Value size) {
  if (auto cast = index.getDefiningOp<arith::IndexCastUIOp>();
      cast && cast.getIn().getType().isInteger(32)) {
    Value fits = arith::CmpIOp::create(
        b, arith::CmpIPredicate::ult, cast.getIn(),
        b.createOrFold<arith::IndexCastOp>(b.getI32Type(), size));
    Value holdsAll = b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::uge, size,
        arith::ConstantIndexOp::create(b, int64_t(1) << 32));
    return b.createOrFold<arith::OrIOp>(fits, holdsAll);
  }
  if (auto cast = index.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getIn().getType().isInteger(32)) {
    Value most = arith::ConstantIndexOp::create(b, int64_t(1) << 31);
    index = cast.getIn();
    size = b.createOrFold<arith::IndexCastOp>(
        index.getType(), b.createOrFold<arith::MinUIOp>(size, most));
  }
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index, size);
}

void tir::checkSubscripts(Operation *op, Value buffer, bool isWrite,
                          ArrayRef<IndexExpr> subscripts,
                          ArrayRef<unsigned> dims) {
  // A subscript that wraps by less than this is still out of bounds.
  constexpr double kWrapsIntoRange = 0x1p64 - 0x1p60;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> indices, sizes;
  Value inside;
  for (auto [dim, index, size] :
       llvm::enumerate(subscripts, getShape(buffer))) {
    indices.push_back(toValue(index, op));
    sizes.push_back(toValue(size, op));
    if (!dims.empty() && !llvm::is_contained(dims, dim))
      continue;
    OverflowChecks().add(op, resolveSubscript(index), kWrapsIntoRange);
    Value below = isBelow(b, indices.back(), sizes.back());
    inside = inside ? arith::AndIOp::create(b, inside, below) : below;
  }
  if (!inside)
    return;
  SmallVector<StringRef> holes(indices.size(), "{}");
  std::string message =
      (isWrite ? "write to " : "read of ") +
      CheckOp::escape(getBufferName(buffer)) + "[" + llvm::join(holes, ", ") +
      "] is out of bounds for its shape " + llvm::join(holes, "x");
  indices.append(sizes);
  CheckOp::create(b, inside, message, indices);
}

namespace {
/// The loops and guards from `point` in to an access.
struct Path {
  Path(const Access &access, Operation *point) {
    Domain outside = Domain::of(point);
    loops = ArrayRef(access.domain.loops).drop_front(outside.loops.size());
    guards = ArrayRef(access.domain.guards).drop_back(outside.guards.size());
  }

  /// Whether `test` accepts one of the extents or guards.
  bool anyExpr(function_ref<bool(const IndexExpr &)> test) const {
    return llvm::any_of(loops, [&](auto &loop) { return test(loop.extent); }) ||
           llvm::any_of(guards, [&](auto &guard) { return test(guard.expr); });
  }

  ArrayRef<Domain::Loop> loops;
  ArrayRef<Condition> guards;
};

/// An access that is not proved, and where to check it.
struct UnprovedAccess {
  Access access;
  SmallVector<unsigned> dims;
  Operation *point;
  /// If these hold at `point`, the access is in bounds each time that it runs.
  SmallVector<Condition> quickTest;
};
} // namespace

/// Whether all that `access` will touch in `point` is known before that.
static bool isForeseenAt(const Access &access, Operation *point) {
  if (Region *uncertain = access.domain.uncertain;
      uncertain && point->isAncestor(uncertain->getParentOp()))
    return false;
  auto isUnknown = [&](const IndexExpr &expr) {
    return !expr.isValid() || expr.anyValue([&](Value value) {
      return !access.domain.findLoop(value) && !isAvailableAt(value, point);
    });
  };
  auto isUnavailable = [&](const IndexExpr &size) {
    return size.anyValue(
        [&](Value value) { return !isAvailableAt(value, point); });
  };
  return llvm::none_of(access.indices, isUnknown) &&
         llvm::none_of(getShape(access.buffer), isUnavailable) &&
         !Path(access, point).anyExpr(isUnknown);
}

/// The simplest of some upper (`sign` 1) or lower bounds, which is as a rule
/// the one from a guard, and so the tightest.
static const IndexExpr &pickBound(ArrayRef<IndexExpr> bounds, int64_t sign) {
  return *llvm::min_element(bounds, [&](const auto &lhs, const auto &rhs) {
    return std::pair(lhs.getSize(), lhs.getOffset() * sign) <
           std::pair(rhs.getSize(), rhs.getOffset() * sign);
  });
}

/// Moves the check to `point`, if there is a quick test there.
static void findQuickTest(UnprovedAccess &unproved, Operation *point) {
  SmallVector<IndexExpr> shape = getShape(unproved.access.buffer);
  Box box = computeBox(ArrayRef<Footprint>(unproved.access), point, shape);
  SmallVector<Condition> test;
  for (unsigned dim : unproved.dims) {
    const Span &span = box.spans[dim];
    if (span.floors.empty() || span.ceilings.empty())
      return;
    test.append({Condition::lessEqual(0, pickBound(span.floors, -1)),
                 Condition::less(pickBound(span.ceilings, 1), shape[dim])});
  }
  if (llvm::any_of(test, [](auto &each) { return !each.expr.isValid(); }))
    return;
  unproved.point = point;
  unproved.quickTest = test;
}

/// Where the quick test fails, runs through the loops and guards alone to find
/// the first element that is out of bounds. There may be none.
static void checkAhead(const UnprovedAccess &unproved) {
  const Access &access = unproved.access;
  Location loc = access.op->getLoc();
  Operation *point = unproved.point;
  IRMapping mapping;
  auto translate = [&](const IndexExpr &expr) {
    return toStorable(expr.mapLeaves([&](const Atom &leaf) {
      Value copy = mapping.lookupOrNull(leaf.getValue());
      return copy ? IndexExpr(copy) : leaf;
    }),
                      point);
  };
  auto addBranch = [&](ArrayRef<Condition> conditions, bool withElse) {
    auto stored = llvm::map_to_vector(conditions, [&](const Condition &each) {
      return each.with(translate(each.expr));
    });
    OpBuilder builder(point);
    return IfOp::create(builder, loc, stored, withElse);
  };
  point = addBranch(unproved.quickTest, true).getElseBlock()->getTerminator();
  Path path(access, unproved.point);
  for (const Domain::Loop &loop : path.loops) {
    auto usesLoop = [&](const IndexExpr &e) { return e.uses(loop.variable); };
    if (llvm::none_of(access.indices, usesLoop) && !path.anyExpr(usesLoop)) {
      point = addBranch(Condition::less(0, loop.extent), false)
                  .getThenBlock()
                  ->getTerminator();
      continue;
    }
    IndexExpr extent = translate(loop.extent);
    OpBuilder builder(point);
    auto copy =
        ForOp::create(builder, loc, ForOp(loop.op).getLoopName(), extent);
    mapping.map(loop.variable, copy.getInductionVar());
    point = copy.getBody()->getTerminator();
  }
  if (!path.guards.empty())
    point = addBranch(path.guards, false).getThenBlock()->getTerminator();
  point->setLoc(loc);
  checkSubscripts(point, access.buffer, access.isWrite,
                  llvm::map_to_vector(access.indices, translate),
                  unproved.dims);
}

/// Says why the check of `unproved` has stayed at its access.
static void reportCheckInLoop(Reporter &reporter,
                              const UnprovedAccess &unproved) {
  const Access &access = unproved.access;
  if (!reporter || access.domain.loops.empty() || isFallbackCopy(access.op))
    return;
  ForOp loop = access.domain.loops.back().op;
  bool isComputed = llvm::any_of(access.indices, [&](const IndexExpr &index) {
    return index.anyValue([&](Value value) {
      return !access.domain.findLoop(value) && !isAvailableAt(value, loop);
    });
  });
  StringRef why = "the range of its subscripts is not known outside";
  if (isComputed)
    why = "a subscript is loaded or computed there";
  else if (findCheck(loop, loop))
    why = "another check there may have to fail first";
  else if (!isForeseenAt(access, loop))
    why = "whether it runs is known only there";
  reporter.missed("CheckInLoop", access.op,
                  Refusal(access.op->getLoc())
                      << (access.isWrite ? "the write to " : "the read of ")
                      << getBufferName(access.buffer)
                      << " is checked inside a loop: it is not proved to be in "
                         "bounds, and "
                      << why);
}

void tir::checkUnproved(ArrayRef<Operation *> ops) {
  // The program's own check may be there to speak first.
  DenseMap<Operation *, bool> mayEnd;
  auto holdsCheck = [&](Operation *op) {
    auto [entry, isNew] = mayEnd.try_emplace(op);
    if (isNew)
      entry->second = findCheck(op, op) != nullptr;
    return entry->second;
  };
  std::vector<UnprovedAccess> unprovedAccesses;
  for (Operation *op : ops) {
    Access access = collectAccesses(op).front();
    // The store of an update is covered by the check of its load.
    auto isSame = [&](const UnprovedAccess &earlier) {
      return earlier.access.op->getBlock() == op->getBlock() &&
             earlier.access.buffer == access.buffer &&
             earlier.access.indices == access.indices;
    };
    if (llvm::any_of(ArrayRef(unprovedAccesses).take_back(8), isSame))
      continue;
    SmallVector<unsigned> dims = findUnprovedDims(access);
    if (dims.empty())
      continue;
    Operation *point = climb(op, [&](Operation *outer) {
      return !holdsCheck(outer) && isForeseenAt(access, outer);
    });
    bool leavesLoop = !Path(access, point).loops.empty();
    unprovedAccesses.push_back({std::move(access), dims, op, {}});
    if (leavesLoop)
      findQuickTest(unprovedAccesses.back(), point);
  }
  if (unprovedAccesses.empty())
    return;
  Reporter reporter(ops.front()->getContext(), kCheckRemarks);
  for (const UnprovedAccess &unproved : unprovedAccesses)
    if (unproved.point == unproved.access.op)
      reportCheckInLoop(reporter, unproved);
  for (const UnprovedAccess &unproved : unprovedAccesses) {
    const Access &access = unproved.access;
    if (unproved.point != access.op)
      checkAhead(unproved);
    else
      checkSubscripts(access.op, access.buffer, access.isWrite,
                      getSubscripts(access.op), unproved.dims);
  }
}
