//===- Placement.cpp - compute_at and reverse_compute_at ------------------===//

#include "Relocation.h"

#include "Dialect/Tir/Analysis/Coverage.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::tir;

using FootprintsByBuffer = llvm::MapVector<Value, SmallVector<Footprint, 0>>;

/// The elements that `block` reads or writes, in terms of its iterators.
static FootprintsByBuffer getOwnFootprints(BlockOp block, bool isWrite) {
  FootprintsByBuffer footprints;
  for (const Access &access : collectAccesses(block, block.getBody()))
    if (access.isElement && access.isWrite == isWrite &&
        !isDefinedIn(access.buffer, block.getBody()))
      footprints[access.buffer].push_back(access);
  return footprints;
}

/// The accesses from `passed.first` to `passed.second` that are not `block`'s.
static Accesses collectOthers(BlockOp block,
                              std::pair<Operation *, Operation *> passed,
                              Block *scope) {
  Accesses others = collectAccesses(passed.first, passed.second, scope);
  llvm::erase_if(others, [&](const Access &access) {
    return block->isAncestor(access.op);
  });
  return others;
}

//===----------------------------------------------------------------------===//
// compute_at
//===----------------------------------------------------------------------===//

/// Refuses unless what `block` computes for a point depends on its inputs
/// alone, so that it may be computed again or not at all.
static Outcome<> checkRepeatable(BlockOp block, const Relocation &relocation) {
  if (Operation *check = findCheck(block, block))
    return refuse(block) << "cannot be recomputed or skipped"
                         << Note{check->getLoc(),
                                 describe(check) + " may end the call"};
  ForOp reduce = relocation.getOutermostReduceLoop();
  Block *run = reduce ? reduce->getBlock() : block->getBlock();
  if (reduce && mayRepeat(Footprint::ofIterators(block), run))
    return refuse(block) << "may reduce the same term twice";

  FootprintsByBuffer outputs = getOwnFootprints(block, /*isWrite=*/true);
  Accesses accesses = collectAccesses(block);
  for (const Access &access : accesses) {
    Value root = access.buffer ? getRootBuffer(access.buffer) : nullptr;
    if (root && isAllocation(root) && isDefinedIn(root, block.getBody()))
      continue;
    if (access.isWrite && !access.isElement)
      return refuse(block) << "cannot be recomputed or skipped"
                           << Note{access.op->getLoc(),
                                   describe(access.op) +
                                       " writes unknown elements"};
    if (access.isWrite && !outputs.contains(access.buffer))
      return refuse(block) << "writes a view or a global that it gets itself";
    if (!access.isWrite && outputs.contains(access.buffer) &&
        !isWrittenEarlier(access, accesses, run))
      return refuse(block) << "cannot be recomputed: it reads old values of "
                           << getBufferName(access.buffer)
                           << ", which it also writes";
  }
  return accepted();
}

/// The reads of what `block` writes to `buffer`, all of which must be in
/// `loop`.
static Outcome<Accesses> getReads(BlockOp block, Value buffer, ForOp loop,
                                  Block *scope) {
  std::string name = getBufferName(buffer);
  if (!isPlainTemporary(buffer))
    return refuse(block)
           << "writes " << name
           << ", which is an output or has a view; only a producer "
              "of temporaries can be moved";
  Accesses reads;
  for (const Access &access : collectAccessesTo(buffer, scope)) {
    if (block->isAncestor(access.op))
      continue;
    if (access.isWrite)
      return refuse(block) << "is not the only writer of " << name
                           << Note{access.op->getLoc(), "this writes it too"};
    if (!loop->isAncestor(access.op))
      return refuse(block) << "has a consumer outside " << loop
                           << Note{access.op->getLoc(), name + " is read here"};
    reads.push_back(access);
  }
  return reads;
}

