//===- Padding.cpp - pad_einsum and decompose_padding ---------------------===//

#include "Combiner.h"
#include "Nest.h"

#include "Dialect/Tir/Analysis/Coverage.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/Complex.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::tir;

/// Whether `term` is 0 wherever `iterator` is padding: a product of loads that
/// each are. A factor that is not could be infinite.
static bool vanishes(Value term, Value iterator) {
  for (SmallVector<Value> pending = {term}; !pending.empty();) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (isa_and_nonnull<arith::MulFOp, arith::MulIOp, arith::ExtFOp,
                        arith::ExtSIOp, arith::ExtUIOp>(op) &&
        op->hasOneUse())
      llvm::append_range(pending, op->getOperands());
    else if (!isa_and_nonnull<LoadOp>(op) ||
             !llvm::is_contained(op->getOperands(), iterator))
      return false;
  }
  return true;
}

/// The input to pad with -0, so that each added product is -0 too; or null. A
/// product of squares needs none, as no sum with one of those in it is -0.
static Value findSignedFactor(StoreOp update) {
  if (!isa<FloatType>(update.getValue().getType()) ||
      startsWithoutNegativeZero(update))
    return nullptr;
  llvm::MapVector<Value, unsigned> powers;
  for (LoadOp load : update->getBlock()->getOps<LoadOp>())
    if (load.getBuffer() != update.getBuffer())
      powers[load.getBuffer()] += llvm::range_size(load->getUses());
  for (auto [buffer, power] : powers)
    if (power % 2 == 1 && isa<FloatType>(getElementTypeOrSelf(buffer)))
      return buffer;
  return nullptr;
}

/// The element that each buffer of `block` is used at, if its subscripts are
/// distinct iterators.
static Outcome<llvm::MapVector<Value, SmallVector<unsigned>>>
getEinsumElements(BlockOp block) {
  llvm::MapVector<Value, SmallVector<unsigned>> elements;
  for (const Access &access : collectAccesses(block, block.getBody())) {
    SmallVector<unsigned> positions;
    for (const IndexExpr &index : access.indices)
      if (BlockOp::getOwner(index.asVariable()) == block)
        positions.push_back(
            cast<BlockArgument>(index.asVariable()).getArgNumber());
    if (!isa<LoadOp, StoreOp>(access.op) ||
        isDefinedIn(access.buffer, block.getBody()) ||
        DenseSet<unsigned>(positions.begin(), positions.end()).size() !=
            access.indices.size() ||
        elements.insert({access.buffer, positions}).first->second != positions)
      return refuse(block) << "must use one element of each buffer, whose "
                              "subscripts are distinct iterators";
  }
  return elements;
}

