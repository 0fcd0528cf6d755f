//===- InsertGpuMemory.cpp - Our buffers in upstream's terms --------------===//

#include "tir/Codegen/Passes.h"

#include "BufferUses.h"
#include "Codegen/Common/Buffers.h"
#include "Codegen/Gpu/Marks.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tir {
#define GEN_PASS_DEF_INSERTGPUMEMORYPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Builds an op between two waits. Upstream lowers only that form.
template <typename OpTy, typename... Operands>
static OpTy createAwaited(ImplicitLocOpBuilder &b, TypeRange results,
                          Operands... operands) {
  SmallVector<Type> types(results);
  types.push_back(b.getType<gpu::AsyncTokenType>());
  Value start =
      gpu::WaitOp::create(b, types.back(), ValueRange()).getAsyncToken();
  auto op = OpTy::create(b, TypeRange(types), ValueRange(start), operands...);
  gpu::WaitOp::create(b, Type(), op.getAsyncToken());
  return op;
}

static Value createGpuAlloc(ImplicitLocOpBuilder &b, Type type,
                            ValueRange sizes, bool isShared) {
  return (isShared ? gpu::AllocOp::create(b, type, Type(), ValueRange(), sizes,
                                          ValueRange(), /*hostShared=*/true)
                   : createAwaited<gpu::AllocOp>(b, type, sizes, ValueRange(),
                                                 /*hostShared=*/false))
      .getMemref();
}

/// Upstream's runtime reports an empty grid as a fault.
static void skipEmptyGrid(gpu::LaunchOp launch) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Value hasBlocks;
  for (Value size :
       {launch.getGridSizeX(), launch.getGridSizeY(), launch.getGridSizeZ()}) {
    if (getConstantIntValue(size).value_or(0) > 0)
      continue;
    Value test = arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, size,
                                       arith::ConstantIndexOp::create(b, 0));
    hasBlocks = hasBlocks ? arith::AndIOp::create(b, hasBlocks, test) : test;
  }
  if (hasBlocks && !launch.getAsyncToken())
    launch->moveBefore(scf::IfOp::create(b, hasBlocks).thenYield());
}

/// Has one thread of the GPU do the load or the store `op`. Upstream's
/// `gpu.memcpy` cannot start in the middle of a buffer.
static void moveToKernel(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value element = op->getNumResults() == 0
                      ? Value()
                      : memref::AllocOp::create(
                            b, MemRefType::get({}, op->getResult(0).getType()));
  Value one = arith::ConstantIndexOp::create(b, 1);
  auto launch = gpu::LaunchOp::create(b, one, one, one, one, one, one);
  if (element) {
    op->replaceAllUsesWith(memref::LoadOp::create(b, element, ValueRange()));
    memref::DeallocOp::create(b, element);
  }
  b.setInsertionPointToEnd(&launch.getBody().front());
  op->moveBefore(gpu::TerminatorOp::create(b));
  b.setInsertionPointAfter(op);
  if (element)
    memref::StoreOp::create(b, op->getResult(0), element, ValueRange());
}

/// Upstream's runtime gives null for no bytes, which is no lack of memory.
static void allowEmpty(memref::AllocOp alloc) {
  for (Operation *address : alloc->getUsers())
    for (Operation *test : address->getUsers())
      for (Operation *check : llvm::to_vector(test->getUsers())) {
        if (!isa<memref::ExtractAlignedPointerAsIndexOp>(address) ||
            !isa<arith::CmpIOp>(test) || !isa<CheckOp>(check) ||
            address != alloc->getNextNode())
          continue;
        ImplicitLocOpBuilder b(check->getLoc(), check);
        Value bytes = check->getOperands().back();
        Value isEmpty = b.createOrFold<arith::CmpIOp>(
            arith::CmpIPredicate::eq, bytes,
            arith::ConstantOp::create(b, b.getZeroAttr(bytes.getType())));
        check->setOperand(
            0, b.createOrFold<arith::OrIOp>(test->getResult(0), isEmpty));
      }
}

namespace {
class Placement {
public:
  explicit Placement(ModuleOp module) : module(module), uses(module) {
    for (auto function : module.getOps<func::FuncOp>())
      if (function->hasAttr(kOnGpuMark))
        functions.push_back(function);
  }

  LogicalResult run() {
    findUses();
    bool managesMemory = managesGpuMemory(module);
    for (func::FuncOp function : functions)
      for (Operation *op : collectHostOps(function))
        if (failed(keepOffHost(op, managesMemory)))
          return failure();
    findUses();
    for (Value origin : llvm::to_vector(onGpu))
      if (auto stack = origin.getDefiningOp<memref::AllocaOp>())
        moveToHeap(stack);
    findUses();
    for (memref::DeallocOp free : findFrees()) {
      ImplicitLocOpBuilder b(free.getLoc(), free);
      createAwaited<gpu::DeallocOp>(b, {}, free.getMemref());
      free.erase();
    }
    return success(llvm::all_of(
        onGpu, [&](Value origin) { return succeeded(place(origin)); }));
  }

private:
  static bool isLoadOfGlobal(OpOperand &use) {
    return isa<memref::LoadOp>(use.getOwner()) &&
           use.get().getDefiningOp<memref::GetGlobalOp>() &&
           !use.getOwner()->getParentOfType<gpu::LaunchOp>();
  }

