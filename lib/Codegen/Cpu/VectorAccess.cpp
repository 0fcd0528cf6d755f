//===- VectorAccess.cpp - Indices, loads and stores across lanes ----------===//

#include "Lanes.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Panels.h"
#include "Dialect/Tir/Utils/Complex.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "VectorLoops.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tir;

Lanes::Lanes(ForOp loop, int64_t count)
    : builder(loop), lane(loop.getInductionVar()), count(count) {}

Value Lanes::getVector(Value value) {
  if (value == lane)
    return vector::StepOp::create(builder, value.getLoc(),
                                  getType(value.getType()));
  if (Value vector = vectors.lookup(value))
    return vector;
  if (isa<ComplexType>(value.getType()))
    return broadcastComplex(scalars.lookupOrDefault(value));
  return vector::BroadcastOp::create(builder, value.getLoc(),
                                     getType(value.getType()),
                                     scalars.lookupOrDefault(value));
}

Value Lanes::getVector(const IndexExpr &expr, Location loc) {
  auto lookUp = [&](Value value) { return getVector(value); };
  return IndexEmitter{builder, loc, getType(builder.getIndexType()), lookUp}
      .emit(expr);
}

Value Lanes::getMask(const Condition &condition, Location loc) {
  IndexExpr last = condition.expr + IndexExpr(lane);
  if (condition.isEquality || varies(last)) {
    auto lookUp = [&](Value value) { return getVector(value); };
    return IndexEmitter{builder, loc, getType(builder.getIndexType()), lookUp}
        .emit(condition);
  }
  // Clamped, because the lowering of the mask compares in 32 bits.
  auto scalar = [&](const IndexExpr &expr) {
    return builder.createOrFold<IndexOp>(loc, getScalar(expr));
  };
  Value size =
      arith::MinSIOp::create(builder, loc, scalar(last + 1), scalar(count));
  size = arith::MaxSIOp::create(builder, loc, size, scalar(0));
  return vector::CreateMaskOp::create(
      builder, loc, getType(builder.getI1Type()), ValueRange(size));
}

IndexExpr Lanes::getScalar(const IndexExpr &expr) const {
  return expr.mapLeaves([&](const Atom &leaf) {
    return IndexExpr(scalars.lookupOrDefault(leaf.getValue()));
  });
}

Value Lanes::getZeros(Type element, Location loc) {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getZeroAttr(getType(element)));
}

/// Where the lanes of an access are.
struct Lanes::Address {
  Value buffer;
  /// Of the first lane, or of what `offsets` count from.
  SmallVector<Value> indices;
  /// Null if the lanes are consecutive.
  Value offsets;
  /// Whether lanes that are masked off may be read and written back.
  bool isOwned = false;
  /// The `offsets`, if they are constants.
  SmallVector<int64_t> places = {};
};

/// Whether no other thread can touch `buffer` while `op` does.
static bool isThreadPrivate(Value buffer, Operation *op) {
  if (!buffer.getDefiningOp<AllocBufferOp>())
    return false;
  for (; op->getBlock() != buffer.getParentBlock(); op = op->getParentOp()) {
    auto loop = dyn_cast<ForOp>(op->getParentOp());
    if (loop ? loop.getKind() == LoopKind::Parallel
             : !isa<IfOp>(op->getParentOp()))
      return false;
  }
  return true;
}

static bool hasSpareLanes(StoreOp store) {
  auto branch = dyn_cast<IfOp>(store->getParentOp());
  auto loop = branch ? dyn_cast<ForOp>(branch->getParentOp()) : nullptr;
  Value buffer = store.getBuffer();
  if (!loop || loop.getKind() != LoopKind::Vectorized ||
      branch.getElseBlock() || !isPlainTemporary(buffer))
    return false;
  Access off = collectAccesses(store).front();
  auto isMask = [&](const Condition &guard) {
    return differsByLane(guard.expr, loop);
  };
  Condition *mask = llvm::find_if(off.domain.guards, isMask);
  if (llvm::count_if(off.domain.guards, isMask) != 1 || mask->isEquality)
    return false;
  *mask = mask->negate().front();
  Aliasing aliasing;
  return llvm::none_of(collectAccessesTo(buffer), [&](const Access &other) {
    return other.isWrite &&
           findDependence(aliasing, off, other, buffer.getParentBlock());
  });
}

void tir::markSpareLanes(Operation *root) {
  root->walk([](StoreOp store) {
    if (hasSpareLanes(store))
      store->setAttr(kSpareLanesMark, UnitAttr::get(store.getContext()));
  });
}

/// The value of `expr` in each lane, or nothing if those are no constants.
static SmallVector<int64_t> evaluateByLane(const IndexExpr &expr, Value lane,
                                           int64_t count) {
  SmallVector<int64_t> values;
  for (int64_t i : llvm::seq(count)) {
    std::optional<int64_t> value = expr.substitute(lane, i).asConstant();
    if (!value || !llvm::isInt<32>(*value))
      return {};
    values.push_back(*value);
  }
  return values;
}

