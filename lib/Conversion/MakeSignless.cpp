//===- MakeSignless.cpp - Signed and unsigned integers become signless ----===//
//
// Types change in place. Upstream's dialect conversion would need a pattern for
// each op, and none of these ops has to change in any other way.
//
//===----------------------------------------------------------------------===//

#include "tir/Conversion/Passes.h"

#include "Dialect/Tir/IR/Signedness.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tir {
#define GEN_PASS_DEF_MAKESIGNLESSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Type dropSign(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.isSignless()
               ? type
               : IntegerType::get(type.getContext(), integer.getWidth());
  if (auto function = dyn_cast<FunctionType>(type))
    return function.clone(llvm::map_to_vector(function.getInputs(), dropSign),
                          llvm::map_to_vector(function.getResults(), dropSign));
  auto shaped = dyn_cast<ShapedType>(type);
  Type element = shaped ? dropSign(shaped.getElementType()) : Type();
  return shaped && element != shaped.getElementType() ? shaped.clone(element)
                                                      : type;
}

static bool holdsUnsigned(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isUnsignedInteger() && !element.isInteger(1);
}

/// The same bits, with a signless type.
static Attribute dropSignOfConstant(Attribute value) {
  auto typed = dyn_cast<TypedAttr>(value);
  Type type = typed ? dropSign(typed.getType()) : Type();
  if (!typed || type == typed.getType())
    return value;
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return IntegerAttr::get(type, integer.getValue());
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return dense.bitcast(getElementTypeOrSelf(type));
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(cast<ShapedType>(type),
                                          resource.getRawHandle());
  if (auto sparse = dyn_cast<SparseElementsAttr>(value))
    return SparseElementsAttr::get(
        cast<ShapedType>(type), sparse.getIndices(),
        sparse.getValues().bitcast(getElementTypeOrSelf(type)));
  return value;
}

/// Whether `op` means the same whatever sign its types have. Any other op, as
/// one of TOSA's, keeps its types, and gets casts around it.
static bool ignoresSigns(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>() && !ignoresSigns(op->getParentOp()))
    return false;
  return !isa<vector::PrintOp>(op) &&
         llvm::is_contained({"affine", "arith", "bufferization", "builtin",
                             "cf", "func", "linalg", "memref", "scf", "tensor",
                             "tir", "tir_graph", "tir_stand_in", "ub",
                             "vector"},
                            op->getName().getDialectNamespace());
}

static void dropSignsOfSignature(func::FuncOp function) {
  FunctionType type = function.getFunctionType();
  UnitAttr mark = UnitAttr::get(function.getContext());
  for (auto [position, input] : llvm::enumerate(type.getInputs()))
    if (holdsUnsigned(input))
      function.setArgAttr(position, kUnsignedAttr, mark);
  for (auto [position, result] : llvm::enumerate(type.getResults()))
    if (holdsUnsigned(result))
      function.setResultAttr(position, kUnsignedAttr, mark);
  function.setFunctionType(cast<FunctionType>(dropSign(type)));
}

static void dropSignsOfAttributes(Operation *op) {
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    dropSignsOfSignature(function);
  } else if (auto global = dyn_cast<memref::GlobalOp>(op)) {
    global.setType(cast<MemRefType>(dropSign(global.getType())));
    if (Attribute value = global.getInitialValueAttr())
      global.setInitialValueAttr(dropSignOfConstant(value));
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    constant.setValueAttr(
        cast<TypedAttr>(dropSignOfConstant(constant.getValue())));
  } else if (isa<AllocBufferOp>(op) && holdsUnsigned(op->getResultTypes()[0])) {
    op->setAttr(kUnsignedAttr, UnitAttr::get(op->getContext()));
  }
}

/// Changes the type of `value` if `owner` allows it, and gives each user the
/// type that it needs.
static void dropSignOfValue(Value value, Operation *owner) {
  Type old = value.getType(), signless = dropSign(old);
  if (old == signless)
    return;
  if (ignoresSigns(owner))
    value.setType(signless);
  for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
    Operation *user = use.getOwner();
    ImplicitLocOpBuilder b(user->getLoc(), user);
    Type wanted = ignoresSigns(user) ? signless : old;
    if (wanted != value.getType())
      use.set(UnrealizedConversionCastOp::create(b, wanted, use.get())
                  .getResult(0));
    // Or a message would show 255 as -1.
    if (isa<CheckOp>(user) && holdsUnsigned(old) && !old.isInteger(64))
      use.set(arith::ExtUIOp::create(b, b.getI64Type(), use.get()));
  }
}

static bool onlyChangesSign(Operation *op) {
  if (!isa<UnrealizedConversionCastOp, tensor::BitcastOp, vector::BitCastOp>(
          op) ||
      op->getNumOperands() != 1 || op->getNumResults() != 1)
    return false;
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  return from != to && dropSign(from) == dropSign(to);
}

namespace {
struct MakeSignless : tir::impl::MakeSignlessPassBase<MakeSignless> {
  void runOnOperation() override {
    // Collected first, so that the casts that this adds are left alone.
    SmallVector<Operation *> ops, casts;
    getOperation().walk([&](Operation *op) {
      ops.push_back(op);
      if (onlyChangesSign(op))
        casts.push_back(op);
    });
    for (Operation *op : ops) {
      dropSignsOfAttributes(op);
      for (Value result : op->getResults())
        dropSignOfValue(result, op);
      for (Region &region : op->getRegions())
        for (Block &block : region)
          for (Value argument : block.getArguments())
            dropSignOfValue(argument, op);
    }
    for (Operation *op : casts) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  }
};
} // namespace
