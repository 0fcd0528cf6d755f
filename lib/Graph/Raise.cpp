//===- Raise.cpp - Finding composite ops in plain linalg ------------------===//

#include "Raise.h"

#include "Elementwise.h"
#include "Unused.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Graph/Graph.h"
#include "tir/Graph/Passes.h"

namespace mlir::tir {
#define GEN_PASS_DEF_RAISECOMPOSITESPASS
#include "tir/Graph/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::graph;

static Element getFirstResult(Tracer &tracer, Operation *op) {
  Element whole = {op->getResult(0), {}};
  for (unsigned loop : llvm::seq(tracer.getExtents().size()))
    whole.at.push_back(tracer.getLoop(loop));
  return whole;
}

Site::Site(linalg::LinalgOp map, Value scalar)
    : tracer(map.getContext(), map.getShape(map.getDpsInitOperand(0))),
      map(map) {
  tracer.allowRoundingTo(scalar.getType());
  tracer.allowRoundingTo(getElementTypeOrSelf(map->getResult(0)));
  root = {scalar, tracer.step(getFirstResult(tracer, map))->at};
}

SmallVector<unsigned> Site::getFreeLoops(const Element &element) {
  Element made = tracer.skipCasts(element);
  // A map may have more loops than the reduction behind it.
  for (unsigned depth = 0; depth < 8 && Tracer::getScalarOp(made); ++depth) {
    SmallVector<Element, 0> operands = Tracer::getOperands(made);
    const Element *varying = llvm::find_if(operands, [&](const Element &each) {
      return !tracer.getNumber(each) && !tracer.skipCasts(each).at.empty();
    });
    if (varying == operands.end())
      break;
    made = tracer.skipCasts(*varying);
  }
  SmallVector<unsigned> loops;
  for (auto [loop, extent] : llvm::enumerate(tracer.getExtents()))
    if (extent != 1 && !made.uses(loop))
      loops.push_back(loop);
  return loops;
}

static bool expandsNone(Value) { return false; }

bool Site::admits(const Element &input, ArrayRef<unsigned> loops,
                  ArrayRef<Reduction> reductions) {
  Type wide = getWideType(input.value.getType());
  if (!(wide.isF32() || wide.isF64()) ||
      wide != getWideType(root.value.getType()))
    return false;
  // A dynamic extent is that of the reductions if both run through one tensor.
  Expression expression(tracer, tracer.skipExtensions(input), {}, expandsNone);
  return llvm::all_of(
             loops,
             [&](unsigned loop) {
               return ShapedType::isStatic(tracer.getExtents()[loop]) ||
                      llvm::any_of(expression.getInputs(),
                                   [&](const Element &read) {
                                     return llvm::is_contained(
                                         read.at, tracer.getLoop(loop));
                                   });
             }) &&
         llvm::all_of(reductions, [&](const Reduction &reduction) {
           return tracer.onlyLeadsTo(reduction.op, map);
         });
}

/// A tensor of the map's shape. `first`, unless it is null, is a tensor of that
/// shape, which stands for the first input.
Value Site::materialize(StageBuilder &b, const Expression &expression,
                        Type type, Value first) {
  unsigned rank = tracer.getExtents().size();
  SmallVector<Element, 0> inputs(expression.getInputs());
  Element whole = getFirstResult(tracer, map);
  if (first)
    inputs[0] = {first, whole.at};
  if (expression.isCopy() && inputs[0].at == whole.at &&
      inputs[0].value.getType() ==
          cast<ShapedType>(whole.value.getType()).clone(type))
    return inputs[0].value;
  auto name = map->getAttrOfType<StringAttr>(kNameAttr);
  return b
      .map(name ? name.getValue() : "fused", b.getMultiDimIdentityMap(rank),
           type,
           llvm::map_to_vector(
               inputs,
               [&](const Element &input) { return toOperand(input, rank); }),
           [&](ValueRange x) {
             SmallVector<Value> values = x;
             if (first)
               values[0] = b.convert(x[0], root.value.getType());
             return expression.emit(b, values, [&](unsigned loop) -> Value {
               return linalg::IndexOp::create(b, loop);
             });
           })
      .value;
}

void Site::replace(const Element &input,
                   function_ref<Value(StageBuilder &, Value)> create) {
  Value result = map->getResult(0);
  StageBuilder b(map, getSizes(map, map.getDpsInits()[0]));
  Value operand = materialize(b, Expression(tracer, input, {}, expandsNone),
                              input.value.getType(), nullptr);
  Expression rest(tracer, getFirstResult(tracer, map), root,
                  [&](Value tensor) { return tensor == result; });
  Value made =
      materialize(b, rest, getElementTypeOrSelf(result), create(b, operand));
  result.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(result.getType(), made));
}

static bool raiseInMap(linalg::LinalgOp map) {
  if (map->getNumResults() != 1 || !isTraceable(map))
    return false;
  return llvm::any_of(*map.getBlock(), [&](Operation &op) {
    if (!isa<arith::MulFOp, arith::DivFOp>(op))
      return false;
    Site site(map, op.getResult(0));
    return raiseSoftmax(site) || raiseNorm(site);
  });
}

namespace {
struct RaiseComposites : tir::impl::RaiseCompositesPassBase<RaiseComposites> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (failed(convertElementwise(function)))
        return signalPassFailure();
      // Attention is made of a softmax, which may itself have to be found.
      for (auto raise : {raiseInMap, raiseAttention}) {
        bool hasChanged = false;
        function.walk([&](linalg::LinalgOp op) { hasChanged |= raise(op); });
        if (hasChanged)
          eraseUnused(function);
      }
    }
  }
};
} // namespace
