//===- LowerGpuMemory.cpp - Upstream's memory ops as runtime calls --------===//

#include "tir/Codegen/Passes.h"

#include "BufferUses.h"
#include "Codegen/LLVM/Support.h"
#include "ViewTable.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERGPUMEMORYPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using tir_runtime::cuda::Residence;
using tir_runtime::cuda::Side;

static SmallVector<Value> keepBuffers(ValueRange values) {
  return llvm::filter_to_vector(
      values, [](Value value) { return isa<BaseMemRefType>(value.getType()); });
}

/// Whether `loop` can run on copies of its buffers from its start to its end.
static bool isHostLoop(Operation *loop) {
  auto isObstacle = [](Operation *op) {
    return isa_and_nonnull<gpu::GPUDialect>(op->getDialect()) ||
           isa<memref::DeallocOp>(op) ||
           (isa<CallOpInterface>(op) &&
            !keepBuffers(op->getOperands()).empty()) ||
           (isa<CallOpInterface, memref::LoadOp>(op) &&
            !keepBuffers(op->getResults()).empty());
  };
  return isa<LoopLikeOpInterface>(loop) &&
         keepBuffers(loop->getResults()).empty() &&
         llvm::none_of(collectHostOps(loop), isObstacle);
}

namespace {
class MemoryLowering {
public:
  MemoryLowering(ModuleOp module, bool isEmulated)
      : module(module), b(module), converter(module.getContext()), uses(module),
        isEmulated(isEmulated) {}

  LogicalResult run() {
    SmallVector<Operation *> ops = collectHostOps(module);
    findTemporaries(ops);
    // All is judged first, since a rewrite hides where a buffer comes from.
    for (Operation *op : ops)
      if (failed(plan(op)))
        return failure();
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal() && uses.isCalledFromOutside(function) &&
          failed(bracket(function)))
        return failure();
    for (const auto &[op, operands] : staged)
      stage(op, operands);
    return success(
        llvm::all_of(ops, [&](Operation *op) { return succeeded(lower(op)); }));
  }

private:
  /// A buffer on the heap that only kernels use is better on the GPU.
  void findTemporaries(ArrayRef<Operation *> ops) {
    DenseSet<Value> onHost;
    for (Operation *op : ops) {
      for (Value buffer :
           isLaunch(op) ? getUsedBuffers(op) : SetVector<Value>())
        temporaries.insert_range(uses.findOrigins(buffer));
      for (OpOperand &use : op->getOpOperands())
        if (uses.mayNeedHost(use))
          onHost.insert_range(uses.findOrigins(use.get()));
    }
    temporaries.remove_if([&](Value origin) {
      auto alloc = origin.getDefiningOp<memref::AllocOp>();
      return !alloc || !alloc.getType().getLayout().isIdentity() ||
             onHost.contains(origin);
    });
  }

  bool isSureOnHost(Value buffer) {
    return llvm::all_of(uses.findOrigins(buffer), [&](Value origin) {
      return isa_and_nonnull<memref::AllocOp, memref::AllocaOp,
                             memref::GetGlobalOp>(origin.getDefiningOp()) &&
             !temporaries.contains(origin);
    });
  }

  /// Notes the buffers that `op` may find on the wrong side.
  LogicalResult plan(Operation *op) {
    SetVector<Value> buffers;
    if (isLaunch(op))
      buffers = getUsedBuffers(op);
    for (OpOperand &use : op->getOpOperands())
      if (uses.isHostAccess(use) && !isSureOnHost(use.get()))
        buffers.insert(use.get());
    if (buffers.empty())
      return success();
    if (isa<CallOpInterface>(op) && !keepBuffers(op->getResults()).empty())
      return emitError(op->getLoc(),
                       "outside code that returns a buffer can only take "
                       "buffers that are sure to be the host's");
    // One copy for a whole loop, and not one for each element.
    Operation *scope = op;
    for (Operation *outer = op->getParentOp(); !isa<ModuleOp>(outer);
         outer = outer->getParentOp()) {
      auto [known, isNew] = hostLoops.try_emplace(outer);
      if (isNew)
        known->second = isHostLoop(outer);
      if (known->second)
        scope = outer;
    }
    if (scope != op) {
      buffers = getUsedBuffers(scope);
      buffers.remove_if([&](Value buffer) { return isSureOnHost(buffer); });
    }
    staged.try_emplace(scope, buffers.getArrayRef());
    return ViewTable::checkTypes(op, buffers.getArrayRef());
  }

  LogicalResult bracket(func::FuncOp function) {
    SmallVector<Value> arguments = keepBuffers(function.getArguments());
    if (failed(ViewTable::checkTypes(function, arguments)))
      return failure();
    b.setLoc(function.getLoc());
    b.setInsertionPointToStart(&function.front());
    ViewTable(b, arguments)
        .call(isEmulated ? "tirEmulatorBegin" : "tirCudaBegin",
              static_cast<int64_t>(arguments.size()));
    for (auto exit : function.getOps<func::ReturnOp>()) {
      SmallVector<Value> results = keepBuffers(exit.getOperands());
      if (failed(ViewTable::checkTypes(exit, results)))
        return failure();
      b.moveTo(exit);
      ViewTable table(b, results);
      table.call(kGpuEndFunction, static_cast<int64_t>(results.size()));
      size_t position = 0;
      for (OpOperand &result : exit->getOpOperands())
        if (isa<BaseMemRefType>(result.get().getType()))
          result.set(table.reload(position++));
    }
    return success();
  }

