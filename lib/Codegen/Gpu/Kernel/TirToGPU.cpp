//===- TirToGPU.cpp - Choosing what runs on the GPU -----------------------===//

#include "tir/Codegen/Passes.h"

#include "Accesses.h"
#include "Codegen/Common/TirToSCF.h"
#include "Codegen/Gpu/Marks.h"
#include "Codegen/Gpu/Memory/BufferUses.h"

#include "Codegen/Common/Blocks.h"
#include "Codegen/Common/Buffers.h"
#include "Codegen/Common/Checks/Overflow.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Remarks.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CONVERTTOGPUPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Whether `op` is a loop whose iterations run at the same time.
static bool isConcurrent(Operation *op) {
  auto loop = dyn_cast<ForOp>(op);
  return loop && (loop.getKind() == LoopKind::Parallel ||
                  getAxis(loop, "blockIdx") || getAxis(loop, "threadIdx"));
}

static bool isOnDevice(Operation *op) {
  while ((op = op->getParentOp()))
    if (isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) || isConcurrent(op))
      return true;
  return false;
}

/// Whether `buffer` can be on the stack of the host, for all that uses it.
static bool isOnlyForHost(Value buffer) {
  return llvm::all_of(buffer.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto view = dyn_cast<ViewLikeOpInterface>(user);
        view && view.getViewSource() == use.get())
      return user->getNumResults() == 1 && isOnlyForHost(view.getViewDest());
    return !isOnDevice(user) && (getBufferOperand(user) == &use ||
                                 isa<memref::DimOp, memref::ReshapeOp>(user));
  });
}

/// An op in `root` that only the host can run, or null.
static Operation *findHostOp(Operation *root) {
  for (const Access &access : collectAccesses(root)) {
    Value buffer = access.buffer ? getRootBuffer(access.buffer) : nullptr;
    Operation *maker =
        buffer ? buffer.getParentBlock()->getParentOp() : nullptr;
    if (!buffer ||
        (access.isWrite && root->isAncestor(maker) && !isAllocation(buffer) &&
         !buffer.getDefiningOp<memref::GetGlobalOp>()))
      return access.op;
  }
  return findInside(root, [](Operation *op) {
    auto stack = dyn_cast<memref::AllocaOp>(op);
    return isa<gpu::AsyncOpInterface, memref::AllocOp, memref::DeallocOp,
               memref::CopyOp>(op) ||
           (stack && !stack.getType().hasStaticShape()) ||
           llvm::any_of(op->getOperandTypes(),
                        llvm::IsaPred<UnrankedMemRefType>);
  });
}

/// Whether `op`, in which nothing is concurrent, is better run by one thread
/// of the GPU than by the host, which would copy each element. With
/// `managesMemory`, the program's own loops are meant for the host.
static bool suitsOneThread(Operation *op, bool managesMemory) {
  auto isOnHost = [](const Access &access) {
    Value root = getRootBuffer(access.buffer);
    return isConstantGlobal(root) ||
           (isAllocation(root) &&
            !isa<memref::AllocOp, gpu::AllocOp>(root.getDefiningOp()) &&
            cast<MemRefType>(root.getType()).hasStaticShape() &&
            cast<MemRefType>(root.getType()).getNumElements() <= 1024 &&
            isOnlyForHost(root));
  };
  auto isDynamic = [](Operation *inner) {
    auto alloc = dyn_cast<AllocBufferOp>(inner);
    return alloc && !alloc.getType().hasStaticShape();
  };
  auto isLoop = [&](Operation *inner) {
    return managesMemory ? isa<ForOp>(inner) : isa<LoopLikeOpInterface>(inner);
  };
  return op->getNumResults() == 0 && findInside(op, isLoop) &&
         !findHostOp(op) && !findInside(op, isDynamic) &&
         !llvm::all_of(collectAccesses(op), isOnHost);
}