/// Whether `block` is proved to finish each element that `reads` touch before
/// they do, in the same run of `run`.
static bool supplies(BlockOp block, const Relocation &relocation,
                     ArrayRef<Access> reads, Block *run) {
  Accesses writes;
  for (Access &access : collectAccesses(block, relocation.getScope())) {
    static_cast<Footprint &>(access) = relocation.withoutReduceLoops(access);
    writes.push_back(access);
  }
  Operation *nest = run->findAncestorOpInBlock(*block);
  ForOp reduce = relocation.getOutermostReduceLoop();
  return (!reduce || nest->isAncestor(reduce)) &&
         llvm::all_of(reads, [&](const Access &read) {
           return !nest->isAncestor(read.op) &&
                  isWrittenEarlier(read, writes, run);
         });
}

/// The variables of the loops around `point` whose threads share `buffer`.
static SmallVector<Value> getSharers(Value buffer, Operation *point) {
  SmallVector<Value> variables;
  auto alloc = buffer.getDefiningOp<AllocBufferOp>();
  if (alloc && alloc.getScope() == Scope::Shared)
    for (const Domain::Loop &loop : Domain::of(point).loops)
      if (std::optional<StringRef> thread = ForOp(loop.op).getThread();
          thread && !thread->starts_with("blockIdx"))
        variables.push_back(loop.variable);
  return variables;
}

/// 1. The rules of `Relocation::plan`.
/// 2. The block writes temporaries that nothing else writes, and does not read
///    what they held before.
/// 3. All its consumers are under the loop, and read only what it computed.
/// 4. Nothing that it passes changes its inputs.
/// 5. Any point that it did not compute before is harmless to compute.
Outcome<> tir::computeAt(RewriterBase &rewriter, BlockOp block, ForOp loop,
                         bool preserveUnitLoops) {
  Edit edit(rewriter, block);
  Outcome<Relocation> relocation = Relocation::plan(edit, block, loop);
  if (relocation.isRefused())
    return relocation.getRefusal();
  Block *scope = relocation->getScope();

  FootprintsByBuffer outputs = getOwnFootprints(block, /*isWrite=*/true);
  Accesses reads;
  for (Value buffer : outputs.keys()) {
    Outcome<Accesses> consumers = getReads(block, buffer, loop, scope);
    if (consumers.isRefused())
      return consumers.getRefusal();
    llvm::append_range(reads, *consumers);
  }
  if (reads.empty())
    return refuse(block) << "has no consumer under " << loop;
  if (Outcome<> pure = checkRepeatable(block, *relocation); pure.isRefused())
    return pure;
  llvm::stable_sort(reads, [](const Access &lhs, const Access &rhs) {
    return standsBefore(lhs.op, rhs.op);
  });
  Block *run = findCommonBlock(block, reads.front().op);
  if (!run->findAncestorOpInBlock(*reads.back().op))
    run = findCommonBlock(block, reads.back().op);
  if (!supplies(block, *relocation, reads, run))
    return refuse(block) << "is not proved to compute all that its consumers "
                            "read, before they read it";

  Operation *point = loop.getBody()->findAncestorOpInBlock(*reads.front().op);
  Accesses passed =
      collectOthers(block, relocation->getPassedOps(point), scope);
  if (Dependence clobber =
          findClobber(edit.aliasing, block, passed, point, scope))
    return refuse(block) << "cannot move under " << loop
                         << ": its inputs are written on the way" << *clobber;

  // With several outputs, each point computes all of them; take the first tile.
  Value buffer = reads.front().buffer;
  SmallVector<Footprint, 0> consumed;
  for (const Access &read : reads)
    if (read.buffer == buffer)
      consumed.push_back(read);
  relocation->fitTo(
      computeBox(consumed, point, getShape(buffer), getSharers(buffer, point)),
      outputs[buffer], buffer, Relocation::Fit::Overlap);

  Footprint before = relocation->getSpatialPoints();
  if (Outcome<> moved = relocation->move(point, {}, preserveUnitLoops);
      moved.isRefused())
    return moved;
  if (!supplies(block, *relocation, reads, loop.getBody()))
    return refuse(block) << "cannot be fitted to the tile that an iteration of "
                         << loop << " reads";
  if (!covers(before, relocation->getSpatialPoints(), scope) &&
      !isHarmless(block))
    return refuse(block) << "would compute points that it skips now, which may "
                            "be out of bounds";
  return relocation->finish();
}

