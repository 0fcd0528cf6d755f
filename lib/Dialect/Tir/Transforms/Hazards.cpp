//===- Hazards.cpp - What can crash, but loads and stores -----------------===//

#include "Lowering.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;
using Relation = arith::CmpIPredicate;

void tir::checkSubscripts(Operation *op, Value buffer, bool isWrite,
                          ArrayRef<IndexExpr> subscripts) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> indices, sizes;
  Value inside;
  for (auto [index, size] : llvm::zip_equal(subscripts, getShape(buffer))) {
    indices.push_back(toValue(index, op));
    sizes.push_back(toValue(size, op));
    // Unsigned, so that a negative index is too large.
    Value below =
        arith::CmpIOp::create(b, Relation::ult, indices.back(), sizes.back());
    inside = inside ? arith::AndIOp::create(b, inside, below) : below;
  }
  if (!inside)
    return;
  SmallVector<StringRef> holes(indices.size(), "{}");
  std::string message =
      (isWrite ? "write to " : "read of ") +
      CheckOp::escape(getBufferName(buffer)) + "[" + llvm::join(holes, ", ") +
      "] is out of bounds for its shape " + llvm::join(holes, "x");
  indices.append(sizes);
  CheckOp::create(b, inside, message, indices);
}

/// Checks the first and the last element of `value`, which may be a vector.
static void checkSpan(Operation *op, Value buffer, Value value,
                      ValueRange indices) {
  auto subscripts = llvm::map_to_vector(
      indices, [](Value index) { return IndexExpr(index); });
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

static bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
             arith::CeilDivSIOp, index::DivSOp, index::RemSOp,
             index::FloorDivSOp, index::CeilDivSOp>(op);
}

static bool isUnsafeDivision(Operation *op) {
  APInt divisor;
  return (isSignedDivision(op) ||
          isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp, index::DivUOp,
              index::RemUOp, index::CeilDivUOp>(op)) &&
         !isa<TensorType>(op->getResult(0).getType()) &&
         (!matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
          !divisor.isStrictlyPositive());
}

static void checkDivision(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Type type = getElementTypeOrSelf(lhs);
  auto vector = dyn_cast<VectorType>(lhs.getType());
  ImplicitLocOpBuilder b(op->getLoc(), op);
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto differs = [&](Value value, const APInt &number) -> Value {
    TypedAttr constant = IntegerAttr::get(type, number);
    if (vector)
      constant = SplatElementsAttr::get(vector, constant);
    return arith::CmpIOp::create(b, Relation::ne, value,
                                 arith::ConstantOp::create(b, constant));
  };
  Value isDefined = differs(rhs, APInt::getZero(width));
  if (isSignedDivision(op))
    isDefined = arith::AndIOp::create(
        b, isDefined,
        arith::OrIOp::create(b, differs(rhs, APInt::getAllOnes(width)),
                             differs(lhs, APInt::getSignedMinValue(width))));
  if (!vector && isElementType(type)) {
    CheckOp::create(b, isDefined, "cannot divide {} by {}",
                    ValueRange{lhs, rhs});
    return;
  }
  if (vector) {
    auto flat = VectorType::get(vector.getNumElements(), b.getI1Type());
    isDefined = vector::ReductionOp::create(
        b, vector::CombiningKind::AND,
        b.createOrFold<vector::ShapeCastOp>(flat, isDefined));
  }
  CheckOp::create(b, isDefined, "a division is by 0, or overflows",
                  ValueRange());
}

/// The divisors that are not constant in an affine op, inner ones first.
static SmallVector<AffineExpr> getDivisors(Operation *op) {
  SmallVector<AffineExpr> divisors;
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    op->getAttrOfType<AffineMapAttr>("map").getValue().walkExprs(
        [&](AffineExpr expr) {
          auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
          if (binary && expr.getKind() != AffineExprKind::Add &&
              expr.getKind() != AffineExprKind::Mul &&
              !isa<AffineConstantExpr>(binary.getRHS()))
            divisors.push_back(binary.getRHS());
        });
  return divisors;
}

/// Whether upstream can check `op`, and its types alone do not show it safe.
static bool isUnsafeForUpstream(Operation *op) {
  auto isStatic = [](Type type) {
    return cast<BaseMemRefType>(type).hasStaticShape();
  };
  if (auto view = dyn_cast<memref::SubViewOp>(op))
    return op->getNumOperands() > 1 || !isStatic(view.getSourceType());
  if (auto conversion = dyn_cast<memref::CastOp>(op))
    return !isStatic(conversion.getSource().getType()) &&
           conversion.getType().hasRank();
  if (isa<memref::CopyOp>(op))
    return !llvm::all_of(op->getOperandTypes(), isStatic);
  return isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(op);
}

bool tir::isHazard(Operation *op) {
  return isUnsafeDivision(op) || !getDivisors(op).empty() ||
         isUnsafeForUpstream(op) ||
         isa<vector::LoadOp, vector::StoreOp, affine::AffineReadOpInterface,
             affine::AffineWriteOpInterface>(op);
}

void tir::checkHazard(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto checkAffine = [&](auto access, Value value) {
    if (auto indices = affine::expandAffineMap(
            b, b.getLoc(), access.getAffineMap(), access.getMapOperands()))
      checkSpan(op, access.getMemRef(), value, *indices);
  };
  if (isUnsafeDivision(op))
    checkDivision(op);
  else if (auto load = dyn_cast<vector::LoadOp>(op))
    checkSpan(op, load.getBase(), load, load.getIndices());
  else if (auto store = dyn_cast<vector::StoreOp>(op))
    checkSpan(op, store.getBase(), store.getValueToStore(), store.getIndices());
  else if (auto read = dyn_cast<affine::AffineReadOpInterface>(op))
    checkAffine(read, read.getValue());
  else if (auto write = dyn_cast<affine::AffineWriteOpInterface>(op))
    checkAffine(write, write.getValueToStore());
  else if (isUnsafeForUpstream(op))
    cast<RuntimeVerifiableOpInterface>(op).generateRuntimeVerification(
        b, b.getLoc(), [](Operation *failed, StringRef problem) {
          return (failed->getName().getStringRef() + ": " + problem).str();
        });

  for (AffineExpr divisor : getDivisors(op)) {
    unsigned dims =
        op->getAttrOfType<AffineMapAttr>("map").getValue().getNumDims();
    Value value = affine::expandAffineExpr(b, b.getLoc(), divisor,
                                           op->getOperands().take_front(dims),
                                           op->getOperands().drop_front(dims));
    CheckOp::create(
        b, arith::CmpIOp::create(b, Relation::sgt, value, toValue(0, op)),
        "cannot divide an index by {}", value);
  }
}

bool tir::isBeyondChecks(Operation *op) {
  return !getBufferOperand(op) && !isHazard(op) &&
         !isa<memref::CopyOp, memref::ReshapeOp>(op) &&
         llvm::any_of(op->getOperands(), [&](Value buffer) {
           return isa<BaseMemRefType>(buffer.getType()) &&
                  (hasEffect<MemoryEffects::Read>(op, buffer) ||
                   hasEffect<MemoryEffects::Write>(op, buffer));
         });
}