/// Warns if `op`, which one thread is to run, may be much work.
static void warnOfOneThread(Operation *op) {
  constexpr uint64_t kMuch = 4096;
  auto isMuch = [&](const Access &access) {
    uint64_t count = 1;
    for (const Domain::Loop &loop : access.domain.loops)
      count = llvm::SaturatingMultiply<uint64_t>(
          count, loop.extent.asConstant().value_or(kMuch));
    return count >= kMuch;
  };
  // The other arm of a call of a kernel is for when its reductions are empty.
  auto branch = dyn_cast<IfOp>(op);
  branch = branch ? branch : dyn_cast<IfOp>(op->getParentOp());
  auto call =
      branch ? dyn_cast<func::CallOp>(branch.getThenBlock()->front()) : nullptr;
  if (!(call && call.resolveCallable()->hasAttr(kKernelAttr)) &&
      llvm::any_of(collectAccesses(op), isMuch))
    emitWarning(op->getLoc())
        << describe(op) << " runs on one thread of the GPU, since no "
        << "schedule has bound its loops";
}

/// Warns of each outermost `scf.forall` that launches kernels.
static void warnOfHostLoops(ModuleOp module) {
  auto launches = [](Operation *op) {
    return isa<func::CallOp, ForOp>(op) ? WalkResult::interrupt()
                                        : WalkResult::advance();
  };
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForallOp>(op) && op->walk(launches).wasInterrupted())
      emitWarning(op->getLoc())
          << "this scf.forall runs on the host, and each iteration launches "
             "its own kernels; leave the op untiled, or map the loop with "
             "transform.gpu.map_forall_to_blocks";
    return isa<scf::ForallOp, gpu::LaunchOp, gpu::GPUModuleOp>(op)
               ? WalkResult::skip()
               : WalkResult::advance();
  });
}

/// Collects the outermost ops, of `op` and those in it, that are to be kernels.
static void findKernels(Operation &op, bool managesMemory,
                        SmallVectorImpl<Operation *> &roots) {
  if (op.getNumRegions() == 0 || isa<gpu::LaunchOp>(op))
    return;
  auto loop = dyn_cast<ForOp>(op);
  bool hasBound =
      findInside(&op, [](Operation *inner) {
        return isConcurrent(inner) && cast<ForOp>(inner).getThread();
      }) != nullptr;
  if (loop && loop.getKind() == LoopKind::Parallel) {
    bool isKernel = !hasBound && !findHostOp(loop);
    loop.setKind(isKernel ? LoopKind::Bound : LoopKind::Serial);
    if (isKernel)
      loop.setThread("blockIdx.x");
    hasBound |= isKernel;
  }
  bool isBound = loop && loop.getThread() && hasBound;
  Operation *obstacle = isBound ? findHostOp(loop) : nullptr;
  // No user has asked for what the rules did.
  if (obstacle && loop->getParentOfType<func::FuncOp>()->hasAttr(kKernelAttr)) {
    Reporter(op.getContext(), kGpuRemarks)
        .missed("OnHost", loop,
                refuse(loop) << "runs on the host: " << obstacle
                             << " inside it cannot run on the GPU");
    unbind(loop);
  } else if (obstacle) {
    unbind(loop, describe(obstacle) + " inside it needs the host");
  }
  if (isBound && !obstacle) {
    roots.push_back(loop);
  } else if (!isa<func::FuncOp>(op) && !findInside(&op, isConcurrent) &&
             suitsOneThread(&op, managesMemory)) {
    warnOfOneThread(&op);
    roots.push_back(&op);
  } else {
    for (Region &region : op.getRegions())
      for (Operation &inner : region.getOps())
        findKernels(inner, managesMemory, roots);
  }
}

