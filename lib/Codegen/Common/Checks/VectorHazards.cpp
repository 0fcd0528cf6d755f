//===- VectorHazards.cpp - Checks of upstream's vector accesses -----------===//

#include "Checks.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/IndexCode.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

static SmallVector<IndexExpr> toExprs(ValueRange indices) {
  return llvm::map_to_vector(indices,
                             [](Value index) { return IndexExpr(index); });
}

void tir::checkSpan(Operation *op, Value buffer, Value value,
                    ValueRange indices) {
  SmallVector<IndexExpr> subscripts = toExprs(indices);
  bool isWrite = value.getDefiningOp() != op;
  checkSubscripts(op, buffer, isWrite, subscripts);
  auto vector = dyn_cast<VectorType>(value.getType());
  if (!vector || vector == getElementTypeOrSelf(buffer))
    return;
  for (auto [index, lanes] :
       llvm::zip(llvm::reverse(subscripts), llvm::reverse(vector.getShape())))
    index = index + (lanes - 1);
  checkSubscripts(op, buffer, isWrite, subscripts);
}

static Value flatten(ImplicitLocOpBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return b.createOrFold<vector::ShapeCastOp>(
      VectorType::get(type.getNumElements(), type.getElementType()), vector);
}

/// Calls `check` with a point that runs for each lane that `mask` has on, and
/// with the number of that lane.
static void forEachLane(Operation *op, Value mask,
                        function_ref<void(Operation *, Value)> check) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value flat = flatten(b, mask);
  auto loop = ForOp::create(b, "lane",
                            cast<VectorType>(flat.getType()).getNumElements());
  b.setInsertionPointToStart(loop.getBody());
  Value lane = loop.getInductionVar();
  auto branch = scf::IfOp::create(
      b, vector::ExtractOp::create(b, flat, OpFoldResult(lane)));
  check(branch.thenYield(), lane);
}

static void checkMasked(Operation *op, Value buffer, ValueRange indices,
                        Value mask) {
  forEachLane(op, mask, [&](Operation *point, Value lane) {
    SmallVector<IndexExpr> subscripts = toExprs(indices);
    IndexExpr rest(lane);
    for (auto [index, lanes] : llvm::zip(
             llvm::reverse(subscripts),
             llvm::reverse(cast<VectorType>(mask.getType()).getShape()))) {
      index = index + rest.mod(lanes);
      rest = rest.floorDiv(lanes);
    }
    checkSubscripts(point, buffer, op->getNumResults() == 0, subscripts);
  });
}

/// Checks the element that is `offset` after that at `indices`. In a dense
/// buffer it may be in another row.
static void checkOffset(Operation *point, Value buffer, bool isWrite,
                        ValueRange indices, Value offset) {
  SmallVector<IndexExpr> subscripts = toExprs(indices);
  if (subscripts.empty()) {
    ImplicitLocOpBuilder b(point->getLoc(), point);
    CheckOp::create(b,
                    arith::CmpIOp::create(b, arith::CmpIPredicate::eq, offset,
                                          toValue(0, point)),
                    "the offset {} is out of bounds for one element", offset);
    return;
  }
  subscripts.back() = subscripts.back() + IndexExpr(offset);
  SmallVector<IndexExpr> shape = getShape(buffer);
  if (cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    for (size_t dim = shape.size() - 1; dim > 0; --dim) {
      IndexExpr index(toValue(subscripts[dim], point));
      subscripts[dim - 1] = subscripts[dim - 1] + index.floorDiv(shape[dim]);
      subscripts[dim] = index.mod(shape[dim]);
    }
  checkSubscripts(point, buffer, isWrite, subscripts);
}

template <typename OpTy>
static void checkGather(OpTy op) {
  forEachLane(op, op.getMask(), [&](Operation *point, Value lane) {
    ImplicitLocOpBuilder b(op.getLoc(), point);
    Value offset = vector::ExtractOp::create(b, flatten(b, op.getIndices()),
                                             OpFoldResult(lane));
    if (!offset.getType().isIndex())
      offset = arith::IndexCastOp::create(b, b.getIndexType(), offset);
    checkOffset(point, op.getBase(), op->getNumResults() == 0, op.getOffsets(),
                offset);
  });
}

/// These touch as many consecutive elements as there are lanes on.
template <typename OpTy>
static void checkCompressed(OpTy op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value flat = flatten(b, op.getMask());
  Value ones = arith::ExtUIOp::create(
      b, cast<VectorType>(flat.getType()).clone(b.getI32Type()), flat);
  Value count = arith::IndexCastOp::create(
      b, b.getIndexType(),
      vector::ReductionOp::create(b, vector::CombiningKind::ADD, ones));
  auto loop = ForOp::create(b, "lane", IndexExpr(count));
  checkOffset(loop.getBody()->getTerminator(), op.getBase(),
              op->getNumResults() == 0, op.getIndices(),
              loop.getInductionVar());
}

/// A transfer pads what is past the end, but where it claims to be in bounds.
/// It never looks at the start.
static void checkTransfer(VectorTransferOpInterface op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<IndexExpr> first = toExprs(op.getIndices()), last = first;
  SmallVector<unsigned> claimed =
      llvm::to_vector(llvm::seq<unsigned>(first.size()));
  SmallVector<bool> inBounds = op.getInBoundsValues();
  SmallVector<IndexExpr> shape = getShape(op.getBase());
  for (auto [axis, result] :
       llvm::enumerate(op.getPermutationMap().getResults())) {
    auto along = dyn_cast<AffineDimExpr>(result);
    if (!along)
      continue;
    unsigned dim = along.getPosition();
    // Under a mask, the claim is only for the lanes that are on.
    inBounds[axis] &= !op.getMask();
    if (inBounds[axis]) {
      last[dim] = last[dim] + (op.getVectorType().getDimSize(axis) - 1);
      continue;
    }
    llvm::erase(claimed, dim);
    // The lowering compares the distance to the end in 32 bits.
    Value index = op.getIndices()[dim];
    CheckOp::create(
        b,
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index,
                              toValue(shape[dim] + (int64_t(1) << 30), op)),
        "a transfer starts at the index {}, which is out of bounds", index);
  }
  op->setAttr(op.getInBoundsAttrName(), b.getBoolArrayAttr(inBounds));
  if (claimed.empty())
    return;
  for (ArrayRef<IndexExpr> corner : {first, last})
    checkSubscripts(op, op.getBase(), op->getNumResults() == 0, corner,
                    claimed);
}