  /// Has a load or a store use a view of its one element, and returns that.
  Value narrow(Operation *op, OpOperand &operand) {
    auto toLLVM = [&](Value value) {
      return castAcrossLLVM(b, value, converter.convertType(value.getType()));
    };
    auto type = cast<MemRefType>(operand.get().getType());
    auto one = MemRefType::get({}, type.getElementType(), AffineMap(),
                               type.getMemorySpace());
    unsigned first = operand.getOperandNumber() + 1;
    Value whole = toLLVM(operand.get());
    Value address = LLVM::getStridedElementPtr(
        b, b.getLoc(), converter, type, whole,
        llvm::map_to_vector(op->getOperands().drop_front(first), toLLVM));
    Value key = MemRefDescriptor(whole).allocatedPtr(b, b.getLoc());
    operand.set(castAcrossLLVM(b,
                               MemRefDescriptor::fromStaticShape(
                                   b, b.getLoc(), converter, one, key, address),
                               one));
    Value element = operand.get();
    op->eraseOperands(first, type.getRank());
    return element;
  }

  static bool mayWrite(Operation *op, Value buffer) {
    auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
    auto kernel = launch ? SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
                               launch, launch.getKernel())
                         : nullptr;
    if (!kernel)
      return mayBeWritten(buffer);
    return llvm::any_of(
        llvm::zip(launch.getKernelOperands(), kernel.getArguments()),
        [&](auto pair) {
          return std::get<0>(pair) == buffer && mayBeWritten(std::get<1>(pair));
        });
  }

  void stage(Operation *op, SmallVector<Value> buffers) {
    b.moveTo(op);
    if (isa<memref::LoadOp, memref::StoreOp>(op) && buffers.size() == 1)
      buffers = {narrow(op, *getBufferOperand(op))};
    Side side = isLaunch(op) ? Side::Gpu : Side::Host;
    ViewTable table(b, buffers);
    table.call("tirGpuStage", side);
    for (auto [position, buffer] : llvm::enumerate(buffers)) {
      bool isReadOnly =
          llvm::all_of(uses.findOrigins(buffer), [](Value origin) {
            return isConstantGlobal(origin) ||
                   getArgumentAttr(origin, kReadOnlyAttr);
          });
      Value there = table.reload(position);
      buffer.replaceUsesWithIf(there, [&](OpOperand &use) {
        return op->isAncestor(use.getOwner());
      });
      table.setWritten(position, !isReadOnly && mayWrite(op, there));
    }
    b.setInsertionPointAfter(op);
    table.call("tirGpuUnstage", side);
  }

  LogicalResult allocate(Operation *op, ValueRange sizes, Residence residence) {
    auto type = cast<MemRefType>(op->getResult(0).getType());
    if (!type.getLayout().isIdentity())
      return emitError(op->getLoc(),
                       "gpu.alloc cannot make a buffer with a layout");
    auto descriptor =
        MemRefDescriptor::poison(b, b.getLoc(), converter.convertType(type));
    for (auto [dim, size] : llvm::enumerate(type.getShape()))
      descriptor.setSize(
          b, b.getLoc(), dim,
          ShapedType::isStatic(size)
              ? b.createInteger(size)
              : castAcrossLLVM(b, sizes[type.getDynamicDimIndex(dim)],
                               b.getI64Type()));
    Value incomplete = descriptor;
    ViewTable table(b, incomplete, type);
    table.call("tirGpuAllocate", static_cast<int64_t>(residence));
    IRRewriter(op).replaceOp(op, table.reload(0));
    return success();
  }

  LogicalResult lower(Operation *op) {
    StringRef callee =
        llvm::TypeSwitch<Operation *, StringRef>(op)
            .Case([](gpu::DeallocOp) { return "tirGpuDeallocate"; })
            .Case([](gpu::HostRegisterOp) { return "tirGpuRegister"; })
            .Case([](gpu::HostUnregisterOp) { return "tirGpuUnregister"; })
            .Case([](gpu::MemcpyOp) { return "tirGpuCopy"; })
            .Case([](memref::DeallocOp) { return "tirGpuRelease"; })
            .Default(StringRef());
    auto heap = dyn_cast<memref::AllocOp>(op);
    auto device = dyn_cast<gpu::AllocOp>(op);
    if (callee.empty() && !device && !(heap && temporaries.contains(heap)))
      return success();
    if (failed(ViewTable::checkTypes(op, callee.empty()
                                             ? ValueRange(op->getResults())
                                             : ValueRange(op->getOperands()))))
      return failure();
    b.moveTo(op);
    if (heap)
      return allocate(op, heap.getDynamicSizes(), Residence::Temporary);
    if (device)
      return allocate(op, device.getDynamicSizes(),
                      device.getHostShared() ? Residence::Shared
                                             : Residence::Device);
    ViewTable table(b, op->getOperands());
    table.call(callee);
    if (isa<memref::DeallocOp>(op))
      op->setOperand(0, table.reload(0));
    else
      op->erase();
    return success();
  }

  ModuleOp module;
  HostBuilder b;
  LLVMTypeConverter converter;
  BufferUses uses;
  bool isEmulated;
  SetVector<Value> temporaries;
  DenseMap<Operation *, bool> hostLoops;
  llvm::MapVector<Operation *, SmallVector<Value>> staged;
};

struct LowerGpuMemory : tir::impl::LowerGpuMemoryPassBase<LowerGpuMemory> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (managesGpuMemory(module) &&
        failed(MemoryLowering(module, emulated).run()))
      return signalPassFailure();
    HostBuilder b(module);
    module.walk([&](gpu::WaitOp wait) {
      b.moveTo(wait);
      if (!emulated)
        b.checkHere(b.call("tirCudaWait", b.getPointerType(), {}));
      wait.erase();
    });
  }
};
} // namespace
