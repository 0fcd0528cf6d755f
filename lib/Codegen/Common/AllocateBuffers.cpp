//===- AllocateBuffers.cpp - Temporaries on the stack or the heap ---------===//

#include "tir/Codegen/Passes.h"

#include "Blocks.h"
#include "Buffers.h"
#include "Dialect/Tir/Utils/IndexCode.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {
#define GEN_PASS_DEF_ALLOCATEBUFFERSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// A cache line, and the widest vector.
static constexpr int64_t kAlignment = 64;

/// Fails the call if the size of `alloc` is bad, or if memory runs out.
static void addChecks(memref::AllocOp alloc, StringRef name) {
  OpBuilder builder(alloc);
  Location loc = alloc.getLoc();

  // Well below 2^63, so that adding padding to it cannot overflow.
  constexpr int64_t kMaxBytes = int64_t(1) << 60;
  Type element = alloc.getType().getElementType();
  Value bytes = toValue(getStorageBytes(element).value_or(1), alloc);
  Value isValid = arith::ConstantIntOp::create(builder, loc, 1, 1);
  SmallVector<Value> sizes;
  for (const IndexExpr &size : getShape(alloc)) {
    sizes.push_back(toValue(size, alloc));
    Value room = builder.createOrFold<arith::DivUIOp>(
        loc, toValue(kMaxBytes, alloc),
        builder.createOrFold<arith::MaxUIOp>(loc, bytes, toValue(1, alloc)));
    // Unsigned, so that a negative size is too large.
    Value fits = builder.createOrFold<arith::CmpIOp>(
        loc, arith::CmpIPredicate::ule, sizes.back(), room);
    isValid = builder.createOrFold<arith::AndIOp>(loc, isValid, fits);
    bytes = builder.createOrFold<arith::MulIOp>(loc, bytes, sizes.back());
  }
  std::string prefix =
      "cannot allocate " + CheckOp::escape(name) + " of shape [" +
      llvm::join(SmallVector<StringRef>(sizes.size(), "{}"), ", ") + "]: ";
  if (!matchPattern(isValid, m_One()))
    CheckOp::create(builder, loc, isValid,
                    prefix + "a size is negative or too large", sizes);

  builder.setInsertionPointAfter(alloc);
  Value address =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, loc, alloc);
  sizes.push_back(bytes);
  Value isMade = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne,
                                       address, toValue(0, alloc));
  CheckOp::create(builder, loc, isMade,
                  prefix + "there is no memory for {} bytes", sizes);
}

bool tir::hasThreads(Operation *op) {
  auto isParallel = [](Operation *candidate) {
    auto loop = dyn_cast<ForOp>(candidate);
    return loop && loop.getKind() == LoopKind::Parallel;
  };
  if (!isParallel(op))
    return false;
  while ((op = op->getParentOp()))
    if (isParallel(op))
      return false;
  return true;
}

/// The outermost op, `alloc` itself or one around it, before which the buffer
/// can be made instead. A stack buffer also leaves branches.
static Operation *findOutermostPlace(AllocBufferOp alloc, bool leaveBranches) {
  Operation *place = alloc;
  while (true) {
    Operation *parent = place->getParentOp();
    bool canLeave = isa<ForOp, scf::ForOp>(parent)
                        ? !hasThreads(parent)
                        : leaveBranches && isa<IfOp, scf::IfOp>(parent);
    if (!canLeave || llvm::any_of(alloc.getDynamicSizes(), [&](Value size) {
          return !isAvailableAt(size, parent);
        }))
      return place;
    place = parent;
  }
}

/// Whether a stack buffer in `block` is made once per call or thread.
static bool holdsStackBuffers(Block *block) {
  return block->isEntryBlock() &&
         isa<FunctionOpInterface, ForOp, gpu::LaunchOp>(block->getParentOp());
}

bool tir::isKernelCall(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  Operation *callee = call ? call.resolveCallable() : nullptr;
  return callee && callee->hasAttr(kKernelAttr) && call.getNumResults() == 0;
}

