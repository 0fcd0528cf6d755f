//===- ViewTable.cpp - Showing memrefs to the runtime ---------------------===//

#include "ViewTable.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

using namespace mlir;
using namespace mlir::tir;
using tir_runtime::cuda::View;

Value tir::castAcrossLLVM(ImplicitLocOpBuilder &b, Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

LogicalResult ViewTable::checkTypes(Operation *op, ValueRange buffers) {
  for (Type type : buffers.getTypes()) {
    auto ranked = dyn_cast<MemRefType>(type);
    Attribute space = cast<BaseMemRefType>(type).getMemorySpace();
    if ((space && !isa<IntegerAttr>(space)) || (ranked && !ranked.isStrided()))
      return emitError(op->getLoc())
             << "a program that manages GPU memory cannot use " << type
             << " on the host: its layout must have strides, and its memory "
                "space must be a number or none";
  }
  return success();
}

ViewTable::ViewTable(HostBuilder &b, ValueRange buffers, TypeRange types)
    : b(b), converter(b.getContext()) {
  array = b.createSlot(
      b.getI64Type(), static_cast<int64_t>(std::max<size_t>(
                          buffers.size() * sizeof(View) / sizeof(int64_t), 1)));
  for (auto [position, buffer] : llvm::enumerate(buffers)) {
    auto type = cast<BaseMemRefType>(types.empty() ? buffer.getType()
                                                   : types[position]);
    Value lowered = castAcrossLLVM(b, buffer, converter.convertType(type));
    Value slot, rank, address;
    if (type.hasRank()) {
      address = slot = b.createSlot(lowered.getType());
      LLVM::StoreOp::create(b, lowered, slot);
      rank = b.createInteger(type.getRank());
    } else {
      UnrankedMemRefDescriptor descriptor(lowered);
      address = descriptor.memRefDescPtr(b, b.getLoc());
      rank = descriptor.rank(b, b.getLoc());
    }
    entries.push_back({buffer, slot, type});
    Value bytes = b.createInteger(static_cast<int64_t>(DataLayout().getTypeSize(
        converter.convertType(type.getElementType()))));
    LLVM::StoreOp::create(b, rank, getWord(position, offsetof(View, rank)));
    LLVM::StoreOp::create(b, address,
                          getWord(position, offsetof(View, descriptor)));
    LLVM::StoreOp::create(b, bytes,
                          getWord(position, offsetof(View, elementBytes)));
  }
}

Value ViewTable::getWord(size_t position, size_t byte) {
  return b.createElementAddress(
      array, b.getI8Type(),
      static_cast<int64_t>(position * sizeof(View) + byte));
}

void ViewTable::setWritten(size_t position, bool isWritten) {
  Value flag = b.createInteger(isWritten);
  LLVM::StoreOp::create(b, flag, getWord(position, offsetof(View, isWritten)));
}

void ViewTable::call(StringRef name, ArrayRef<int64_t> numbers) {
  SmallVector<Value> arguments = {array};
  for (int64_t number : numbers)
    arguments.push_back(b.createInteger(number));
  b.checkHere(b.call(name, b.getPointerType(), arguments));
}

void ViewTable::call(StringRef name, tir_runtime::cuda::Side side) {
  call(name,
       {static_cast<int64_t>(entries.size()), static_cast<int64_t>(side)});
}

Value ViewTable::reload(size_t position) {
  auto [buffer, slot, type] = entries[position];
  // A new value even if it is the same, so that its uses can be told apart.
  Value lowered =
      slot ? LLVM::LoadOp::create(b, converter.convertType(type), slot)
           : castAcrossLLVM(b, buffer, converter.convertType(type));
  return castAcrossLLVM(b, lowered, type);
}