Lanes::Address Lanes::getAddress(IndexedOpInterface op, Value buffer) {
  Location loc = op.getLoc();
  SmallVector<IndexExpr> indices = op.getExprs();
  if (widened.contains(buffer))
    indices.emplace_back(lane);
  Address address = {scalars.lookupOrDefault(buffer), {}, nullptr};
  auto type = cast<MemRefType>(address.buffer.getType());
  auto addIndex = [&](const IndexExpr &index) {
    address.indices.push_back(
        builder.createOrFold<IndexOp>(loc, getScalar(index)));
  };

  bool isComplex = isa<ComplexType>(type.getElementType());
  if (!indices.empty() && type.isLastDimUnitStride() && !isComplex) {
    SmallVector<IndexExpr> first = indices;
    first.back() = first.back() - IndexExpr(lane);
    // The digits of a fused loop cost less as the one number that they make.
    bool hasDigits = type.hasStaticShape() &&
                     llvm::count_if(first, [](const IndexExpr &index) {
                       return index.anyAtom(std::mem_fn(&Atom::isDivision));
                     }) > 1;
    if (!hasDigits && llvm::none_of(first, [&](const IndexExpr &index) {
          return varies(index);
        })) {
      llvm::for_each(first, addIndex);
      address.isOwned =
          isThreadPrivate(buffer, op) &&
          !type.isDynamicDim(type.getRank() - 1) &&
          getInterval(indices.back()).isWithin(0, type.getShape().back() - 1);
      return address;
    }
  }

  // Seen flat, the lanes of a fused loop may be consecutive after all.
  auto metadata =
      memref::ExtractStridedMetadataOp::create(builder, loc, address.buffer);
  auto toExpr = [](OpFoldResult value) {
    std::optional<int64_t> constant = getConstantIntValue(value);
    return constant ? IndexExpr(*constant) : IndexExpr(cast<Value>(value));
  };
  IndexExpr flat = toExpr(metadata.getConstifiedMixedOffset());
  for (auto [index, stride] :
       llvm::zip_equal(indices, metadata.getConstifiedMixedStrides()))
    flat = flat + index * toExpr(stride);
  flat = simplify(flat);
  Type part = getPartType(type.getElementType());
  auto flatType = MemRefType::get({ShapedType::kDynamic}, part, AffineMap(),
                                  type.getMemorySpace());
  // Both have the same descriptor.
  Value base = metadata.getBaseBuffer();
  if (isComplex)
    base = UnrealizedConversionCastOp::create(
               builder, loc, Type(flatType.clone({}, part)), base)
               .getResult(0);
  Value unlimited = builder.createOrFold<IndexOp>(
      loc, IndexExpr(std::numeric_limits<int64_t>::max()));
  address.buffer = memref::ReinterpretCastOp::create(
      builder, loc, flatType, base, builder.getIndexAttr(0),
      ArrayRef<OpFoldResult>(unlimited),
      ArrayRef<OpFoldResult>(builder.getIndexAttr(1)));
  IndexExpr varying =
      flat.selectTerms([&](const Term &term) { return varies(term.atom); });
  addIndex((flat - varying) * (isComplex ? 2 : 1));
  if (isComplex && varying != IndexExpr(lane)) {
    Value real = getVector(varying * 2, loc);
    address.offsets = interleave(real, getVector(varying * 2 + 1, loc));
    return address;
  }
  if (varying != IndexExpr(lane)) {
    address.offsets = getVector(varying, loc);
    address.places = evaluateByLane(varying, lane, count);
  }
  return address;
}

static Value orAllLanes(Lanes &lanes, Value mask, Location loc) {
  if (mask)
    return mask;
  VectorType type = lanes.getType(lanes.builder.getI1Type());
  return arith::ConstantOp::create(lanes.builder, loc,
                                   DenseElementsAttr::get(type, true));
}

/// A vector of i1 is packed into bits, and a buffer of them is not. So that is
/// seen as one of bytes, by a cast that ends where both become descriptors.
static Value asStored(OpBuilder &builder, Location loc, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (!type.getElementType().isInteger(1))
    return buffer;
  return UnrealizedConversionCastOp::create(
             builder, loc, Type(type.clone(builder.getI8Type())), buffer)
      .getResult(0);
}