/// Collects the users of `buffer` and of its views. Returns false if one of
/// them may keep it.
static bool collectUsers(Value buffer, SmallVectorImpl<Operation *> &users) {
  return llvm::all_of(buffer.getUses(), [&](OpOperand &use) {
    Operation *user = users.emplace_back(use.getOwner());
    if (auto view = dyn_cast<ViewLikeOpInterface>(user);
        view && user->getNumResults() == 1)
      return collectUsers(view.getViewDest(), users);
    return getBufferOperand(user) == &use || isKernelCall(user) ||
           user->getParentOfType<gpu::LaunchOp>() ||
           isa<memref::DimOp, vector::LoadOp, vector::StoreOp,
               vector::MaskedLoadOp, vector::MaskedStoreOp>(user);
  });
}

/// The ops, from `place` on, before which `buffer` must be made and can be
/// freed. In a short life, it gets the memory of others that have ended theirs.
static std::pair<Operation *, Operation *> findLife(Value buffer,
                                                    Operation *place) {
  Block *block = place->getBlock();
  SmallVector<Operation *> users;
  if (!collectUsers(buffer, users) || users.empty())
    return {place, block->getTerminator()};
  for (Operation *&user : users)
    user = block->findAncestorOpInBlock(*user);
  auto [first, last] = std::minmax_element(
      users.begin(), users.end(), std::mem_fn(&Operation::isBeforeInBlock));
  return {*first, (*last)->getNextNode()};
}

void tir::allocateTemporaries(Operation *root, StackTest mayUseStack) {
  SmallVector<AllocBufferOp> allocs;
  root->walk([&](AllocBufferOp alloc) { allocs.push_back(alloc); });
  auto getBytes = [](AllocBufferOp alloc) {
    MemRefType type = alloc.getType();
    return type.hasStaticShape()
               ? type.getNumElements() *
                     getStorageBytes(type.getElementType()).value_or(1)
               : std::numeric_limits<int64_t>::max();
  };
  // The smallest first: those are the ones that can live in registers.
  llvm::stable_sort(allocs, [&](AllocBufferOp lhs, AllocBufferOp rhs) {
    return getBytes(lhs) < getBytes(rhs);
  });

  DenseMap<Operation *, int64_t> frameBytes;
  for (AllocBufferOp alloc : allocs) {
    int64_t bytes = getBytes(alloc);
    int64_t &frame = frameBytes[alloc->getParentOfType<FunctionOpInterface>()];
    Operation *place = findOutermostPlace(alloc, /*leaveBranches=*/true);
    IRRewriter rewriter(place);
    IntegerAttr alignment = rewriter.getI64IntegerAttr(kAlignment);
    if (bytes <= kMaxStackBuffer && frame + bytes <= kMaxStackFrame &&
        holdsStackBuffers(place->getBlock()) &&
        (!mayUseStack || mayUseStack(alloc))) {
      frame += bytes;
      rewriter.setInsertionPointToStart(place->getBlock());
      rewriter.replaceOpWithNewOp<memref::AllocaOp>(alloc, alloc.getType(),
                                                    alignment);
      continue;
    }

    place = findOutermostPlace(alloc, /*leaveBranches=*/false);
    rewriter.setInsertionPoint(findLife(alloc, place).first);
    auto heap =
        memref::AllocOp::create(rewriter, alloc.getLoc(), alloc.getType(),
                                alloc.getDynamicSizes(), alignment);
    addChecks(heap, "buffer " + getBufferName(alloc));
    rewriter.setInsertionPoint(findLife(alloc, place).second);
    memref::DeallocOp::create(rewriter, alloc.getLoc(), heap);
    rewriter.replaceOp(alloc, heap);
  }
}

/// Upstream would pass `free` a pointer of the wrong type.
static void freeInDefaultSpace(memref::DeallocOp op) {
  auto type = dyn_cast<MemRefType>(op.getMemref().getType());
  if (!type || !type.getMemorySpace())
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  MemRefType plain = MemRefType::Builder(type).setMemorySpace({});
  op.getMemrefMutable().set(
      memref::MemorySpaceCastOp::create(builder, plain, op.getMemref()));
}

void tir::allocateBuffers(Operation *root, StackTest mayUseStack) {
  limitStackBuffers(root);
  root->walk([](memref::AllocOp alloc) { addChecks(alloc, "a buffer"); });
  allocateTemporaries(root, mayUseStack);
  root->walk(freeInDefaultSpace);
  releaseDescriptors(root);
}

namespace {
struct AllocateBuffers : tir::impl::AllocateBuffersPassBase<AllocateBuffers> {
  void runOnOperation() override {
    lowerBlocks(getOperation());
    allocateBuffers(getOperation());
  }
};
} // namespace