/// Replaces `copy`, if it is a `memref.copy` or a `gpu.memset`, by loops with a
/// thread for each element.
static void expandCopy(Operation *copy) {
  constexpr int64_t kThreads = 256;
  auto fill = dyn_cast<gpu::MemsetOp>(copy);
  bool isPlainFill =
      fill && copy->getNumOperands() == 2 && !fill.getAsyncToken();
  if ((!isa<memref::CopyOp>(copy) && !isPlainFill) ||
      llvm::any_of(copy->getOperandTypes(),
                   llvm::IsaPred<UnrankedMemRefType>) ||
      copy->getParentOfType<gpu::LaunchOp>())
    return;
  SmallVector<IndexExpr> shape = getShape(copy->getOperand(0));
  IndexExpr count = 1;
  for (IndexExpr &size : shape) {
    size = toStorable(size, copy);
    count = count * size;
  }
  ImplicitLocOpBuilder b(copy->getLoc(), copy);
  auto open = [&](const IndexExpr &extent, StringRef thread) {
    auto loop = ForOp::create(b, "copy", extent);
    if (!isOnDevice(copy)) {
      loop.setKind(LoopKind::Bound);
      loop.setThread(thread);
    }
    b.setInsertionPointToStart(loop.getBody());
    return IndexExpr(loop.getInductionVar());
  };
  IndexExpr position = open(count.ceilDiv(kThreads), "blockIdx.x") * kThreads;
  position = position + open(kThreads, "threadIdx.x");
  b.setInsertionPointToStart(
      IfOp::create(b, Condition::less(position, count)).getThenBlock());
  SmallVector<Value> indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    indices[dim] = IndexOp::create(b, position.mod(shape[dim]));
    position = position.floorDiv(shape[dim]);
  }
  Value element = fill
                      ? fill.getValue()
                      : memref::LoadOp::create(b, copy->getOperand(0), indices);
  memref::StoreOp::create(b, element, copy->getOperand(fill ? 0 : 1), indices);
  copy->erase();
}

/// A buffer that the GPU may use cannot be on the stack.
static void leaveStack(memref::AllocaOp stack) {
  if (!isOnDevice(stack) && !isOnlyForHost(stack))
    moveToHeap(stack);
}

static void markResidentBlocks(const Kernel &kernel) {
  constexpr uint64_t kMost = 32;
  for (ForOp loop : collectOps<ForOp>(kernel.getBody())) {
    Attribute wish = getAnnotation(loop, kResidentKey);
    auto number = dyn_cast_if_present<IntegerAttr>(wish);
    uint64_t count = number ? number.getValue().getLimitedValue(kMost + 1) : 0;
    if (count >= 1 && count <= kMost)
      kernel.getOutermost()->setAttr(
          kResidentMark,
          Builder(loop).getI32IntegerAttr(static_cast<int32_t>(count)));
    else if (wish)
      emitWarning(loop.getLoc())
          << kResidentKey << " is ignored: it must be from 1 to " << kMost;
  }
}

/// Answers the `refusal` of a kernel by making some of its loops serial: those
/// over threads, or else `root`, which the host then runs. Returns false.
static FailureOr<bool> runInOrder(Operation *root, bool areThreads,
                                  const Refusal &refusal) {
  SmallVector<ForOp> loops;
  root->walk<WalkOrder::PreOrder>([&](ForOp loop) {
    if (areThreads ? getAxis(loop, "threadIdx").has_value()
                   : loop == root && loop.getThread())
      loops.push_back(loop);
  });
  if (loops.empty())
    return refusal.emit();
  for (ForOp loop : loops)
    unbind(loop, refusal.getMessage().text);
  return false;
}

