//===- Steps.cpp - Each primitive as a step of a schedule -----------------===//
//
// A step has the name and the attributes of its transform op.
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::tir;

Outcome<LoopHandles> Schedule::getLoops(const AnyHandle &block) {
  auto find = [](RewriterBase &, Operation *op) -> Outcome<Loops> {
    if (isa<ForOp>(op))
      return refuse(op) << "is no block";
    return isa<BlockOp>(op) ? tir::getLoops(cast<BlockOp>(op)) : Loops();
  };
  return Call(*this, "get_loops").run(find, block);
}

Outcome<BlockHandles> Schedule::getChildBlocks(const AnyHandle &parent) {
  return Call(*this, "get_child_blocks").lookUp(tir::getChildBlocks, parent);
}

Outcome<BlockHandles> Schedule::getProducers(const BlockHandle &block) {
  return Call(*this, "get_producers").lookUp(tir::getProducers, block);
}

Outcome<BlockHandles> Schedule::getConsumers(const BlockHandle &block) {
  return Call(*this, "get_consumers").lookUp(tir::getConsumers, block);
}

Outcome<BlockHandles> Schedule::getOutputBlocks(const AnyHandle &parent) {
  return Call(*this, "get_output_blocks").lookUp(tir::getOutputBlocks, parent);
}

Outcome<LoopHandles> Schedule::split(const LoopHandle &loop, Factors factors) {
  return Call(*this, "split").run(tir::split, loop, factors);
}

Outcome<LoopHandle> Schedule::fuse(ArrayRef<LoopHandle> loops) {
  return Call(*this, "fuse").run(tir::fuse, loops);
}

Outcome<> Schedule::reorder(ArrayRef<LoopHandle> loops) {
  // In a script, an op with no operand would take the next line for one.
  if (loops.empty())
    return accepted();
  return Call(*this, "reorder").run(tir::reorder, loops);
}

Outcome<LoopHandle> Schedule::merge(ArrayRef<LoopHandle> loops) {
  return Call(*this, "merge").run(tir::merge, loops);
}

Outcome<LoopHandles> Schedule::loopPartition(const LoopHandle &loop,
                                             Factors lengths) {
  return Call(*this, "loop_partition").run(tir::loopPartition, loop, lengths);
}

Outcome<LoopHandle> Schedule::addUnitLoop(const AnyHandle &target) {
  return Call(*this, "add_unit_loop").run(tir::addUnitLoop, target);
}

Outcome<> Schedule::reorderBlockIterVar(const BlockHandle &block,
                                        ArrayRef<int64_t> order) {
  return Call(*this, "reorder_block_iter_var")
      .with("new_order", order)
      .run(tir::reorderBlockIterVar, block, order);
}

Outcome<> Schedule::parallel(const LoopHandle &loop) {
  return Call(*this, "parallel").run(tir::parallel, loop);
}

Outcome<> Schedule::vectorize(const LoopHandle &loop) {
  return Call(*this, "vectorize").run(tir::vectorize, loop);
}

Outcome<> Schedule::unroll(const LoopHandle &loop) {
  return Call(*this, "unroll").run(tir::unroll, loop);
}

Outcome<> Schedule::bind(const LoopHandle &loop, StringRef thread) {
  return Call(*this, "bind")
      .with("thread_axis", thread)
      .run(tir::bind, loop, thread);
}

/// A primitive that also takes the places of `ComputeLocation` that are no
/// loop.
static auto withAnyPlace(decltype(tir::computeAt) *moveTo,
                         decltype(tir::computeInline) *dissolve) {
  return [=](RewriterBase &rewriter, BlockOp block, Operation *place,
             bool preserveUnitLoops) -> Outcome<> {
    if (auto loop = dyn_cast<ForOp>(place))
      return moveTo(rewriter, block, loop, preserveUnitLoops);
    if (place == block)
      return dissolve(rewriter, block);
    if (isa<FunctionOpInterface>(place))
      return accepted();
    return refuse(place) << "is no loop";
  };
}

