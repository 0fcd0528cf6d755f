//===- FlattenConstants.cpp - Constants as one array each -----------------===//

#include "tir/Codegen/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::tir {
#define GEN_PASS_DEF_FLATTENCONSTANTSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static void flattenGlobal(LLVM::GlobalOp global) {
  auto value = dyn_cast_if_present<ElementsAttr>(global.getValueOrNull());
  Type element = global.getGlobalType();
  while (auto array = dyn_cast<LLVM::LLVMArrayType>(element))
    element = array.getElementType();
  if (!value || !isa<TensorType>(value.getType()) || !element.isIntOrFloat() ||
      value.getShapedType().getRank() < 2 || value.empty())
    return;
  auto type =
      RankedTensorType::get(value.getNumElements(), value.getElementType());
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    global.setValueAttr(dense.reshape(type));
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    global.setValueAttr(
        DenseResourceElementsAttr::get(type, resource.getRawHandle()));
  else
    return;
  global.setGlobalType(
      LLVM::LLVMArrayType::get(element, value.getNumElements()));
}

namespace {
struct FlattenConstants
    : tir::impl::FlattenConstantsPassBase<FlattenConstants> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<LLVM::GlobalOp>(), flattenGlobal);
  }
};
} // namespace
