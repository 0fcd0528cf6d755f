//===- Bounds.cpp - Subscripts and iterators that leave their range -------===//

#include "Wording.h"

#include "Claims.h"
#include "IndexValues.h"
#include "Solver.h"

using namespace mlir;
using namespace mlir::tir;

static SmallVector<Condition, 2> getRangeConditions(const IndexExpr &index,
                                                    const IndexExpr &size) {
  return {Condition::lessEqual(0, index), Condition::less(index, size)};
}

SmallVector<unsigned> tir::findUnprovedDims(const Access &access) {
  SmallVector<unsigned> dims;
  SmallVector<Condition> facts = access.domain.getFacts();
  for (auto [dim, index, size] :
       llvm::enumerate(access.indices, getShape(access.buffer))) {
    // A temporary that a schedule made has a size that is kept from below 0.
    if (Value variable = size.asVariable())
      if (auto larger = variable.getDefiningOp<arith::MaxSIOp>())
        facts.push_back(
            Condition::lessEqual(resolve(IndexExpr(larger.getLhs())), size));
    if (!llvm::all_of(getRangeConditions(index, size),
                      [&](const Condition &in) { return implies(facts, in); }))
      dims.push_back(dim);
  }
  return dims;
}

bool tir::staysInBounds(const Access &access) {
  return access.isElement && findUnprovedDims(access).empty();
}

std::optional<int64_t> tir::findReach(const Access &access, unsigned dim) {
  const IndexExpr &index = access.indices[dim];
  std::optional<int64_t> most = getInterval(index).max;
  if (!most || *most == std::numeric_limits<int64_t>::max())
    return std::nullopt;
  // The loops of the other dimensions may be empty; this size is the same then.
  SmallVector<Condition> facts = access.domain.getConditions();
  llvm::erase_if(facts, [&](const Condition &fact) {
    return !fact.expr.anyValue([&](Value value) { return index.uses(value); });
  });
  int64_t low = 0, high = std::max<int64_t>(*most + 1, 0);
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (implies(facts, Condition::less(index, middle)))
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static bool isDecidedByLoops(const Condition &condition) {
  return !condition.expr.anyValue(
      [](Value value) { return !ForOp::getOwner(value); });
}

/// An iteration of `domain` in which `index` is outside `[0, size)` whatever
/// the function is given, provided that it gets there.
static std::optional<Solution> findViolation(const Domain &domain,
                                             const IndexExpr &index,
                                             const IndexExpr &size) {
  SmallVector<Condition> facts = domain.getConditions();
  if (domain.uncertain || !llvm::all_of(facts, isDecidedByLoops))
    return std::nullopt;
  for (const Condition &condition : getRangeConditions(index, size)) {
    if (!isDecidedByLoops(condition) || decide(condition) == true)
      continue;
    facts.push_back(condition.negate().front());
    if (Solution found = solve(facts); found.kind == Solution::Kind::Found)
      return found;
    facts.pop_back();
  }
  return std::nullopt;
}

static Outcome<> checkAccess(const Access &access) {
  for (auto [index, size] :
       llvm::zip_equal(access.indices, getShape(access.buffer))) {
    std::optional<Solution> found = findViolation(access.domain, index, size);
    if (!found)
      continue;
    auto evaluate = [&](const IndexExpr &e) { return found->evaluate(e); };
    return Refusal(access.op->getLoc())
           << describeActor(access) << (access.isWrite ? " writes " : " reads ")
           << describeElement(access, evaluate)
           << describeIteration(access.domain, nullptr, evaluate)
           << ", which is out of bounds for " << access.buffer.getType();
  }
  return accepted();
}

static Outcome<> checkIterators(BlockOp block) {
  Footprint runs = Footprint::ofIterators(block);
  for (auto [iterator, binding] :
       llvm::zip_equal(block.getIterators(), runs.indices)) {
    IndexExpr extent = resolve(iterator.extent);
    std::optional<Solution> found = findViolation(runs.domain, binding, extent);
    if (!found)
      continue;
    auto evaluate = [&](const IndexExpr &e) { return found->evaluate(e); };
    return refuse(block) << "binds iterator '" << iterator.name << "' to "
                         << evaluate(binding)
                         << describeIteration(runs.domain, nullptr, evaluate)
                         << ", which is outside its extent of "
                         << evaluate(extent);
  }
  return accepted();
}

/// Whether `expr` overflows, although all that it is made of is bounded.
static bool overflows(const IndexExpr &expr) {
  auto isUnbounded = [](const IndexExpr &part) {
    Interval range = getInterval(part);
    return !range.min || !range.max;
  };
  return !expr.isValid() ||
         (isUnbounded(expr) && !expr.anyAtom([&](const Atom &atom) {
           return atom.isLeaf() ? isUnbounded(atom)
                                : !atom.getRhs().asConstant();
         }));
}

static SmallVector<IndexExpr> getExprsButConditions(IndexedOpInterface op) {
  SmallVector<IndexExpr> exprs = op.getExprs();
  if (auto block = dyn_cast<BlockOp>(*op))
    exprs.pop_back_n(block.getEqualities().size());
  return exprs;
}

/// Whether the static sizes of a buffer alone are more than offsets can span.
static bool isTooLarge(Type type) {
  constexpr uint64_t kMostElements = uint64_t(1) << 60;
  auto buffer = dyn_cast<MemRefType>(type);
  uint64_t count = 1;
  for (int64_t size : buffer ? buffer.getShape() : ArrayRef<int64_t>())
    count =
        llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  return count > kMostElements;
}

Outcome<> tir::checkBounds(Operation *root) {
  Outcome<> outcome = accepted();
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // A value wraps, and a condition is exact.
    if (auto indexed = dyn_cast<IndexedOpInterface>(op);
        indexed && !isa<IndexOp, IfOp>(op))
      for (const IndexExpr &expr : getExprsButConditions(indexed))
        if (overflows(resolve(expr)))
          outcome = refuse(op) << "has index arithmetic that overflows 64 bits";
    if (OpOperand *buffer = getBufferOperand(op);
        buffer && isTooLarge(buffer->get().getType()))
      outcome = refuse(op) << "is on a buffer of more than 2^60 elements";
    if (outcome.isRefused())
      return WalkResult::interrupt();
    if (auto block = dyn_cast<BlockOp>(op))
      outcome = checkIterators(block);
    else if (getBufferOperand(op))
      outcome = checkAccess(collectAccesses(op).front());
    return outcome.isRefused() ? WalkResult::interrupt()
                               : WalkResult::advance();
  });
  return outcome;
}