  void findUses() {
    onGpu.clear();
    onHost.clear();
    returned.clear();
    for (func::FuncOp function : functions) {
      for (Operation *op : collectHostOps(function)) {
        bool isResult =
            isa<func::ReturnOp>(op) && uses.isCalledFromOutside(function);
        for (Value buffer :
             isLaunch(op) || isResult ? getUsedBuffers(op) : SetVector<Value>())
          onGpu.insert_range(uses.findOrigins(buffer));
      }
    }
    for (Operation *op : collectHostOps(module)) {
      for (OpOperand &use : op->getOpOperands()) {
        if (!isa<BaseMemRefType>(use.get().getType()))
          continue;
        if (isa<gpu::HostRegisterOp>(op))
          onGpu.set_subtract(uses.findOrigins(use.get()));
        else if (isa<func::ReturnOp>(op))
          returned.insert_range(uses.findOrigins(use.get()));
        else if (uses.mayNeedHost(use) && !isLoadOfGlobal(use))
          onHost.insert_range(uses.findOrigins(use.get()));
      }
    }
  }

  LogicalResult keepOffHost(Operation *op, bool managesMemory) {
    // A program that copies for itself also knows where its arguments are.
    auto isOnlyOnGpu = [&](Value origin) {
      if (auto alloc = origin.getDefiningOp<gpu::AllocOp>())
        return !alloc.getHostShared();
      return isa<BlockArgument>(origin) &&
             (!managesMemory || onGpu.contains(origin) ||
              getArgumentAttr(origin, kReadOnlyAttr));
    };
    if (auto launch = dyn_cast<gpu::LaunchOp>(op))
      skipEmptyGrid(launch);
    // What outside code does with a buffer is for its author to know.
    if (isa<CallOpInterface>(op) ||
        llvm::none_of(op->getOpOperands(), [&](OpOperand &use) {
          return uses.isHostAccess(use) &&
                 llvm::any_of(uses.findOrigins(use.get()), isOnlyOnGpu);
        }))
      return success();
    if (!isa<memref::LoadOp, memref::StoreOp>(op))
      return (refuse(op) << "runs on the host, and cannot use a buffer that "
                            "is on the GPU")
          .emit();
    moveToKernel(op);
    return success();
  }

  /// The ops that free what is on the GPU. All else that they may free goes
  /// there too.
  SetVector<memref::DeallocOp> findFrees() {
    SetVector<memref::DeallocOp> frees;
    auto isMoved = [&](Value origin) {
      return origin.getDefiningOp<memref::AllocOp>() && onGpu.contains(origin);
    };
    for (bool hasGrown = true; std::exchange(hasGrown, false);) {
      module.walk([&](memref::DeallocOp free) {
        SmallVector<Value> origins = uses.findOrigins(free.getMemref());
        if (llvm::none_of(origins, isMoved) || !frees.insert(free))
          return;
        for (Value origin : origins)
          hasGrown |=
              origin.getDefiningOp<memref::AllocOp>() && onGpu.insert(origin);
      });
    }
    return frees;
  }

  LogicalResult place(Value origin) {
    if (auto global = origin.getDefiningOp<memref::GetGlobalOp>())
      return upload(global);
    if (auto alloc = origin.getDefiningOp<memref::AllocOp>()) {
      allowEmpty(alloc);
      ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
      IRRewriter(alloc).replaceOp(
          alloc, createGpuAlloc(b, alloc.getType(), alloc.getDynamicSizes(),
                                onHost.contains(origin)));
    }
    return success();
  }

  /// Gives a constant a copy on the GPU, for as long as its function runs.
  LogicalResult upload(memref::GetGlobalOp global) {
    if (!isConstantGlobal(global) || returned.contains(global))
      return emitError(global.getLoc())
             << "only a constant that is not returned can be copied to the "
                "GPU; register @"
             << global.getName() << " with gpu.host_register";
    auto function = global->getParentOfType<func::FuncOp>();
    global->moveBefore(&function.front(), function.front().begin());
    ImplicitLocOpBuilder b(global.getLoc(), global->getNextNode());
    Value copy =
        createGpuAlloc(b, global.getType(), {}, onHost.contains(global));
    global->replaceUsesWithIf(ValueRange(copy), std::not_fn(isLoadOfGlobal));
    createAwaited<gpu::MemcpyOp>(b, {}, copy, global.getResult());
    for (auto exit : function.getOps<func::ReturnOp>()) {
      b.setInsertionPoint(exit);
      createAwaited<gpu::DeallocOp>(b, {}, copy);
    }
    return success();
  }

  ModuleOp module;
  BufferUses uses;
  SmallVector<func::FuncOp> functions;
  /// The origins of buffers, by who uses them.
  SetVector<Value> onGpu;
  DenseSet<Value> onHost, returned;
};

struct InsertGpuMemory : tir::impl::InsertGpuMemoryPassBase<InsertGpuMemory> {
  void runOnOperation() override {
    if (failed(Placement(getOperation()).run()))
      signalPassFailure();
  }
};
} // namespace