/// 1. The block has a serial loop of its own for each iterator, and no
/// predicate.
/// 2. It has one output, which it does not read before it is set. Its
/// subscripts
///    are iterators.
/// 3. If a reduce iterator is padded, it sums a product whose factors all use
/// it.
Outcome<> tir::padEinsum(RewriterBase &rewriter, BlockOp block,
                         ArrayRef<int64_t> multiples) {
  constexpr int64_t kMaxMultiple = 1 << 16;
  SmallVector<Iterator> iterators = block.getIterators();
  if (multiples.size() != iterators.size() ||
      llvm::any_of(multiples,
                   [](int64_t m) { return m < 1 || m > kMaxMultiple; }))
    return refuse(block) << "needs a multiple from 1 to " << kMaxMultiple
                         << " for each of its " << iterators.size()
                         << " iterator(s)";
  if (llvm::all_of(llvm::zip_equal(iterators, multiples), [](auto pair) {
        return resolve(std::get<0>(pair).extent).mod(std::get<1>(pair)) == 0;
      }))
    return accepted();
  Loops own = getOwnLoops(block), loops;
  Operation *top = own.empty() ? block.getOperation() : own.front();
  Block *scope = top->getBlock();
  for (const Iterator &iterator : iterators) {
    ForOp loop = ForOp::getOwner(iterator.binding.asVariable());
    if (llvm::is_contained(own, loop) && !llvm::is_contained(loops, loop) &&
        loop.getKind() == LoopKind::Serial &&
        resolve(loop.getExtent()) == resolve(iterator.extent) &&
        !resolve(iterator.extent).anyValue([&](Value value) {
          return variesIn(value, scope);
        }))
      loops.push_back(loop);
  }
  if (loops.size() != iterators.size() || loops.size() != own.size() ||
      !block.getEqualities().empty() || bypassesIterators(block, scope))
    return refuse(block) << "needs a serial loop of its own for each iterator, "
                            "and no predicate";
  auto elements = getEinsumElements(block);
  if (elements.isRefused())
    return elements.getRefusal();

  Edit edit(rewriter, block);
  auto stores = block.getBody()->getOps<StoreOp>();
  SmallVector<Value> outputs = getBuffers(block, /*isWrite=*/true);
  if (!llvm::hasSingleElement(stores) || outputs.size() != 1 ||
      llvm::any_of(elements->keys(), [&](Value buffer) {
        return buffer != outputs[0] &&
               edit.aliasing.mayAlias(buffer, outputs[0]);
      }))
    return refuse(block) << "must have one store beside its init, to a buffer "
                            "that is none of its inputs";
  StoreOp store = *stores.begin();
  Operation *sum = store.getValue().getDefiningOp();
  SmallVector<IndexExpr> extents, padded;
  SmallVector<Condition> hasTerms;
  for (auto [position, iterator, multiple] :
       llvm::enumerate(iterators, multiples)) {
    extents.push_back(resolve(iterator.extent, scope));
    padded.push_back(extents.back().ceilDiv(multiple) * multiple);
    bool isResultAxis = llvm::is_contained((*elements)[outputs[0]], position);
    if (!isResultAxis)
      hasTerms.push_back(Condition::less(0, extents.back()));
    if (isResultAxis || padded.back() == extents.back())
      continue;
    Value variable = block.getBody()->getArgument(position);
    // Padding that is spatial would run the init again.
    if ((!iterator.isReduce && block.getInit()) ||
        !collectAccesses(store).front().reduction ||
        !isa<arith::AddFOp, arith::AddIOp>(sum) ||
        llvm::none_of(llvm::seq(2U), [&](unsigned side) {
          auto old = sum->getOperand(1 - side).getDefiningOp<LoadOp>();
          return old && old.getBuffer() == outputs[0] &&
                 vanishes(sum->getOperand(side), variable);
        }))
      return refuse(block)
             << "can pad '" << iterator.name
             << "' only if it sums a product whose factors all use it";
  }

  Location loc = block.getLoc();
  Operation *after = top->getNextNode();
  Value negated = hasTerms.empty() ? Value() : findSignedFactor(store);
  for (auto [buffer, positions] : *elements) {
    auto pick = [&, &positions = positions](ArrayRef<IndexExpr> all) {
      return llvm::map_to_vector(positions, [&](unsigned i) { return all[i]; });
    };
    if (pick(padded) == pick(extents))
      continue;
    std::string name = getBufferName(buffer) + "_pad";
    Type element = getElementTypeOrSelf(buffer);
    Value stage = createBuffer(edit, top, name, pick(padded), buffer);
    block.walk([&, buffer = buffer](Operation *op) {
      if (OpOperand *operand = getBufferOperand(op);
          operand && operand->get() == buffer)
        edit.modify(op, [&] { operand->set(stage); });
    });
    if (buffer == outputs[0]) {
      BlockOp copy = createSweep(edit, after, name, pick(extents));
      Operation *end = copy.getBody()->getTerminator();
      edit.create<StoreOp>(
          end, loc, edit.create<LoadOp>(end, loc, stage, getVariables(copy)),
          buffer, getVariables(copy));
      restrictBlock(edit, copy, hasTerms);
      Accesses uses = collectAccessesTo(stage, scope);
      if (llvm::any_of(uses, [&](const Access &use) {
            return !use.isWrite && block->isAncestor(use.op) &&
                   !isWrittenEarlier(use, uses, scope);
          }))
        return refuse(block) << "reads old values of " << getBufferName(buffer)
                             << "; it needs an init";
      continue;
    }
    BlockOp copy = createSweep(edit, top, name, pick(padded));
    Operation *end = copy.getBody()->getTerminator();
    Value inside;
    SmallVector<IndexExpr> sizes = getShape(buffer);
    for (auto [variable, extent, size] :
         llvm::zip_equal(getVariables(copy), pick(extents), sizes)) {
      // The block may not have run, and so may not have shown that this is in
      // bounds.
      SmallVector<Condition> limits = finishPredicate(
          edit,
          {Condition::less(variable, size), Condition::less(variable, extent)},
          end);
      for (const Condition &limit : limits) {
        Value bound = edit.create<IndexOp>(end, loc, limit.expr + variable + 1);
        Value below = edit.create<arith::CmpIOp>(
            end, loc, arith::CmpIPredicate::slt, variable.asVariable(), bound);
        inside = inside ? edit.create<arith::AndIOp>(end, loc, inside, below)
                        : below;
      }
    }
    if (!inside)
      inside = edit.create<arith::ConstantIntOp>(end, loc, 1, 1);
    auto choice = edit.create<scf::IfOp>(end, loc, element, inside,
                                         /*withElseRegion=*/true);
    OpBuilder builder = choice.getThenBodyBuilder();
    scf::YieldOp::create(
        builder, loc,
        Value(LoadOp::create(builder, loc, buffer, getVariables(copy))));
    builder = choice.getElseBodyBuilder();
    TypedAttr zero = buffer == negated
                         ? builder.getFloatAttr(element, -0.0)
                         : builder.getZeroAttr(getPartType(element));
    scf::YieldOp::create(builder, loc,
                         createConstant(builder, loc, element, zero));
    edit.create<StoreOp>(end, loc, choice.getResult(0), stage,
                         getVariables(copy));
  }
  for (auto [iterator, loop, extent] :
       llvm::zip_equal(iterators, loops, padded)) {
    iterator.extent = edit.makeStorable(extent, top);
    edit.modify(loop, [&, loop = loop, extent = iterator.extent]() mutable {
      loop.setExprs(extent);
    });
  }
  edit.modify(block, [&] { block.setSignature(iterators, {}); });
  if (block
          .walk([&](Operation *op) {
            return op == block || isa<InitOp, LoadOp, StoreOp>(op) ||
                           (isPure(op) && op->getNumRegions() == 0 &&
                            !isa<arith::RemSIOp, arith::RemUIOp,
                                 arith::FloorDivSIOp>(op))
                       ? WalkResult::advance()
                       : WalkResult::interrupt();
          })
          .wasInterrupted())
    return refuse(block)
           << "must only compute, with no block, branch or integer "
              "division, to run on padding";
  return edit.commit();
}