Value Lanes::emitLoadOfPanels(LoadOp load, Value mask) {
  SmallVector<IndexExpr> indices =
      llvm::map_to_vector(load.getExprs(), simplify);
  int64_t width = findPanelWidth(indices, lane);
  Value buffer = scalars.lookupOrDefault(load.getBuffer());
  if (width < 2 || widened.contains(load.getBuffer()) ||
      load.getType().isInteger(1) || isa<ComplexType>(load.getType()) ||
      !cast<MemRefType>(buffer.getType()).isLastDimUnitStride() ||
      llvm::any_of(
          indices,
          [&](const IndexExpr &index) {
            return varies(index.substitute(lane, 0));
          }))
    return nullptr;

  ImplicitLocOpBuilder b(load.getLoc(), builder);
  Value all = getZeros(load.getType(), b.getLoc());
  for (int64_t begin = 0, one = 1; begin < count; begin += width) {
    int64_t length = std::min(width, count - begin);
    auto type = VectorType::get(length, load.getType());
    SmallVector<Value> first =
        llvm::map_to_vector(indices, [&](const IndexExpr &index) {
          return b.createOrFold<IndexOp>(
              getScalar(index.substitute(lane, begin)));
        });
    Value part;
    if (mask) {
      Value active =
          vector::ExtractStridedSliceOp::create(b, mask, begin, length, one);
      part = vector::MaskedLoadOp::create(
          b, type, buffer, first, active,
          arith::ConstantOp::create(b, b.getZeroAttr(type)));
    } else {
      part = vector::LoadOp::create(b, type, buffer, first);
    }
    all = vector::InsertStridedSliceOp::create(b, part, all, begin, one);
  }
  return all;
}

void Lanes::emitLoad(LoadOp load, Value mask) {
  Location loc = load.getLoc();
  if (!widened.contains(load.getBuffer()) &&
      llvm::none_of(load.getSymbols(),
                    [&](Value value) { return varies(value); })) {
    builder.clone(*load, scalars);
    return;
  }
  if (Value joined = emitLoadOfPanels(load, mask)) {
    vectors[load] = joined;
    return;
  }
  auto [buffer, indices, offsets, isOwned, places] =
      getAddress(load, load.getBuffer());
  buffer = asStored(builder, loc, buffer);
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  if (isa<ComplexType>(load.getType())) {
    element = load.getType();
    if (mask || offsets)
      mask = getMaskFor(getZeros(element, loc), orAllLanes(*this, mask, loc));
  }
  VectorType type = getType(element);
  Value result;
  // Up to this stride, to load all and pick is faster than to gather.
  constexpr int64_t kMaxStride = 4;
  int64_t first = places.empty() ? 0 : *llvm::min_element(places);
  int64_t reach = places.empty() ? 0 : *llvm::max_element(places) - first;
  if (!places.empty() && !mask && reach <= kMaxStride * (count - 1)) {
    Value all = vector::LoadOp::create(
        builder, loc, VectorType::get(reach + 1, element), buffer,
        builder.createOrFold<IndexOp>(loc, IndexExpr(indices[0]) + first));
    for (int64_t &place : places)
      place -= first;
    result = vector::ShuffleOp::create(builder, loc, all, all, places);
  } else if (offsets)
    result = vector::GatherOp::create(builder, loc, type, buffer, indices,
                                      offsets, orAllLanes(*this, mask, loc),
                                      getZeros(element, loc));
  else if (mask && !isOwned)
    result = vector::MaskedLoadOp::create(builder, loc, type, buffer, indices,
                                          mask, getZeros(element, loc));
  else
    result = vector::LoadOp::create(builder, loc, type, buffer, indices);
  if (element != load.getType())
    result = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne,
                                   result, getZeros(element, loc));
  vectors[load] = result;
}

void Lanes::emitStore(StoreOp store, Value mask) {
  Location loc = store.getLoc();
  Value value = getVector(store.getValue());
  auto [buffer, indices, offsets, isOwned, places] =
      getAddress(store, store.getBuffer());
  if (store.getValue().getType().isInteger(1)) {
    buffer = asStored(builder, loc, buffer);
    value = arith::ExtUIOp::create(builder, loc, getType(builder.getI8Type()),
                                   value);
  }
  if (isa<ComplexType>(store.getValue().getType()) && (mask || offsets))
    mask = getMaskFor(value, orAllLanes(*this, mask, loc));
  if (offsets) {
    vector::ScatterOp::create(builder, loc, Type(), buffer, indices, offsets,
                              orAllLanes(*this, mask, loc), value);
    return;
  }
  if (mask && !isOwned) {
    vector::MaskedStoreOp::create(builder, loc, buffer, indices, mask, value);
    return;
  }
  // LLVM keeps a tile in registers only if it is never stored under a mask.
  if (mask && !store->hasAttr(kSpareLanesMark)) {
    Value old = vector::LoadOp::create(
        builder, loc, cast<VectorType>(value.getType()), buffer, indices);
    value = arith::SelectOp::create(builder, loc, mask, value, old);
  }
  vector::StoreOp::create(builder, loc, value, buffer, indices);
}
