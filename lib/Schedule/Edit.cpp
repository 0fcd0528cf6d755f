//===- Edit.cpp - A change to the IR that can be taken back ---------------===//

#include "Edit.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tir;

Edit::Edit(RewriterBase &rewriter, Operation *subject)
    : rewriter(rewriter), subject(subject) {}

Edit::~Edit() {
  for (std::function<void()> &step : llvm::reverse(undo))
    step();
  rewriter.clearInsertionPoint();
}

/// The op in a function's body that holds `op`; null if `op` was erased.
static Operation *getOutermost(Operation *op) {
  while (op->getParentOp() &&
         !op->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
    op = op->getParentOp();
  return op->getParentOp() ? op : nullptr;
}

void Edit::touch(Operation *op) {
  touched.insert(op);
  if (Operation *outermost = getOutermost(op))
    touched.insert(outermost);
}

void Edit::spoil(Refusal refusal) {
  if (!spoiler)
    spoiler = std::move(refusal);
}

void Edit::noteCreated(Operation *op) {
  touch(op);
  undo.emplace_back([this, op] { rewriter.eraseOp(op); });
}

Operation *Edit::clone(Operation *op, Operation *before, IRMapping &mapping) {
  rewriter.setInsertionPoint(before);
  Operation *copy = rewriter.clone(*op, mapping);
  noteCreated(copy);
  return copy;
}

void Edit::move(Operation *op, Operation *before) {
  touch(op);
  undo.emplace_back([this, op, next = op->getNextNode()] {
    rewriter.moveOpBefore(op, next);
  });
  rewriter.moveOpBefore(op, before);
}

void Edit::moveBody(Block *from, Operation *before) {
  for (Operation &op : llvm::make_early_inc_range(from->without_terminator()))
    move(&op, before);
}

void Edit::modify(Operation *op, function_ref<void()> change) {
  touch(op);
  undo.emplace_back([this, op, operands = llvm::to_vector(op->getOperands()),
                     attributes = op->getAttrDictionary()] {
    rewriter.modifyOpInPlace(op, [&] {
      op->setOperands(operands);
      // Setting them all would keep an optional one that was absent.
      for (NamedAttribute added : op->getAttrDictionary())
        if (!attributes.contains(added.getName()))
          op->removeAttr(added.getName());
      op->setAttrs(attributes);
    });
  });
  rewriter.modifyOpInPlace(op, change);
}

void Edit::erase(Operation *op) {
  touch(op);
  // Unlinked, the op must not count as a user of anything.
  op->walk([&](Operation *inner) {
    undo.emplace_back(
        [inner, operands = llvm::to_vector(inner->getOperands())] {
          inner->setOperands(operands);
        });
    inner->setOperands({});
  });
  undo.emplace_back([op, next = op->getNextNode()] {
    next->getBlock()->getOperations().insert(next->getIterator(), op);
  });
  erased.push_back(op);
  op->remove();
}

void Edit::perform(Operation *op, function_ref<void()> change,
                   std::function<void()> restore) {
  touch(op);
  undo.push_back(std::move(restore));
  change();
}

void Edit::become(BlockOp block, BlockOp other) {
  auto swapBodies = [block, other]() mutable {
    Region held;
    held.takeBody(block.getRegion());
    block.getRegion().takeBody(other.getRegion());
    other.getRegion().takeBody(held);
  };
  modify(block, [&] {
    block->setOperands(other->getOperands());
    block.getProperties() = other.getProperties();
  });
  perform(block, swapBodies, swapBodies);
  erase(other);
}

void Edit::replace(Value old, Value replacement) {
  for (Operation *user :
       SetVector<Operation *>(llvm::from_range, old.getUsers()))
    modify(user, [&] { user->replaceUsesOfWith(old, replacement); });
}

void Edit::makeAvailable(Value value, Operation *point) {
  if (spoiler || isAvailableAt(value, point))
    return;
  Operation *op = value.getDefiningOp();
  Block *common = op ? findCommonBlock(op, point) : nullptr;
  bool isMovable =
      common && op->getNumRegions() == 0 &&
      (isa<AllocBufferOp>(op) ? common == op->getBlock() : isPure(op));
  if (!isMovable) {
    Operation *source = op ? op : value.getParentBlock()->getParentOp();
    spoil(
        refuse(subject) << "needs a value that does not exist in its new place"
                        << Note{source->getLoc(),
                                "the value comes from " + describe(source)});
    return;
  }
  Operation *from = common->findAncestorOpInBlock(*op);
  Operation *to = common->findAncestorOpInBlock(*point);
  Operation *first = from->isBeforeInBlock(to) ? from : to;
  for (Value operand : op->getOperands())
    makeAvailable(operand, first);
  move(op, first);
}

Value Edit::getDim(const Atom &dim, Operation *point) {
  Value buffer = dim.getValue();
  makeAvailable(buffer, point);
  if (spoiler)
    return buffer;
  if (Value found = findDimValue(dim, point))
    return found;
  Operation *definition = buffer.getDefiningOp();
  Operation *before = definition ? definition->getNextNode()
                                 : &buffer.getParentBlock()->front();
  auto position = create<arith::ConstantIndexOp>(before, buffer.getLoc(),
                                                 dim.getPosition());
  return create<memref::DimOp>(before, buffer.getLoc(), buffer, position);
}

IndexExpr Edit::makeStorable(const IndexExpr &expr, Operation *point) {
  if (!expr.isValid())
    spoil(refuse(subject) << "would need an index that overflows 64 bits");
  else if (expr.getSize() > limits::kExprSize)
    spoil(refuse(subject) << "would need an index expression of more than "
                          << limits::kExprSize << " parts");
  IndexExpr stored = expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
    if (leaf.getKind() == Atom::Kind::Dim)
      return IndexExpr(getDim(leaf, point));
    makeAvailable(leaf.getValue(), point);
    return leaf;
  });
  return spoiler ? 0 : stored;
}

