//===- LowerLaunches.cpp - Launches as calls into the runtime -------------===//

#include "tir/Conversion/Passes.h"

#include "Conversion/TirToLLVM/Marks.h"
#include "HostCode.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERLAUNCHESPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static LogicalResult lowerLaunch(gpu::LaunchFuncOp launch, int64_t number,
                                 StringRef callee, HostBuilder &b,
                                 const LLVMTypeConverter &converter) {
  b.moveTo(launch);
  auto toLLVM = [&](Value value) -> Value {
    Type type = converter.convertType(value.getType());
    return type == value.getType()
               ? value
               : UnrealizedConversionCastOp::create(b, type, value)
                     .getResult(0);
  };
  auto createArray = [&](Type type, ArrayRef<Value> values) {
    Value array = b.createSlot(type, static_cast<int64_t>(values.size()) + 1);
    for (auto [position, value] : llvm::enumerate(values))
      LLVM::StoreOp::create(
          b, value,
          b.createElementAddress(array, type, static_cast<int64_t>(position)));
    return array;
  };

  SmallVector<Value> parameters;
  for (Value operand : launch.getKernelOperands()) {
    if (isa<UnrankedMemRefType>(operand.getType()) ||
        !converter.convertType(operand.getType()))
      return emitError(launch.getLoc())
             << "a GPU kernel cannot take " << operand.getType();
    if (auto type = dyn_cast<MemRefType>(operand.getType()))
      MemRefDescriptor::unpack(b, b.getLoc(), toLLVM(operand), type,
                               parameters);
    else
      parameters.push_back(toLLVM(operand));
  }
  for (Value &parameter : parameters)
    parameter = createArray(parameter.getType(), parameter);

  Value shared = launch.getDynamicSharedMemorySize();
  SmallVector<Value> sizes = {launch.getGridSizeX(),
                              launch.getGridSizeY(),
                              launch.getGridSizeZ(),
                              launch.getBlockSizeX(),
                              launch.getBlockSizeY(),
                              launch.getBlockSizeZ(),
                              shared ? shared : b.createInteger(0)};
  for (Value &size : sizes)
    if (size = toLLVM(size); !size.getType().isInteger(64))
      size = LLVM::SExtOp::create(b, b.getI64Type(), size);
  b.callChecked(callee, {b.createImageAddress(), b.createInteger(number),
                         createArray(b.getI64Type(), sizes),
                         createArray(b.getPointerType(), parameters)});
  launch.erase();
  return success();
}

static void useDeviceHeap(LLVM::CallOp call, HostBuilder &b) {
  if (call.getCallee() != kAllocFunction && call.getCallee() != kFreeFunction)
    return;
  b.moveTo(call);
  if (Value result = call.getResult())
    result.replaceAllUsesWith(
        b.call("tirCudaAllocate", result.getType(), call.getArgOperands()));
  else
    b.call("tirCudaFree", nullptr, call.getArgOperands());
  call.erase();
}

namespace {
struct LowerLaunches : tir::impl::LowerLaunchesPassBase<LowerLaunches> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    HostBuilder b(module);
    LLVMTypeConverter converter(&getContext());
    DenseMap<StringAttr, int64_t> numbers;
    for (LLVM::LLVMFuncOp kernel : getKernels(findKernelModule(module)))
      numbers.try_emplace(kernel.getNameAttr(), numbers.size());
    if (!emulated)
      module.walk([&](LLVM::CallOp call) { useDeviceHeap(call, b); });
    module.walk([&](gpu::LaunchFuncOp launch) {
      // One that is left is refused with all else that is not LLVM.
      auto number = numbers.find(launch.getKernelName());
      if (number != numbers.end() && !launch.getAsyncToken() &&
          failed(lowerLaunch(launch, number->second,
                             emulated ? "tirEmulatorLaunch" : "tirCudaLaunch",
                             b, converter)))
        signalPassFailure();
    });
  }
};
} // namespace
