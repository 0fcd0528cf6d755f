//===- Nest.cpp - Helpers of the primitives that make blocks --------------===//

#include "Nest.h"

#include "tir/Dialect/Tir/Analysis/Claims.h"
#include "tir/Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Solver.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tir;

Nest tir::buildNest(Edit &edit, Operation *point, Location loc,
                    ArrayRef<Span> spans, bool preserveUnitLoops) {
  Nest nest = {point, {}, {}};
  unsigned numLoops = 0;
  for (const Span &span : spans) {
    IndexExpr index = span.min;
    if (preserveUnitLoops || span.extent != 1) {
      auto loop =
          edit.create<ForOp>(nest.point, loc, "ax" + std::to_string(numLoops++),
                             edit.makeStorable(span.extent, nest.point));
      index = index + IndexExpr(loop.getInductionVar());
      nest.point = loop.getBody()->getTerminator();
    }
    for (const IndexExpr &floor : span.floors)
      nest.predicate.push_back(Condition::lessEqual(floor, index));
    for (const IndexExpr &ceiling : span.ceilings)
      nest.predicate.push_back(Condition::lessEqual(index, ceiling));
    nest.indices.push_back(index);
  }
  return nest;
}

SmallVector<Condition> tir::finishPredicate(Edit &edit,
                                            ArrayRef<Condition> predicate,
                                            Operation *point) {
  if (edit.getSpoiler())
    return {};
  Block *within = point->getBlock();
  SmallVector<Condition> resolved;
  for (const Condition &condition : predicate)
    resolved.push_back(condition.with(resolve(condition.expr, within)));
  SmallVector<Condition> needed =
      pruneImplied(resolved, Domain::of(point, within).getFacts());
  for (Condition &condition : needed)
    condition.expr = edit.makeStorable(condition.expr, point);
  return needed;
}

Outcome<Loops> tir::getLoopsInside(Operation *op, Block *scope) {
  Loops loops;
  for (Operation *inner = op; inner->getBlock() != scope;) {
    inner = inner->getParentOp();
    auto loop = dyn_cast<ForOp>(inner);
    if (!loop)
      return refuse(op) << "cannot be taken out of " << inner
                        << Note{inner->getLoc(), "only loops can be left"};
    loops.insert(loops.begin(), loop);
  }
  return loops;
}

std::string tir::getFreshBlockName(Operation *op, const Twine &name) {
  llvm::StringSet<> taken;
  op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()->walk(
      [&](BlockOp block) { taken.insert(block.getBlockName()); });
  std::string fresh = name.str();
  for (unsigned number = 1; taken.contains(fresh); ++number)
    fresh = (name + "_" + Twine(number)).str();
  return fresh;
}

bool tir::isHarmless(Operation *op) {
  WalkResult result = op->walk([](Operation *inner) {
    bool isSafe =
        isa_and_nonnull<TirDialect>(inner->getDialect())
            ? !isa<CheckOp, AssumeOp>(inner)
            : getBufferOperand(inner) || isSpeculatable(inner) ||
                  inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    return isSafe ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted() &&
         llvm::all_of(collectAccesses(op), staysInBounds);
}

Outcome<> tir::checkOvertaking(Operation *subject, Operation *moved,
                               Operation *first, Operation *last) {
  Operation *check = findCheck(first, last);
  if (!check || isHarmless(moved))
    return accepted();
  return refuse(subject) << "would run ahead of a check that it may rely on"
                         << Note{check->getLoc(),
                                 describe(check) + " may end the call"};
}
