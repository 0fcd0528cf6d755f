//===- ComplexLanes.cpp - Vectors of complex numbers ----------------------===//
//
// A vector holds the parts as memory does, each real one before its imaginary
// one. So a load, a store and a sum move nothing between lanes.
//
//===----------------------------------------------------------------------===//

#include "Lanes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tir;

/// `size` elements of `first` and then `second`, as `pick` numbers them.
static Value shuffleParts(ImplicitLocOpBuilder &b, Value first, Value second,
                          int64_t size, function_ref<int64_t(int64_t)> pick) {
  return vector::ShuffleOp::create(b, first, second,
                                   llvm::map_to_vector(llvm::seq(size), pick));
}

Value Lanes::interleave(Value real, Value imaginary) {
  ImplicitLocOpBuilder b(real.getLoc(), builder);
  return shuffleParts(b, real, imaginary, 2 * count,
                      [&](int64_t i) { return i / 2 + i % 2 * count; });
}

Value Lanes::getMaskFor(Value vector, Value mask) {
  return cast<VectorType>(vector.getType()).getNumElements() == count
             ? mask
             : interleave(mask, mask);
}

Value Lanes::broadcastComplex(Value scalar) {
  ImplicitLocOpBuilder b(scalar.getLoc(), builder);
  auto spread = [&](Value part) {
    return vector::BroadcastOp::create(b, getType(part.getType()), part);
  };
  Value real = spread(complex::ReOp::create(b, scalar));
  return interleave(real, spread(complex::ImOp::create(b, scalar)));
}

/// `(a + bi) (c + di)` is `(ac - bd) + (ad + bc)i`, each step rounded.
static Value multiplyComplex(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  int64_t size = cast<VectorType>(lhs.getType()).getNumElements();
  auto move = [&](Value parts, function_ref<int64_t(int64_t)> pick) {
    return shuffleParts(b, parts, parts, size, pick);
  };
  Value straight = arith::MulFOp::create(
      b, move(lhs, [](int64_t i) { return i & ~1; }), rhs);
  Value swapped = move(rhs, [](int64_t i) { return i ^ 1; });
  Value crossed = arith::MulFOp::create(
      b, move(lhs, [](int64_t i) { return i | 1; }), swapped);
  Value real = arith::SubFOp::create(b, straight, crossed);
  return shuffleParts(b, real, arith::AddFOp::create(b, straight, crossed),
                      size, [&](int64_t i) { return i + i % 2 * size; });
}

Value Lanes::emitComplex(Operation *op) {
  if (!isa<complex::ComplexDialect>(op->getDialect()))
    return nullptr;
  ImplicitLocOpBuilder b(op->getLoc(), builder);
  Value first = getVector(op->getOperand(0));
  if (isa<complex::ReOp, complex::ImOp>(op))
    return shuffleParts(b, first, first, count, [&](int64_t i) {
      return 2 * i + isa<complex::ImOp>(op);
    });
  Value second = getVector(op->getOperand(1));
  if (isa<complex::CreateOp>(op))
    return interleave(first, second);
  if (isa<complex::AddOp>(op))
    return arith::AddFOp::create(b, first, second);
  if (isa<complex::SubOp>(op))
    return arith::SubFOp::create(b, first, second);
  // The factor that is the same in all lanes costs nothing to take apart.
  return varies(op->getOperand(1)) ? multiplyComplex(b, first, second)
                                   : multiplyComplex(b, second, first);
}