//===----------------------------------------------------------------------===//
// reverse_compute_at
//===----------------------------------------------------------------------===//

namespace {
/// An access of the moved block, by its position, and one that it depends on.
struct Ordering {
  size_t own;
  const Access *other;
  bool isOtherFirst;
};
} // namespace

/// 1. The rules of `Relocation::plan`.
/// 2. The loop holds a producer of the block.
/// 3. The block runs once for each of the same points, before and after.
/// 4. Every dependence between the block and what it passes keeps its order.
Outcome<> tir::reverseComputeAt(RewriterBase &rewriter, BlockOp block,
                                ForOp loop, bool preserveUnitLoops) {
  Edit edit(rewriter, block);
  Outcome<Relocation> relocation = Relocation::plan(edit, block, loop);
  if (relocation.isRefused())
    return relocation.getRefusal();
  Block *scope = relocation->getScope();

  FootprintsByBuffer inputs = getOwnFootprints(block, /*isWrite=*/false);
  FootprintsByBuffer produced;
  Operation *first = nullptr, *last = nullptr;
  for (const Access &access : collectOthers(block, {loop, loop}, scope)) {
    if (!access.isWrite || !access.isElement || !inputs.contains(access.buffer))
      continue;
    produced[access.buffer].push_back(access);
    last = loop.getBody()->findAncestorOpInBlock(*access.op);
    first = first ? first : last;
  }
  if (!last)
    return refuse(block) << "has no producer under " << loop;
  for (auto &[buffer, writes] : produced)
    relocation->fitTo(computeBox(writes, first, getShape(buffer)),
                      inputs[buffer], buffer, Relocation::Fit::Last);
  // A loop that does not move the tile, such as a reduce loop, refines it.
  SmallVector<Condition> guards;
  for (const Domain::Loop &outer : Domain::of(last, scope).loops)
    if (variesIn(outer.variable, scope) && !relocation->uses(outer.variable))
      guards.push_back(
          Condition::equal(IndexExpr(outer.variable), outer.extent - 1));

  Operation *point = last->getNextNode();
  std::pair<Operation *, Operation *> passed = relocation->getPassedOps(point);
  if (Outcome<> safe =
          checkOvertaking(block, block, passed.first, passed.second);
      safe.isRefused())
    return safe;
  Accesses others = collectOthers(block, passed, scope);
  SmallVector<Ordering> orderings;
  for (auto [index, own] : llvm::enumerate(collectAccesses(block, scope))) {
    for (const Access &other : others) {
      if (findOrderedDependence(edit.aliasing, other, own, scope))
        orderings.push_back({index, &other, true});
      if (findOrderedDependence(edit.aliasing, own, other, scope))
        orderings.push_back({index, &other, false});
    }
  }
  if (mayRepeat(Footprint::ofIterators(block, scope), scope))
    return refuse(block) << "cannot be moved: it may run twice for one point";

  Footprint before = relocation->getSpatialPoints();
  if (Outcome<> moved = relocation->move(point, guards, preserveUnitLoops);
      moved.isRefused())
    return moved;
  Accesses accesses = collectAccesses(block, scope);
  for (const auto &[index, other, isOtherFirst] : orderings)
    if (Dependence reversed =
            isOtherFirst ? findOrderedDependence(edit.aliasing, accesses[index],
                                                 *other, scope)
                         : findOrderedDependence(edit.aliasing, *other,
                                                 accesses[index], scope))
      return refuse(block) << "cannot move under " << loop
                           << ": these accesses would change order"
                           << *reversed;
  Footprint after = relocation->getSpatialPoints();
  if (mayRepeat(Footprint::ofIterators(block, scope), scope) ||
      !covers(before, after, scope) || !covers(after, before, scope))
    return refuse(block) << "cannot move under " << loop
                         << ": the tiles produced there are not proved to give "
                            "each of its points exactly once";
  return relocation->finish();
}
