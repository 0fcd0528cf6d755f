//===- BufferUses.cpp - Which side uses which buffer ----------------------===//

#include "BufferUses.h"

#include "mlir/Analysis/SliceWalk.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

Operation *tir::findGpuOp(Operation *root) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<gpu::AsyncOpInterface, gpu::HostRegisterOp, gpu::HostUnregisterOp>(
            op))
      found = op;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

bool tir::managesGpuMemory(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return isa<gpu::AllocOp, gpu::DeallocOp, gpu::HostRegisterOp,
                   gpu::HostUnregisterOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool tir::isLaunch(Operation *op) {
  return isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op);
}

SmallVector<Operation *> tir::collectHostOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) ? WalkResult::skip()
                                                    : WalkResult::advance();
  });
  return ops;
}

SetVector<Value> tir::getUsedBuffers(Operation *op) {
  SetVector<Value> values(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  values.remove_if([](Value value) {
    auto type = dyn_cast<BaseMemRefType>(value.getType());
    return !type || (type.getMemorySpace() &&
                     value.getDefiningOp<memref::GetGlobalOp>());
  });
  return values;
}

BufferUses::BufferUses(ModuleOp module) : symbols(module) {
  for (Operation *op : collectHostOps(module)) {
    if (func::FuncOp callee = findCallee(op))
      calls[callee].push_back(cast<func::CallOp>(op));
    else if (auto pointer = dyn_cast<func::ConstantOp>(op))
      referenced.insert(symbols.lookup(pointer.getValue()));
  }
}

func::FuncOp BufferUses::findCallee(Operation *op) {
  auto call = dyn_cast_if_present<func::CallOp>(op);
  auto callee = call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
  return callee && !callee.isExternal() ? callee : nullptr;
}

bool BufferUses::isCalledFromOutside(func::FuncOp function) const {
  return function.isPublic() || referenced.contains(function) ||
         !calls.contains(function);
}

static bool isViewOp(Operation *op) {
  return isa_and_nonnull<ViewLikeOpInterface, memref::TransposeOp>(op);
}

/// Adds the values that `buffer` is made of, and returns whether that is all.
bool BufferUses::addPredecessors(Value buffer, SetVector<Value> &values) {
  if (isViewOp(buffer.getDefiningOp())) {
    values.insert(buffer.getDefiningOp()->getOperand(0));
    return true;
  }
  if (func::FuncOp callee = findCallee(buffer.getDefiningOp())) {
    for (auto exit : callee.getOps<func::ReturnOp>())
      values.insert(exit.getOperand(cast<OpResult>(buffer).getResultNumber()));
    return true;
  }
  auto argument = dyn_cast<BlockArgument>(buffer);
  if (auto function =
          argument && argument.getOwner()->isEntryBlock()
              ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
              : nullptr) {
    for (func::CallOp call : calls.lookup(function))
      values.insert(call.getOperand(argument.getArgNumber()));
    return !isCalledFromOutside(function);
  }
  std::optional<SmallVector<Value>> earlier =
      getControlFlowPredecessors(buffer);
  if (earlier)
    values.insert_range(*earlier);
  return earlier.has_value();
}

SmallVector<Value> BufferUses::findOrigins(Value buffer) {
  SmallVector<Value> origins;
  SetVector<Value> values;
  values.insert(buffer);
  for (size_t next = 0; next < values.size(); ++next)
    if (Value value = values[next]; !addPredecessors(value, values))
      origins.push_back(value);
  return origins;
}

bool BufferUses::isHostAccess(OpOperand &use) {
  Operation *op = use.getOwner();
  if (!isa<BaseMemRefType>(use.get().getType()) ||
      isa_and_nonnull<gpu::GPUDialect>(op->getDialect()))
    return false;
  if (isa<CallOpInterface>(op))
    return !findCallee(op);
  if (isa<memref::ReshapeOp>(op))
    return use.getOperandNumber() == 1;
  return hasEffect<MemoryEffects::Read>(op, use.get()) ||
         hasEffect<MemoryEffects::Write>(op, use.get());
}

bool BufferUses::mayNeedHost(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isHostAccess(use))
    return true;
  // An address that becomes an integer may become a pointer next.
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return llvm::any_of(
        op->getUsers(),
        llvm::IsaPred<arith::IndexCastOp, arith::IndexCastUIOp>);
  return isa<BaseMemRefType>(use.get().getType()) &&
         !(isViewOp(op) || isLaunch(op) || findCallee(op) ||
           op->hasTrait<OpTrait::IsTerminator>() ||
           isa<RegionBranchOpInterface, SelectLikeOpInterface, memref::DimOp,
               memref::RankOp, memref::DeallocOp, gpu::MemcpyOp, gpu::MemsetOp>(
               op));
}
