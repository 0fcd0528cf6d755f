//===- Signedness.cpp - Which signless integers are unsigned --------------===//

#include "Signedness.h"

#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::tir;

bool tir::isMarkedUnsigned(Value value) {
  Type element = getElementTypeOrSelf(value);
  while (auto view = value.getDefiningOp<ViewLikeOpInterface>())
    value = view.getViewSource();
  if (getElementTypeOrSelf(value) != element)
    return false;
  Operation *op = value.getDefiningOp();
  return op ? op->hasAttr(kUnsignedAttr)
            : getArgumentAttr(value, kUnsignedAttr) != nullptr;
}

void tir::copyUnsignedMark(Value like, Operation *alloc) {
  if (isMarkedUnsigned(like))
    alloc->setAttr(kUnsignedAttr, UnitAttr::get(alloc->getContext()));
}

Type tir::getUnsignedType(Type type) {
  Type element = IntegerType::get(
      type.getContext(), getElementTypeOrSelf(type).getIntOrFloatBitWidth(),
      IntegerType::Unsigned);
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

Type tir::getDeclaredType(Value value) {
  return isMarkedUnsigned(value) ? getUnsignedType(value.getType())
                                 : value.getType();
}

FunctionType tir::getDeclaredType(FunctionOpInterface function) {
  SmallVector<Type> inputs(function.getArgumentTypes());
  SmallVector<Type> results(function.getResultTypes());
  for (auto [position, type] : llvm::enumerate(inputs))
    if (function.getArgAttr(position, kUnsignedAttr))
      type = getUnsignedType(type);
  for (auto [position, type] : llvm::enumerate(results))
    if (function.getResultAttr(position, kUnsignedAttr))
      type = getUnsignedType(type);
  return FunctionType::get(function.getContext(), inputs, results);
}