/// Checks `count` consecutive elements, unless that is 0.
static void checkRun(Operation *op, Value buffer, bool isWrite,
                     ValueRange indices, const IndexExpr &count) {
  OpBuilder builder(op);
  Operation *point =
      IfOp::create(builder, op->getLoc(), Condition::less(0, count))
          .getThenBlock()
          ->getTerminator();
  for (const IndexExpr &offset : {IndexExpr(0), count - 1})
    checkOffset(point, buffer, isWrite, indices, toValue(offset, point));
}

static void checkAsyncCopy(nvgpu::DeviceAsyncCopyOp copy) {
  IndexExpr count = copy.getDstElements().getSExtValue();
  Value read = copy.getSrcElements();
  checkRun(copy, copy.getSrc(), /*isWrite=*/false, copy.getSrcIndices(),
           read ? IndexExpr(read) : count);
  checkRun(copy, copy.getDst(), /*isWrite=*/true, copy.getDstIndices(), count);
}

/// Each thread names a row of 16 bytes.
static void checkMatrixLoad(nvgpu::LdMatrixOp load) {
  Value buffer = load.getSrcMemref();
  checkRun(load, buffer, /*isWrite=*/false, load.getIndices(),
           16 / getStorageBytes(getElementTypeOrSelf(buffer)).value_or(1));
}

template <typename OpTy>
static void checkPosition(OpTy op, VectorType type) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (auto [position, size] :
       llvm::zip(op.getMixedPosition(), type.getShape()))
    if (auto lane = dyn_cast<Value>(position))
      CheckOp::create(b,
                      arith::CmpIOp::create(b, arith::CmpIPredicate::ult, lane,
                                            toValue(size, op)),
                      "the position {} is out of bounds for a vector of " +
                          std::to_string(size),
                      lane);
}

bool tir::isVectorAccess(Operation *op) {
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return extract.hasDynamicPosition();
  if (auto insert = dyn_cast<vector::InsertOp>(op))
    return insert.hasDynamicPosition();
  return isa<vector::LoadOp, vector::StoreOp, vector::MaskedLoadOp,
             vector::MaskedStoreOp, vector::GatherOp, vector::ScatterOp,
             vector::ExpandLoadOp, vector::CompressStoreOp,
             VectorTransferOpInterface, nvgpu::DeviceAsyncCopyOp,
             nvgpu::LdMatrixOp>(op) &&
         !isa<vector::MaskOp>(op->getParentOp()) &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>);
}

void tir::checkVectorAccess(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([](vector::LoadOp load) {
        checkSpan(load, load.getBase(), load, load.getIndices());
      })
      .Case([](vector::StoreOp store) {
        checkSpan(store, store.getBase(), store.getValueToStore(),
                  store.getIndices());
      })
      .Case<vector::MaskedLoadOp, vector::MaskedStoreOp>([](auto access) {
        checkMasked(access, access.getBase(), access.getIndices(),
                    access.getMask());
      })
      .Case<vector::GatherOp, vector::ScatterOp>(
          [](auto access) { checkGather(access); })
      .Case<vector::ExpandLoadOp, vector::CompressStoreOp>(
          [](auto access) { checkCompressed(access); })
      .Case([](vector::ExtractOp extract) {
        checkPosition(extract, extract.getSourceVectorType());
      })
      .Case([](vector::InsertOp insert) {
        checkPosition(insert, insert.getDestVectorType());
      })
      .Case(checkAsyncCopy)
      .Case(checkMatrixLoad)
      .Case(checkTransfer);
}