void Edit::substitute(ArrayRef<Value> variables,
                      ArrayRef<IndexExpr> replacements) {
  auto replace = [&](const Atom &leaf) -> IndexExpr {
    const auto *found = llvm::find(variables, leaf.getValue());
    return found == variables.end() ? leaf
                                    : replacements[found - variables.begin()];
  };
  auto hasDivision = [](const IndexExpr &expr) {
    return expr.anyAtom([](const Atom &atom) { return atom.isDivision(); });
  };

  SetVector<Operation *> users;
  for (Value variable : variables)
    users.insert_range(variable.getUsers());
  for (Operation *user : users) {
    if (auto indexed = dyn_cast<IndexedOpInterface>(user)) {
      SmallVector<IndexExpr> exprs = indexed.getExprs();
      for (IndexExpr &expr : exprs)
        expr = makeStorable(expr.mapLeaves(replace), user);
      // All or nothing: the analysis pairs a quotient with its remainder by
      // their dividend, which simplifying just one of them would hide.
      if (SmallVector<IndexExpr> simpler = llvm::map_to_vector(exprs, simplify);
          llvm::none_of(simpler, hasDivision))
        exprs = simpler;
      modify(user, [&] { indexed.setExprs(exprs); });
    }
    for (auto [variable, replacement] :
         llvm::zip_equal(variables, replacements)) {
      if (!llvm::is_contained(user->getOperands(), variable))
        continue;
      Value old = variable;
      Value value = create<IndexOp>(user, user->getLoc(),
                                    makeStorable(replacement, user));
      modify(user, [&] { user->replaceUsesOfWith(old, value); });
    }
  }
}

static unsigned getHeight(Operation *op) {
  unsigned height = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      height = std::max(height, getHeight(&inner) + 1);
  return height;
}

Outcome<> Edit::commit(StringRef preface) {
  if (spoiler)
    return *spoiler;
  SetVector<Operation *> nests;
  for (Operation *op : touched)
    if (Operation *outermost = getOutermost(op))
      nests.insert(outermost);
  for (Operation *nest : nests) {
    unsigned depth = getHeight(nest);
    for (Operation *op = nest->getParentOp(); op; op = op->getParentOp())
      ++depth;
    if (depth > limits::kRegionDepth)
      return refuse(subject) << "would be nested deeper than the limit of "
                             << limits::kRegionDepth << " regions";
    if (Outcome<> kinds = checkLoopKinds(aliasing, nest); kinds.isRefused())
      return std::move(kinds.getRefusal()).withPreface(preface);
    if (Outcome<> matched = checkIntrinsics(nest); matched.isRefused())
      return std::move(matched.getRefusal())
          .withPreface("after this step, the tensorized ");
  }
  for (Operation *op : erased)
    if (op->walk([](ForOp loop) {
            return getAnnotation(loop, Intrinsic::kKey)
                       ? WalkResult::interrupt()
                       : WalkResult::advance();
          }).wasInterrupted())
      return refuse(subject) << "cannot be changed in this way: a tensorized "
                                "loop would be replaced";

  undo.clear();
  // The default rules leave alone a function that has been scheduled.
  for (Operation *nest : nests)
    nest->getParentOp()->removeAttr(kAutoScheduleAttr);
  for (Operation *op : erased)
    rewriter.eraseOp(op);
  return accepted();
}