/// 1. Only loops are between the block and the loop.
/// 2. The block is one store of a choice between a value and a constant, on a
///    condition on indices.
/// 3. It writes each element once, and nothing else in the loop uses the
/// buffer.
Outcome<BlockOp> tir::decomposePadding(RewriterBase &rewriter, BlockOp block,
                                       ForOp loop) {
  if (!loop->isAncestor(block))
    return refuse(block) << "is not inside " << loop;
  Block *scope = loop->getBlock(), *body = block.getBody();
  Outcome<Loops> loops = getLoopsInside(block, scope);
  if (loops.isRefused())
    return loops.getRefusal();
  auto stores = body->getOps<StoreOp>();
  StoreOp store = llvm::hasSingleElement(stores) ? *stores.begin() : nullptr;
  auto choice = store ? store.getValue().getDefiningOp<scf::IfOp>() : nullptr;
  if (!choice || choice->getBlock() != body || !choice->hasOneUse() ||
      choice.getNumResults() != 1 ||
      !matchPattern(choice.elseYield().getOperand(0), m_Constant()) ||
      findCheck(loop, loop) || bypassesIterators(block, scope))
    return refuse(block) << "must store `if_then_else(condition, value, "
                            "constant)`, and its loop check nothing";
  Domain inside = Domain::of(choice.thenYield(), body),
         outside = Domain::of(choice, body);
  Access write = collectAccesses(store, body).front();
  auto isComputed = [&](const IndexExpr &expr) {
    return expr.anyValue([&](Value v) {
      return isDefinedIn(v, body) && BlockOp::getOwner(v) != block;
    });
  };
  ArrayRef<Condition> conditions =
      ArrayRef(inside.guards).drop_back(outside.guards.size());
  if (inside.uncertain != outside.uncertain ||
      llvm::any_of(write.indices, isComputed) ||
      llvm::any_of(conditions,
                   [&](const Condition &c) { return isComputed(c.expr); }))
    return refuse(block)
           << "needs a condition and subscripts that are on its iterators";
  Edit edit(rewriter, block);
  for (const Access &other : collectAccesses(loop))
    if (other.op != store &&
        (edit.aliasing.mayAlias(other.buffer, write.buffer) ||
         (other.isWrite && block->isAncestor(other.op))))
      return refuse(block)
             << "cannot be decomposed"
             << Note{other.op->getLoc(),
                     "this may use its buffer, or has another effect"};
  if (mayRepeat(collectAccesses(store, scope).front(), scope) ||
      !hasDistinctElements(write.buffer))
    return refuse(block) << "may write an element twice";

  Operation *point = loop;
  SmallVector<Value> olds;
  SmallVector<IndexExpr> news;
  auto translate = [&](const IndexExpr &expr) {
    return edit.makeStorable(substituteAll(resolve(expr, scope), olds, news),
                             point);
  };
  for (ForOp old : *loops) {
    auto copy = edit.create<ForOp>(point, old.getLoc(), old.getLoopName(),
                                   translate(old.getExtent()), old.getKind());
    copy.setThreadAttr(old.getThreadAttr());
    olds.push_back(old.getInductionVar());
    news.emplace_back(copy.getInductionVar());
    point = copy.getBody()->getTerminator();
  }
  SmallVector<Iterator> iterators = block.getIterators();
  for (Iterator &iterator : iterators)
    iterator = {iterator.name, iterator.isReduce, translate(iterator.extent),
                translate(iterator.binding)};
  SmallVector<Condition> predicate =
      llvm::map_to_vector(block.getPredicate(), [&](const Condition &c) {
        return c.with(translate(c.expr));
      });
  auto fill = edit.create<BlockOp>(
      point, block.getLoc(),
      getFreshBlockName(block, block.getBlockName() + "_pad_const"), iterators,
      predicate);
  point = fill.getBody()->getTerminator();
  IRMapping mapping;
  Value constant = edit.clone(choice.elseYield().getOperand(0).getDefiningOp(),
                              point, mapping)
                       ->getResult(0);
  edit.makeAvailable(write.buffer, point);
  edit.create<StoreOp>(
      point, store.getLoc(), constant, write.buffer,
      llvm::map_to_vector(write.indices, [&](const IndexExpr &index) {
        return edit.makeStorable(
            substituteAll(index, body->getArguments(), getVariables(fill)),
            point);
      }));

  restrictBlock(edit, block, conditions);
  Value condition = choice.getCondition();
  edit.moveBody(choice.thenBlock(), choice);
  edit.replace(choice.getResult(0), choice.thenYield().getOperand(0));
  edit.erase(choice);
  eraseUnused(edit, condition);
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return fill;
}
