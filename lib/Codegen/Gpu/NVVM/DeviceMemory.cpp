//===- DeviceMemory.cpp - Host code on buffers that are on the GPU --------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/LLVM/Support.h"
#include "HostCode.h"
#include "Runtime/Cuda/Tables.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"

namespace mlir::tir {
#define GEN_PASS_DEF_USEDEVICEMEMORYPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using tir_runtime::cuda::Direction;

namespace {
class Rewriter {
public:
  explicit Rewriter(ModuleOp module)
      : b(module), converter(module.getContext()) {}

  LogicalResult run(func::FuncOp function) {
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      if (auto global = dyn_cast<memref::GetGlobalOp>(op))
        useCopy(global);
    for (Operation *op : ops) {
      b.moveTo(op);
      auto reshape = dyn_cast<memref::ReshapeOp>(op);
      if (OpOperand *buffer = getBufferOperand(op)) {
        if (!isOnHost(buffer->get()))
          copyElement(op, buffer->get());
      } else if (reshape && reshape.getShape().getType().hasStaticShape()) {
        fetchShape(reshape);
      } else if (failed(check(op))) {
        return failure();
      }
    }
    return success();
  }

private:
  static bool isOnHost(Value buffer) {
    return isa_and_nonnull<memref::AllocaOp, memref::GetGlobalOp>(
        getRootBuffer(buffer).getDefiningOp());
  }

  Value convert(Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(b, type, value)
                     .getResult(0);
  }
  Value toLLVM(Value value) {
    return convert(value, converter.convertType(value.getType()));
  }
  Value countBytes(Type element, int64_t count = 1) {
    return b.createInteger(
        count * static_cast<int64_t>(
                    DataLayout().getTypeSize(converter.convertType(element))));
  }
  Value getAddress(Value buffer, ValueRange indices) {
    return LLVM::getStridedElementPtr(
        b, b.getLoc(), converter, cast<MemRefType>(buffer.getType()),
        toLLVM(buffer), llvm::map_to_vector(indices, [&](Value index) {
          return toLLVM(index);
        }));
  }
  void copy(Value to, Value from, Value bytes, Direction direction) {
    b.callChecked(
        "tirCudaCopy",
        {to, from, bytes, b.createInteger(static_cast<int64_t>(direction))});
  }

  /// Has all but the host's own loads from a constant use the GPU's copy.
  void useCopy(memref::GetGlobalOp global) {
    auto needsCopy = [&](OpOperand &use) {
      bool isForHost = isa<memref::LoadOp>(use.getOwner()) ||
                       (isa<memref::ReshapeOp>(use.getOwner()) &&
                        use.getOperandNumber() == 1);
      return !isConstantGlobal(global) || !isForHost;
    };
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(
        llvm::make_filter_range(global->getUses(), needsCopy)));
    if (uses.empty())
      return;
    b.moveTo(global->getNextNode());
    MemRefType type = global.getType();
    MemRefDescriptor original(toLLVM(global));
    Value slot = b.createSlot(b.getPointerType());
    b.callChecked("tirCudaFindGlobal",
                  {b.createImageAddress(), original.alignedPtr(b, b.getLoc()),
                   countBytes(type.getElementType(), type.getNumElements()),
                   slot});
    original.setAlignedPtr(b, b.getLoc(),
                           LLVM::LoadOp::create(b, b.getPointerType(), slot));
    Value copy = convert(original, type);
    for (OpOperand *use : uses)
      use->set(copy);
  }

  void copyElement(Operation *op, Value buffer) {
    Type element = getElementTypeOrSelf(buffer);
    Value slot = b.createSlot(converter.convertType(element));
    if (auto store = dyn_cast<memref::StoreOp>(op)) {
      LLVM::StoreOp::create(b, toLLVM(store.getValue()), slot);
      copy(getAddress(buffer, store.getIndices()), slot, countBytes(element),
           Direction::ToDevice);
    } else {
      copy(slot, getAddress(buffer, cast<memref::LoadOp>(op).getIndices()),
           countBytes(element), Direction::ToHost);
      op->getResult(0).replaceAllUsesWith(
          convert(LLVM::LoadOp::create(b, converter.convertType(element), slot),
                  element));
    }
    op->erase();
  }

  void fetchShape(memref::ReshapeOp reshape) {
    MemRefType type = reshape.getShape().getType();
    if (isOnHost(reshape.getShape()))
      return;
    Value slot = b.createSlot(converter.convertType(type.getElementType()),
                              type.getNumElements());
    copy(slot, getAddress(reshape.getShape(), b.createInteger(0)),
         countBytes(type.getElementType(), type.getNumElements()),
         Direction::ToHost);
    reshape.getShapeMutable().set(convert(
        MemRefDescriptor::fromStaticShape(b, b.getLoc(), converter, type, slot),
        type));
  }

  /// Refuses any other op that would touch such a buffer.
  LogicalResult check(Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    auto callee =
        call ? b.symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
    for (Value operand : op->getOperands())
      if (isa<BaseMemRefType>(operand.getType()) && !isOnHost(operand) &&
          ((callee && callee.isExternal()) ||
           (isa<memref::ReshapeOp>(op) && operand == op->getOperand(1)) ||
           hasEffect<MemoryEffects::Read>(op, operand) ||
           hasEffect<MemoryEffects::Write>(op, operand)))
        return (refuse(op) << "runs on the host, and cannot use a buffer that "
                              "is on the GPU")
            .emit();
    return success();
  }

  HostBuilder b;
  LLVMTypeConverter converter;
};

struct UseDeviceMemory : tir::impl::UseDeviceMemoryPassBase<UseDeviceMemory> {
  void runOnOperation() override {
    if (getOperation().lookupSymbol(kGpuEndFunction))
      return;
    Rewriter rewriter(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(rewriter.run(function)))
        return signalPassFailure();
  }
};
} // namespace