/// Puts a launch before `root`, and returns true. Or else makes some of its
/// loops serial, and leaves ops before it that are of no use.
static FailureOr<bool> lowerKernel(Operation *root, const Gpu &gpu) {
  Kernel kernel = Kernel::around(OpBuilder(root).clone(*root));
  // The kernel then takes plain views, and their sizes as numbers.
  for (Operation *op : collectOps<Operation *>(kernel.getBody()))
    if (isa_and_nonnull<memref::MemRefDialect>(op->getDialect()))
      for (Value result : op->getResults())
        kernel.hoist(result);
  markResidentBlocks(kernel);
  if (failed(mapBlocks(kernel)))
    return failure();
  sinkVirtualThreads(kernel);
  distributeWarpTiles(kernel);
  FailureOr<ThreadMapping> mapping = mapThreads(kernel);
  if (failed(mapping))
    return failure();
  chooseScopes(kernel, *mapping, gpu);
  pipelineLoops(kernel);
  if (Outcome<> placed = placeBuffers(kernel); placed.isRefused())
    return runInOrder(root, /*areThreads=*/false, placed.getRefusal());
  insertBarriers(kernel);
  if (Outcome<> met = convergeAtBarriers(kernel); met.isRefused())
    return runInOrder(root, /*areThreads=*/true, met.getRefusal());
  for (const ThreadReduction &reduction : mapping->reductions)
    emitJoin(kernel, reduction);
  emitWarpTiles(kernel);
  lowerIntrinsics(kernel.threads[0]);
  for (ForOp loop : collectOps<ForOp>(kernel.getBody()))
    if (loop.getThread() || loop.getKind() == LoopKind::Parallel)
      unbind(loop);
  straighten(kernel);
  flattenAccesses(kernel);
  spillLocalArrays(kernel);
  if (failed(emitLaunches(kernel, gpu)))
    return failure();
  return true;
}

/// Replaces each kernel in `op` by its launch.
static LogicalResult lowerKernelsIn(Operation &op, const Gpu &gpu,
                                    bool managesMemory) {
  SmallVector<Operation *> roots;
  findKernels(op, managesMemory, roots);
  for (Operation *root : roots) {
    Operation *before = root->getPrevNode();
    FailureOr<bool> isLowered = lowerKernel(root, gpu);
    if (failed(isLowered))
      return failure();
    if (*isLowered) {
      root->erase();
      continue;
    }
    while (root->getPrevNode() != before) {
      root->getPrevNode()->dropAllDefinedValueUses();
      root->getPrevNode()->erase();
    }
    if (failed(lowerKernelsIn(*root, gpu, managesMemory)))
      return failure();
  }
  return success();
}

/// Whether `function` is ours to lower: it took a tensor, holds a tir op or
/// calls a kernel.
static bool isTirFunction(func::FuncOp function) {
  return llvm::any_of(function.getArguments(),
                      [](Value argument) {
                        return getArgumentAttr(argument, kReadOnlyAttr);
                      }) ||
         findInside(function, [](Operation *op) {
           auto call = dyn_cast<func::CallOp>(op);
           return isa_and_nonnull<TirDialect>(op->getDialect()) ||
                  (call && call.resolveCallable()->hasAttr(kKernelAttr));
         });
}

namespace {
struct ConvertToGPU : tir::impl::ConvertToGPUPassBase<ConvertToGPU> {
  using Base::Base;

  /// `root` is the module, or an op directly in it.
  LogicalResult lower(Operation *root, const Gpu &gpu, bool managesMemory) {
    root->walk(expandCopy);
    lowerBlocks(root, /*keepBindings=*/true);
    compactTemporaries(root);
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (root->isAncestor(function) &&
          failed(lowerKernelsIn(*function, gpu, managesMemory)))
        return failure();
    if (!forUpstream)
      reportChecks(getOperation());
    root->walk([](ForOp loop) { unbind(loop); });
    boundIndices(root);
    root->walk(leaveStack);
    allocateBuffers(root, [](AllocBufferOp alloc) {
      return isOnDevice(alloc) || isOnlyForHost(alloc);
    });
    lowerToSCF(root);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Gpu> gpu = Gpu::of(module);
    if (failed(gpu))
      return signalPassFailure();
    warnOfHostLoops(module);
    bool managesMemory = managesGpuMemory(module);
    if (!forUpstream)
      return failed(lower(module, *gpu, managesMemory)) ? signalPassFailure()
                                                        : void();
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal() || !isTirFunction(function))
        continue;
      function->setAttr(kOnGpuMark, UnitAttr::get(&getContext()));
      if (failed(lower(function, *gpu, managesMemory)))
        return signalPassFailure();
    }
    // The program's own kernels may have got checks.
    for (auto device : module.getOps<gpu::GPUModuleOp>())
      if (failed(lower(device, *gpu, managesMemory)))
        return signalPassFailure();
  }
};
} // namespace
