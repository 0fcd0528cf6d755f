//===- ProfileKernels.cpp - Timing each kernel ----------------------------===//

#include "tir/Codegen/Passes.h"

#include "Profile.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {
#define GEN_PASS_DEF_PROFILEKERNELSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The shapes of what `kernel` takes.
static std::string describeBuffers(func::FuncOp kernel) {
  SmallVector<std::string> shapes;
  for (Type type : kernel.getArgumentTypes())
    if (auto buffer = dyn_cast<MemRefType>(type))
      shapes.push_back(llvm::join(
          llvm::map_range(buffer.getShape(),
                          [](int64_t size) {
                            return size < 0 ? "?" : std::to_string(size);
                          }),
          "x"));
  llvm::erase(shapes, "");
  return llvm::join(shapes, ", ");
}

/// The dynamic sizes of the buffers among `operands`, then the integers, as
/// i64.
static SmallVector<Value> getSizes(ImplicitLocOpBuilder &b,
                                   ValueRange operands) {
  SmallVector<Value> sizes;
  for (Value operand : operands)
    if (auto type = dyn_cast<MemRefType>(operand.getType()))
      for (int64_t dim : llvm::seq(type.getRank()))
        if (type.isDynamicDim(dim))
          sizes.push_back(memref::DimOp::create(b, operand, dim));
  for (Value operand : operands)
    if (operand.getType().isSignlessIntOrIndex())
      sizes.push_back(operand);
  for (Value &size : sizes)
    size = convertScalarToDtype(b, b.getLoc(), size, b.getI64Type(),
                                /*isUnsignedCast=*/size.getType().isInteger(1));
  return sizes;
}

namespace {
struct ProfileKernels : tir::impl::ProfileKernelsPassBase<ProfileKernels> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    ImplicitLocOpBuilder b(module.getLoc(), &getContext());
    Type i64 = b.getI64Type();
    auto mark = func::FuncOp::create(b, kProfileFunction,
                                     b.getFunctionType({i64, i64}, i64));
    mark.setPrivate();
    symbols.insert(mark);

    DenseMap<Operation *, int64_t> numbers;
    SmallVector<Attribute> kernels;
    module.walk([&](func::CallOp call) {
      auto kernel = symbols.lookup<func::FuncOp>(call.getCallee());
      auto hash =
          kernel ? kernel->getAttrOfType<StringAttr>(kKernelAttr) : nullptr;
      if (!hash)
        return;
      auto [entry, isNew] = numbers.try_emplace(kernel, kernels.size());
      if (isNew)
        kernels.push_back(b.getStrArrayAttr(
            {kernel.getName(), describeBuffers(kernel), hash}));
      auto number = [&](int64_t value) -> Value {
        return arith::ConstantIntOp::create(b, value, 64);
      };
      b.setInsertionPoint(call);
      for (Value size : getSizes(b, call.getOperands()))
        func::CallOp::create(b, mark, {number(kProfileSize), size});
      Value start =
          func::CallOp::create(b, mark, {number(kProfileStart), number(0)})
              .getResult(0);
      b.setInsertionPointAfter(call);
      func::CallOp::create(b, mark, {number(entry->second), start});
    });
    module->setAttr(kProfiledAttr, b.getArrayAttr(kernels));
  }
};
} // namespace
