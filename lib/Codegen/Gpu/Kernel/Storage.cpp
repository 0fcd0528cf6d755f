//===- Storage.cpp - Where the temporaries of a kernel live ---------------===//

#include "Kernel.h"

#include "Codegen/Common/Buffers.h"
#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "Dialect/Tir/Utils/Remarks.h"

using namespace mlir;
using namespace mlir::tir;

/// Takes the bytes of `alloc` from `room`, if they are constant and fit.
static bool take(AllocBufferOp alloc, int64_t &room) {
  MemRefType type = alloc.getType();
  if (!type.hasStaticShape() ||
      type.getNumElements() > room / *getStorageBytes(type.getElementType()))
    return false;
  room -= type.getNumElements() * *getStorageBytes(type.getElementType());
  return true;
}

static bool passesBetweenThreads(const Kernel &kernel, AllocBufferOp alloc) {
  Aliasing aliasing;
  ThreadPair pair = kernel.getThreadsAt(alloc);
  Accesses accesses = collectAccessesTo(alloc);
  for (auto [position, first] : llvm::enumerate(accesses))
    for (const Access &second : llvm::drop_begin(accesses, position))
      if (mayConflictAcrossThreads(aliasing, first, second, pair))
        return true;
  return false;
}

/// Gives each iteration of `loops` its own part of `alloc`.
static void expand(AllocBufferOp alloc, ArrayRef<ForOp> loops) {
  for (ForOp loop : loops) {
    IndexExpr extent = loop.getExtent();
    if (!isNonNegative(extent)) {
      ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
      extent = IndexExpr(
          arith::MaxSIOp::create(b, toValue(extent, alloc), toValue(0, alloc)));
    }
    if (extent != 1)
      addDimension(alloc, extent, IndexExpr(loop.getInductionVar()));
  }
}

/// Forgets that a temporary asks for shared memory, if there is too little only
/// since it has been expanded.
static void dropExpandedRequests(const ThreadMapping &mapping, int64_t room) {
  for (bool isExpanded : {false, true})
    for (AllocBufferOp alloc : mapping.common)
      if (alloc.getScope() == Scope::Shared &&
          alloc.getType().hasStaticShape() &&
          llvm::is_contained(mapping.expanded, alloc) == isExpanded &&
          !take(alloc, room) && isExpanded)
        alloc.setScope(Scope::Global);
}

void tir::chooseScopes(const Kernel &kernel, const ThreadMapping &mapping,
                       const Gpu &gpu) {
  // Joins and ragged loops may yet take a word for each thread.
  dropExpandedRequests(mapping, gpu.sharedBytes - Gpu::kMaxThreads * 8);
  ArrayRef<AllocBufferOp> common = mapping.common;
  int64_t sharedRoom = Gpu::kStaticSharedBytes;
  SmallVector<AllocBufferOp> allocs =
      collectOps<AllocBufferOp>(kernel.getBody());
  auto isAsked = [&](AllocBufferOp alloc) {
    return alloc.getScope() == Scope::Shared &&
           llvm::is_contained(common, alloc);
  };
  for (AllocBufferOp alloc : llvm::make_filter_range(allocs, isAsked))
    if (!take(alloc, sharedRoom) && alloc.getType().hasStaticShape())
      sharedRoom = 0;
  llvm::erase_if(allocs, isAsked);

  for (AllocBufferOp alloc : allocs) {
    bool isCommon = llvm::is_contained(common, alloc);
    if (isCommon && !alloc->use_empty() &&
        !passesBetweenThreads(kernel, alloc)) {
      compactTemporaries(alloc);
      isCommon = false;
    }
    // Only after unrolling is it known which of these stay in registers.
    int64_t localRoom = kMaxThreadBytes;
    if (take(alloc, isCommon ? sharedRoom : localRoom) ||
        !isPlainTemporary(alloc)) {
      alloc.setScope(isCommon ? Scope::Shared : Scope::Local);
      continue;
    }
    Reporter(alloc.getContext(), kGpuRemarks)
        .missed("GlobalMemory", alloc,
                Refusal(alloc.getLoc())
                    << "buffer " << getBufferName(alloc)
                    << " is in global memory: it is not known to fit in "
                    << (isCommon ? "shared memory" : "the memory of a thread"));
    alloc.setScope(Scope::Global);
    if (!isCommon)
      expand(alloc, kernel.threads);
    expand(alloc, kernel.grid);
  }
}

/// Gives `alloc` sizes that the host knows. A larger buffer does as well.
static bool hoistSizes(const Kernel &kernel, AllocBufferOp alloc) {
  for (OpOperand &size : alloc.getDynamicSizesMutable()) {
    if (kernel.hoist(size.get()))
      continue;
    IndexExpr wanted = resolve(IndexExpr(size.get()));
    IndexExpr most = getExtreme(wanted, /*greatest=*/true, [&](Value value) {
      return !kernel.hoist(value);
    });
    if (!isLinear(wanted) || !most.isValid() || !isPlainTemporary(alloc))
      return false;
    foldSizes(alloc);
    Operation *point = kernel.getOutermost();
    ImplicitLocOpBuilder b(alloc.getLoc(), point);
    size.set(
        arith::MaxSIOp::create(b, toValue(most, point), toValue(0, point)));
  }
  return true;
}

Outcome<> tir::placeBuffers(const Kernel &kernel) {
  for (AllocBufferOp alloc :
       collectOpsBackward<AllocBufferOp>(kernel.getBody())) {
    Scope scope = alloc.getScope();
    if (scope == Scope::Local ? !alloc.getType().hasStaticShape()
                              : !hoistSizes(kernel, alloc))
      return Refusal(alloc.getLoc())
             << "buffer " << getBufferName(alloc)
             << " is inside a GPU kernel, so its size must be known before "
                "that starts, and be constant if it has a view";
    alloc->moveBefore(scope == Scope::Local ? &kernel.getBody()->front()
                      : scope == Scope::Shared
                          ? &kernel.getBlockScope()->front()
                          : kernel.getOutermost());
  }
  return accepted();
}
