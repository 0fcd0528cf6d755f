//===- DeclaredRegions.cpp - Checking T.reads and T.writes ----------------===//
//
// The parser leaves each call as casts with unused results, in the block's
// body: one with no operands, and one for each region, which takes the buffer
// and then a begin and an end for each dimension.
//
//===----------------------------------------------------------------------===//

#include "TVMScript.h"

#include "Dialect/Tir/Analysis/Wording.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::tir;

static constexpr StringLiteral kReads = "tir.reads", kWrites = "tir.writes";

/// Whether the solver knows all that there is to know about `expr`.
static bool isUnderstood(const IndexExpr &expr) {
  return !expr.anyAtom([](const Atom &atom) {
    return atom.getKind() == Atom::Kind::Variable &&
           !ForOp::getOwner(atom.getValue());
  });
}

/// A run of `access`, among those that `facts` allow, that is in none of
/// `regions`.
static std::optional<Solution> findOutside(const Access &access,
                                           ArrayRef<Operation *> regions,
                                           SmallVector<Condition> &facts,
                                           unsigned &budget) {
  Solution solution = budget == 0 ? Solution() : solve(facts);
  if (solution.kind != Solution::Kind::Found)
    return std::nullopt;
  --budget;
  if (regions.empty())
    return solution;
  for (auto [dim, index] : llvm::enumerate(access.indices)) {
    auto getBound = [&, dim = dim](unsigned side) {
      return resolve(IndexExpr(regions[0]->getOperand(1 + 2 * dim + side)));
    };
    for (const Condition &outside :
         {Condition::less(index, getBound(0)),
          Condition::lessEqual(getBound(1), index)}) {
      if (!isUnderstood(outside.expr))
        continue;
      facts.push_back(outside);
      if (auto found = findOutside(access, regions.drop_front(), facts, budget))
        return found;
      facts.pop_back();
    }
  }
  return std::nullopt;
}

static LogicalResult checkAccess(BlockOp block, const Access &access,
                                 ArrayRef<Operation *> declarations) {
  SmallVector<Operation *> regions;
  for (Operation *op : declarations)
    if (op->getNumOperands() > 0 && op->getOperand(0) == access.buffer)
      regions.push_back(op);
  std::string what = getBufferName(access.buffer);
  if (!regions.empty()) {
    SmallVector<Condition> facts = access.domain.getFacts();
    if (access.domain.uncertain || !llvm::all_of(facts, [](auto &fact) {
          return isUnderstood(fact.expr);
        }))
      return success();
    // What is outside the buffer is a fault of another kind.
    for (auto [index, size] :
         llvm::zip_equal(access.indices, getShape(access.buffer)))
      facts.append(
          {Condition::lessEqual(0, index), Condition::less(index, size)});
    unsigned budget = 256;
    std::optional<Solution> found = findOutside(access, regions, facts, budget);
    if (!found)
      return success();
    auto evaluate = [&](const IndexExpr &e) { return found->evaluate(e); };
    what = describeElement(access, evaluate) +
           describeIteration(access.domain, nullptr, evaluate);
  }
  StringRef verb = access.isWrite ? "writes" : "reads";
  return emitError(access.op->getLoc())
         << describe(block) << ' ' << verb << ' ' << what << ", which its T."
         << verb << " leaves out";
}

static LogicalResult checkBlock(BlockOp block) {
  SmallVector<Operation *> reads, writes;
  for (Operation &op : *block.getBody())
    if (op.hasAttr(kReads) || op.hasAttr(kWrites))
      (op.hasAttr(kReads) ? reads : writes).push_back(&op);
  if (reads.empty() && writes.empty())
    return success();
  // As in TVM, a reduction need not say that it reads what its init starts.
  DenseSet<Value> started;
  block.walk([&](InitOp init) {
    for (const Access &access : collectAccesses(init))
      if (access.isWrite)
        started.insert(access.buffer);
  });
  for (const Access &access : collectAccesses(block)) {
    ArrayRef<Operation *> declarations = access.isWrite ? writes : reads;
    if (access.isElement && !declarations.empty() &&
        !isDefinedIn(access.buffer, block.getBody()) &&
        (access.isWrite || !started.contains(access.buffer)) &&
        failed(checkAccess(block, access, declarations)))
      return failure();
  }
  return success();
}

LogicalResult tir::checkDeclaredRegions(Operation *root) {
  if (root->walk([](BlockOp block) { return WalkResult(checkBlock(block)); })
          .wasInterrupted())
    return failure();
  DenseSet<Operation *> orphans;
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (!op->hasAttr(kReads) && !op->hasAttr(kWrites) &&
        !(orphans.contains(op) && op->use_empty() && isPure(op)))
      return;
    for (Value operand : op->getOperands())
      orphans.insert(operand.getDefiningOp());
    op->erase();
  });
  return success();
}
