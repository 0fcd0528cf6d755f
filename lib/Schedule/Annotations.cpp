//===- Annotations.cpp - annotate, set_scope and storage_align ------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

using namespace mlir;
using namespace mlir::tir;

Outcome<> tir::annotate(RewriterBase &rewriter, Operation *op, StringRef key,
                        Attribute value) {
  if (key.empty())
    return refuse(op) << "cannot have an annotation with no name";
  if (!value && !getAnnotation(op, key))
    return refuse(op) << "has no annotation \"" << key << '"';
  if (!isa<ForOp, BlockOp, FunctionOpInterface>(op))
    return refuse(op) << "is no loop, block or function";
  if (auto source = dyn_cast_if_present<StringAttr>(value);
      source && key == Intrinsic::kKey && isa<ForOp>(op))
    if (Outcome<std::string> run = testIntrinsic(op, source); run.isRefused())
      return run.getRefusal();
  NamedAttrList all(op->getAttrOfType<DictionaryAttr>(kAnnotationsAttr));
  value ? all.set(key, value) : all.erase(key);
  rewriter.modifyOpInPlace(op, [&] {
    if (all.empty())
      op->removeAttr(kAnnotationsAttr);
    else
      op->setAttr(kAnnotationsAttr, all.getDictionary(op->getContext()));
  });
  return accepted();
}

static Outcome<AllocBufferOp> selectTemporary(BlockOp block, uint64_t index) {
  Outcome<Value> buffer = selectBuffer(block, index, /*isWrite=*/true);
  if (buffer.isRefused())
    return buffer.getRefusal();
  if (auto alloc = buffer->getDefiningOp<AllocBufferOp>())
    return alloc;
  return refuse(block) << "writes " << getBufferName(*buffer)
                       << ", which is no temporary; use cache_write first";
}

Outcome<> tir::setScope(RewriterBase &rewriter, BlockOp block, uint64_t index,
                        Scope scope) {
  Outcome<AllocBufferOp> alloc = selectTemporary(block, index);
  // Any other buffer is global already.
  if (alloc.isRefused())
    return scope == Scope::Global &&
                   index < getBuffers(block, /*isWrite=*/true).size()
               ? accepted()
               : alloc.getRefusal();
  if (alloc->getScope() != scope)
    rewriter.modifyOpInPlace(*alloc, [&] {
      alloc->setBufferName(
          (alloc->getBufferName() + "_" + stringifyScope(scope)).str());
      alloc->setScope(scope);
    });
  return accepted();
}

Outcome<> tir::storageAlign(RewriterBase &rewriter, BlockOp block,
                            uint64_t index, int64_t axis, int64_t factor,
                            int64_t offset) {
  constexpr int64_t kMaxFactor = 1 << 16;
  Outcome<AllocBufferOp> alloc = selectTemporary(block, index);
  if (alloc.isRefused())
    return alloc.getRefusal();
  int64_t rank = alloc->getType().getRank();
  if (axis < -rank || axis >= rank)
    return refuse(block) << "writes a buffer of rank " << rank
                         << ", which has no axis " << axis;
  if (factor < 1 || factor > kMaxFactor || offset < 0)
    return refuse(block) << "needs a factor from 1 to " << kMaxFactor
                         << ", and an offset that is not negative";
  ArrayAttr request =
      rewriter.getI64ArrayAttr({static_cast<int64_t>(index),
                                (axis + rank) % rank, factor, offset % factor});
  SmallVector<Attribute> all;
  if (auto earlier =
          dyn_cast_if_present<ArrayAttr>(getAnnotation(block, kAlignKey)))
    for (Attribute entry : earlier)
      if (auto other = dyn_cast<ArrayAttr>(entry);
          !other ||
          other.getValue().take_front(2) != request.getValue().take_front(2))
        all.push_back(entry);
  all.push_back(request);
  return annotate(rewriter, block, kAlignKey, rewriter.getArrayAttr(all));
}
