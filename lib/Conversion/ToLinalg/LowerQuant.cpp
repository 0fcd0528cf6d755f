//===- LowerQuant.cpp - Quantized types and their casts -------------------===//

#include "tir/Conversion/Passes.h"

#include "Quant.h"
#include "Rewriting.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/Quant/Transforms/Passes.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERQUANTPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static quant::QuantizedType getQuantizedSide(Operation *cast) {
  return llvm::cast<quant::QuantizedType>(getElementTypeOrSelf(
      isa<quant::QuantizeCastOp>(cast) ? cast->getResult(0)
                                       : cast->getOperand(0)));
}

/// Upstream would store the one scale of a tensor once for each element. This
/// returns a cast of one element, inside a map, where it can.
static Operation *moveIntoMap(Operation *cast) {
  Value input = cast->getOperand(0);
  if (!isa<RankedTensorType>(input.getType()) ||
      !isa<quant::UniformQuantizedType>(getQuantizedSide(cast)))
    return cast;
  Type element = getElementTypeOrSelf(cast->getResult(0));
  Operation *inner = nullptr;
  replaceWithCast(
      cast, mapElements(cast, input, element, [&](auto &b, Value x) {
        inner = b.create(cast->getLoc(), cast->getName().getIdentifier(), x,
                         element);
        return inner->getResult(0);
      }));
  return inner;
}

static LogicalResult lowerQuantCast(Operation *cast,
                                    const FrozenRewritePatternSet &patterns) {
  quant::QuantizedType type = getQuantizedSide(cast);
  StringRef name = cast->getName().getStringRef();
  Location loc = cast->getLoc();
  auto refuse = [&] {
    return emitError(loc) << "cannot compile '" << name << "' with " << type
                          << ": use a !quant.uniform type, which has a scale "
                             "and a zero point, "
                             "and spell its storage as in i8 or u8";
  };
  if (!isa<quant::UniformQuantizedType, quant::UniformQuantizedPerAxisType,
           quant::UniformQuantizedSubChannelType>(type) ||
      !type.getStorageType().isSignlessInteger())
    return refuse();
  auto made = convertAlone(moveIntoMap(cast), patterns,
                           [](Operation *) { return true; });
  if (failed(made))
    return refuse();
  for (Operation *op : *made)
    if (isa<linalg::GenericOp>(op))
      op->setAttr(kNameAttr,
                  StringAttr::get(loc.getContext(), name.split('.').second));
  return success();
}

/// Unsigned storage is an unsigned integer, so that callers see it as one.
static void replaceQuantizedTypes(Operation *root) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](quant::QuantizedType type) -> std::optional<Type> {
    auto storage = dyn_cast_if_present<IntegerType>(type.getStorageType());
    if (!storage)
      return std::nullopt;
    return IntegerType::get(type.getContext(), storage.getWidth(),
                            type.isSigned() ? IntegerType::Signless
                                            : IntegerType::Unsigned);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

LogicalResult tir::lowerQuant(Operation *root) {
  RewritePatternSet list(root->getContext());
  quant::populateLowerQuantOpsPatterns(list);
  FrozenRewritePatternSet patterns(std::move(list));
  for (Operation *op : findOpsOf("quant", root))
    if (isa<quant::QuantizeCastOp, quant::DequantizeCastOp>(op) &&
        failed(lowerQuantCast(op, patterns)))
      return failure();
  replaceQuantizedTypes(root);
  for (Operation *op : findOpsOf("quant", root))
    if (isa<quant::StorageCastOp>(op))
      replaceWithCast(op, op->getOperand(0));
  return success();
}

namespace {
struct LowerQuant : tir::impl::LowerQuantPassBase<LowerQuant> {
  void runOnOperation() override {
    if (!getContext().getLoadedDialect<quant::QuantDialect>())
      return markAllAnalysesPreserved();
    if (failed(lowerQuant(getOperation())))
      signalPassFailure();
  }
};
} // namespace
