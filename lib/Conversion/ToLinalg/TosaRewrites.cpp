//===- TosaRewrites.cpp - TOSA ops that are converted here ----------------===//

#include "Graph/StageBuilder.h"
#include "Rewriting.h"
#include "Tosa.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace mlir::tir;

/// The elements of a quantized constant have only its storage type.
static void convertTosa(tosa::ConstOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto values = cast<TypedAttr>(op.getValues());
  auto type = cast<ShapedType>(getSignless(values.getType()));
  if (auto dense = dyn_cast<DenseElementsAttr>(values))
    values = dense.bitcast(type.getElementType());
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(values))
    values = DenseResourceElementsAttr::get(type, resource.getRawHandle());
  replaceWithCast(op, arith::ConstantOp::create(b, values));
}

/// Upstream's chain of `insert_slice` could not be fused.
static void convertTosa(tosa::ConcatOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceWithCast(op,
                  tensor::ConcatOp::create(b, op.getAxis(), op.getInput1()));
}

/// Upstream's loops would take one row at a time, on one thread.
static void convertTosa(tosa::ScatterOp op) {
  auto locate = [&](ImplicitLocOpBuilder &b, ValueRange at) {
    Value row = tensor::ExtractOp::create(b, op.getIndices(), at.drop_back());
    return SmallVector<Value>{
        at[0], arith::IndexCastOp::create(b, b.getIndexType(), row), at[2]};
  };
  replaceWithCast(op,
                  createScatter(op, op.getInput(), op.getValuesIn(), locate));
}

static Value castUnsigned(ImplicitLocOpBuilder &b, Value x, Type to) {
  if (isa<FloatType>(x.getType()))
    return arith::FPToUIOp::create(b, to, math::RoundEvenOp::create(b, x));
  if (isa<FloatType>(to))
    return arith::UIToFPOp::create(b, to, x);
  return arith::ExtUIOp::create(b, to, x);
}

/// Takes a cast whose result depends on a type's being unsigned.
static bool convertUnsignedCast(tosa::CastOp op) {
  Type from = getElementTypeOrSelf(op.getInput());
  Type to = getElementTypeOrSelf(op.getOutput());
  bool readsUnsigned = from.isUnsignedInteger() &&
                       (isa<FloatType>(to) || to.getIntOrFloatBitWidth() >
                                                  from.getIntOrFloatBitWidth());
  if (!readsUnsigned && !(isa<FloatType>(from) && to.isUnsignedInteger()))
    return false;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  to = getSignless(to);
  replaceWithCast(op,
                  mapElements(op, castSign(b, op.getInput(), getSignless(from)),
                              to, [&](auto &inner, Value x) {
                                return castUnsigned(inner, x, to);
                              }));
  return true;
}

/// Takes a table of 8 bits. Upstream's subscript is the same, but is not proved
/// to be in bounds, and would be checked.
static bool convertByteTable(tosa::TableOp op) {
  Type byte = getElementTypeOrSelf(op.getInput1());
  if (!byte.isSignlessInteger(8) || op.getType().getElementType() != byte ||
      getElementTypeOrSelf(op.getTable()) != byte)
    return false;
  auto lookUp = [&](ImplicitLocOpBuilder &b, Value x) -> Value {
    Value bits = arith::XOrIOp::create(
        b, x, arith::ConstantIntOp::create(b, byte, INT8_MIN));
    Value place = arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
    return tensor::ExtractOp::create(b, op.getTable(), place);
  };
  replaceWithCast(op, mapElements(op, op.getInput1(), byte, lookUp));
  return true;
}