Outcome<> Schedule::computeAt(const BlockHandle &block, const AnyHandle &place,
                              bool preserveUnitLoops) {
  return Call(*this, "compute_at")
      .withFlag("preserve_unit_loops", preserveUnitLoops)
      .run(withAnyPlace(tir::computeAt, tir::computeInline), block, place,
           preserveUnitLoops);
}

Outcome<> Schedule::reverseComputeAt(const BlockHandle &block,
                                     const AnyHandle &place,
                                     bool preserveUnitLoops) {
  return Call(*this, "reverse_compute_at")
      .withFlag("preserve_unit_loops", preserveUnitLoops)
      .run(withAnyPlace(tir::reverseComputeAt, tir::reverseComputeInline),
           block, place, preserveUnitLoops);
}

Outcome<> Schedule::fuseKernels(StringRef function) {
  Call call(*this, "fuse_kernels");
  return call.with("function", function)
      .run(tir::fuseKernels, state->getRoot(), function);
}

Outcome<> Schedule::computeInline(const BlockHandle &block) {
  return Call(*this, "compute_inline").run(tir::computeInline, block);
}

Outcome<> Schedule::reverseComputeInline(const BlockHandle &block) {
  return Call(*this, "reverse_compute_inline")
      .run(tir::reverseComputeInline, block);
}

Outcome<> Schedule::fuseReductionEpilogue(const BlockHandle &reduction,
                                          const BlockHandle &epilogue) {
  return Call(*this, "fuse_reduction_epilogue")
      .run(tir::fuseReductionEpilogue, reduction, epilogue);
}

Outcome<BlockHandle> Schedule::cacheRead(const BlockHandle &block,
                                         uint64_t index, Scope scope,
                                         const std::optional<LoopHandle> &at) {
  return Call(*this, "cache_read")
      .withIndex(index)
      .with("scope", scope)
      .run(tir::cacheRead, block, index, scope, at);
}

Outcome<BlockHandle> Schedule::cacheWrite(const BlockHandle &block,
                                          uint64_t index, Scope scope,
                                          const std::optional<LoopHandle> &at) {
  return Call(*this, "cache_write")
      .withIndex(index)
      .with("scope", scope)
      .run(tir::cacheWrite, block, index, scope, at);
}

Outcome<BlockHandle> Schedule::reindex(const BlockHandle &block, uint64_t index,
                                       bool isWrite) {
  return Call(*this, "reindex")
      .withIndex(index)
      .withFlag("is_write", isWrite)
      .run(tir::reindex, block, index, isWrite);
}

Outcome<> Schedule::setScope(const BlockHandle &block, uint64_t index,
                             Scope scope) {
  return Call(*this, "set_scope")
      .withIndex(index)
      .with("scope", scope)
      .run(tir::setScope, block, index, scope);
}

Outcome<> Schedule::storageAlign(const BlockHandle &block, uint64_t index,
                                 int64_t axis, int64_t factor, int64_t offset) {
  return Call(*this, "storage_align")
      .withIndex(index)
      .with("axis", axis)
      .with("factor", factor)
      .with("offset", offset)
      .run(tir::storageAlign, block, index, axis, factor, offset);
}

Outcome<BlockHandle> Schedule::decomposeReduction(const BlockHandle &block,
                                                  const LoopHandle &loop) {
  return Call(*this, "decompose_reduction")
      .run(tir::decomposeReduction, block, loop);
}

Outcome<BlockHandle> Schedule::rfactor(const LoopHandle &loop, int64_t axis) {
  return Call(*this, "rfactor")
      .with("factor_axis", axis)
      .run(tir::rfactor, loop, axis);
}

Outcome<> Schedule::transformLayout(const BlockHandle &block, uint64_t index,
                                    bool isWrite, AffineMap map,
                                    Attribute padding) {
  return Call(*this, "transform_layout")
      .withIndex(index)
      .withFlag("is_write", isWrite)
      .with("index_map", map)
      .with("pad_value", padding)
      .run(tir::transformLayout, block, index, isWrite, map, padding);
}

