//===- Rewriting.cpp - What the conversions to linalg share ---------------===//

#include "Rewriting.h"

#include "Graph/StageBuilder.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Graph/Graph.h"

#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::tir;

SmallVector<Operation *> tir::findOpsOf(StringRef dialect, Operation *root) {
  SmallVector<Operation *> ops;
  if (Dialect *loaded = root->getContext()->getLoadedDialect(dialect))
    root->walk([&](Operation *op) {
      if (op->getDialect() == loaded)
        ops.push_back(op);
    });
  return ops;
}

Value tir::mapElements(
    Operation *op, Value input, Type element,
    function_ref<Value(ImplicitLocOpBuilder &, Value)> body) {
  SmallVector<OpFoldResult> sizes = graph::getSizes(op, input);
  graph::StageBuilder b(op, sizes);
  AffineMap all = b.getMultiDimIdentityMap(sizes.size());
  return b
      .map(op->getName().stripDialect(), all, element, {{input, all}},
           [&](ValueRange elements) { return body(b, elements[0]); })
      .value;
}

Value tir::createScatter(
    Operation *op, Value source, Value dest,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        locate) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto scatter = graph::ScatterOp::create(b, TypeRange(dest.getType()),
                                          ValueRange{source, dest});
  scatter->setAttr(kNameAttr, b.getStringAttr("scatter"));
  int64_t rank = scatter.getSource().getType().getRank();
  Block *body = b.createBlock(&scatter->getRegion(0), {},
                              SmallVector<Type>(rank, b.getIndexType()),
                              SmallVector<Location>(rank, b.getLoc()));
  graph::YieldOp::create(b, locate(b, body->getArguments()));
  return scatter;
}

static Type withElement(Type type, Type element) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

Type tir::getSignless(Type type) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  return integer ? withElement(type, IntegerType::get(type.getContext(),
                                                      integer.getWidth()))
                 : type;
}

Value tir::castSign(ImplicitLocOpBuilder &b, Value value, Type element) {
  Type type = withElement(value.getType(), element);
  if (type == value.getType())
    return value;
  if (auto cast = value.getDefiningOp<UnrealizedConversionCastOp>();
      cast && cast.getInputs().getTypes() == TypeRange(type))
    return cast.getOperand(0);
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

void tir::replaceWithCast(Operation *op, Value value) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = op->getResult(0).getType();
  value = castSign(b, value, getElementTypeOrSelf(type));
  if (value.getType() != type)
    value = tensor::CastOp::create(b, type, value);
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
}

FailureOr<SmallVector<Operation *>>
tir::convertAlone(Operation *op, const FrozenRewritePatternSet &patterns,
                  function_ref<bool(Operation *)> isLeft) {
  ConversionTarget target(*op->getContext());
  // With no answer, an op that cannot be converted is no error.
  target.markUnknownOpDynamicallyLegal([&](Operation *other) {
    return other != op && isLeft(other) ? std::optional(true) : std::nullopt;
  });
  DenseSet<Operation *> left;
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  config.unlegalizedOps = &left;
  // A pattern may erase the op before this one, so a mark stands there.
  ImplicitLocOpBuilder b(op->getLoc(), op);
  OwningOpRef<Operation *> mark =
      UnrealizedConversionCastOp::create(b, TypeRange(), ValueRange())
          .getOperation();
  Operation *after = op->getNextNode();
  if (failed(applyPartialConversion(op, target, patterns, config)) ||
      !left.empty())
    return failure();

  SmallVector<Operation *> made;
  for (Operation *next = mark->getNextNode(); next != after;
       next = next->getNextNode())
    made.push_back(next);
  return made;
}