/// Takes a tile with several dynamic sizes, for which upstream's reshape would
/// not verify.
static bool convertDynamicTile(tosa::TileOp op) {
  SmallVector<int64_t> counts;
  auto type = cast<RankedTensorType>(op.getInput1().getType());
  if (type.getNumDynamicDims() < 2 || failed(op.getConstantMultiples(counts)) ||
      llvm::any_of(counts, [](int64_t count) { return count < 0; }))
    return false;
  Builder builder(op);
  SmallVector<OpFoldResult> sizes;
  SmallVector<AffineExpr> inner;
  SmallVector<ReassociationIndices> pairs;
  for (auto [count, size] :
       llvm::zip_equal(counts, graph::getSizes(op, op.getInput1()))) {
    auto first = static_cast<int64_t>(sizes.size());
    sizes.append({builder.getIndexAttr(count), size});
    inner.push_back(builder.getAffineDimExpr(first + 1));
    pairs.push_back({first, first + 1});
  }
  graph::StageBuilder b(op, sizes);
  AffineMap read = AffineMap::get(sizes.size(), 0, inner, b.getContext());
  graph::Operand copies = b.map("tile", b.getMultiDimIdentityMap(sizes.size()),
                                type.getElementType(), {{op.getInput1(), read}},
                                [](ValueRange x) { return x[0]; });
  replaceWithCast(op, tensor::CollapseShapeOp::create(b, copies.value, pairs));
  return true;
}

static MemRefType getVariableBuffer(tosa::VariableOp variable) {
  RankedTensorType type = tosa::getVariableType(variable);
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// A variable with no initial value starts as zeros.
static void convertTosa(tosa::VariableOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Attribute start = op.getInitialValueAttr();
  memref::GlobalOp::create(
      b, op.getSymName(), b.getStringAttr("private"), getVariableBuffer(op),
      start ? start : b.getZeroAttr(tosa::getVariableType(op)),
      /*constant=*/false, /*alignment=*/b.getI64IntegerAttr(64));
  op.erase();
}

static TypedValue<MemRefType> getVariable(ImplicitLocOpBuilder &b,
                                          Operation *user, StringAttr name) {
  // The variable itself may have been converted, or not yet.
  MemRefType type;
  SymbolTable::getNearestSymbolTable(user)->walk([&](Operation *op) {
    if (auto variable = dyn_cast<tosa::VariableOp>(op);
        variable && variable.getSymNameAttr() == name)
      type = getVariableBuffer(variable);
    if (auto global = dyn_cast<memref::GlobalOp>(op);
        global && global.getSymNameAttr() == name)
      type = global.getType();
    return type ? WalkResult::interrupt() : WalkResult::advance();
  });
  return memref::GetGlobalOp::create(b, type, name.getValue());
}

/// A copy, where upstream's `ml_program.global_load` would be the variable's
/// own buffer, and change with the next write.
static void convertTosa(tosa::VariableReadOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  TypedValue<MemRefType> buffer = getVariable(b, op, op.getNameAttr());
  auto type = RankedTensorType::get(buffer.getType().getShape(),
                                    buffer.getType().getElementType());
  Value view =
      bufferization::ToTensorOp::create(b, type, buffer, /*restrict=*/true);
  replaceWithCast(
      op, bufferization::AllocTensorOp::create(b, type, ValueRange(), view));
}

static void convertTosa(tosa::VariableWriteOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  TypedValue<MemRefType> buffer = getVariable(b, op, op.getNameAttr());
  Value value = b.createOrFold<tensor::CastOp>(
      op.getInput1().getType().clone(buffer.getType().getShape()),
      op.getInput1());
  bufferization::MaterializeInDestinationOp::create(b, value, buffer)
      .setWritable(true);
  op.erase();
}

bool tir::convertTosaDirectly(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<tosa::ConcatOp, tosa::ConstOp, tosa::ScatterOp, tosa::VariableOp,
            tosa::VariableReadOp, tosa::VariableWriteOp>([](auto known) {
        convertTosa(known);
        return true;
      })
      .Case<tosa::CastOp>(convertUnsignedCast)
      .Case<tosa::TableOp>(convertByteTable)
      .Case<tosa::TileOp>(convertDynamicTile)
      .Default(false);
}