Outcome<> Schedule::transformBlockLayout(const BlockHandle &block,
                                         AffineMap map) {
  return Call(*this, "transform_block_layout")
      .with("index_map", map)
      .run(tir::transformBlockLayout, block, map);
}

Outcome<> Schedule::padEinsum(const BlockHandle &block,
                              ArrayRef<int64_t> multiples) {
  return Call(*this, "pad_einsum")
      .with("padding", multiples)
      .run(tir::padEinsum, block, multiples);
}

Outcome<BlockHandle> Schedule::decomposePadding(const BlockHandle &block,
                                                const LoopHandle &loop) {
  return Call(*this, "decompose_padding")
      .run(tir::decomposePadding, block, loop);
}

Outcome<BlockHandle> Schedule::blockize(ArrayRef<AnyHandle> targets) {
  return Call(*this, "blockize").run(tir::blockize, targets);
}

Outcome<> Schedule::tensorize(const AnyHandle &target, StringRef intrinsic) {
  return Call(*this, "tensorize")
      .with("tensor_intrin", intrinsic)
      .run(tir::tensorize, target, intrinsic);
}

Outcome<> Schedule::annotate(const AnyHandle &target, StringRef key,
                             Attribute value) {
  if (!value)
    return unannotate(target, key);
  return Call(*this, "annotate")
      .with("ann_key", key)
      .with("ann_val", value)
      .run(tir::annotate, target, key, value);
}

Outcome<> Schedule::annotateWithNumber(const AnyHandle &target, StringRef key,
                                       const Number &value) {
  Attribute constant = state->rewriter.getI64IntegerAttr(value.getValue());
  Call call(*this, "annotate");
  auto set = [&](RewriterBase &rewriter, Operation *op, int64_t) {
    return tir::annotate(rewriter, op, key, constant);
  };
  return call.with("ann_key", key)
      .with("ann_val", call.isDrawn(value) ? nullptr : constant)
      .run(set, target, value);
}

Outcome<> Schedule::unannotate(const AnyHandle &target, StringRef key) {
  return Call(*this, "unannotate")
      .with("ann_key", key)
      .run(tir::annotate, target, key, Attribute());
}

Outcome<Numbers>
Schedule::samplePerfectTile(const LoopHandle &loop, int64_t count,
                            int64_t maxInnermost,
                            std::optional<ArrayRef<int64_t>> decision) {
  Call call(*this, "sample_perfect_tile");
  auto draw = [&](RewriterBase &, ForOp op) {
    auto factors = tir::samplePerfectTile(state->random, op, count,
                                          maxInnermost, decision);
    if (!factors.isRefused())
      call.with("decision", ArrayRef(*factors));
    return factors;
  };
  return call.with("max_innermost_factor", maxInnermost).run(draw, loop);
}

Outcome<Number> Schedule::sampleCategorical(ArrayRef<int64_t> candidates,
                                            ArrayRef<double> weights,
                                            std::optional<int64_t> decision) {
  Call call(*this, "sample_categorical");
  auto draw = [&](RewriterBase &rewriter) -> Outcome<int64_t> {
    Location loc = rewriter.getUnknownLoc();
    if (candidates.size() != weights.size())
      return Refusal(loc) << "each candidate needs one probability";
    Outcome<int64_t> position =
        tir::sampleCategorical(state->random, loc, weights, decision);
    if (position.isRefused())
      return position;
    call.with("decision", *position);
    return candidates[*position];
  };
  return call.with("candidates", candidates)
      .with("probs", Attribute(state->rewriter.getDenseF64ArrayAttr(weights)))
      .run(draw);
}

Outcome<LoopHandle>
Schedule::sampleComputeLocation(const BlockHandle &block,
                                std::optional<int64_t> decision) {
  Call call(*this, "sample_compute_location");
  auto draw = [&](RewriterBase &, BlockOp op) {
    Outcome<ComputeLocation> place =
        tir::sampleComputeLocation(state->random, op, decision);
    if (!place.isRefused())
      call.with("decision", place->decision);
    return place;
  };
  return call.run(draw, block);
}
