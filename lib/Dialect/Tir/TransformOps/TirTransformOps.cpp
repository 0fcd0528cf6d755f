//===- TirTransformOps.cpp - Syntax and registration of the ops -----------===//

#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"

#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Schedule/Trace.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

using namespace mlir;
using namespace mlir::tir;

namespace mlir::tir::script {
/// A printed trace gives its ops one named location for each result.
static void nameResults(Operation *op, OpAsmSetValueNameFn setName) {
  if (auto fused = dyn_cast<FusedLoc>(op->getLoc()))
    for (auto [result, loc] : llvm::zip(op->getResults(), fused.getLocations()))
      if (auto named = dyn_cast<NameLoc>(loc))
        setName(result, named.getName());
}
} // namespace mlir::tir::script

#define GET_OP_CLASSES
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.cpp.inc"

/// Resolves the one handle operand, and adds `numResults` handles.
static ParseResult addHandles(OpAsmParser &parser, OperationState &result,
                              OpAsmParser::UnresolvedOperand operand,
                              size_t numResults) {
  Type type = transform::AnyOpType::get(parser.getContext());
  result.types.append(numResults, type);
  return failure(parser.parseOptionalAttrDict(result.attributes) ||
                 parser.resolveOperand(operand, type, result.operands));
}

ParseResult script::GetLoopsOp::parse(OpAsmParser &parser,
                                      OperationState &result) {
  OpAsmParser::UnresolvedOperand block;
  return failure(parser.parseOperand(block) ||
                 addHandles(parser, result, block, parser.getNumResults()));
}

void script::GetLoopsOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getBlock();
  printer.printOptionalAttrDict((*this)->getAttrs());
}

ParseResult script::SplitOp::parse(OpAsmParser &parser,
                                   OperationState &result) {
  OpAsmParser::UnresolvedOperand loop;
  SmallVector<OpAsmParser::UnresolvedOperand> parameters;
  SmallVector<int64_t> factors;
  auto parseFactor = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    int64_t &factor = factors.emplace_back(Trace::kInferredFactor);
    if (succeeded(parser.parseOptionalQuestion()))
      return success();
    OpAsmParser::UnresolvedOperand parameter;
    if (OptionalParseResult parsed = parser.parseOptionalOperand(parameter);
        parsed.has_value()) {
      factor = ShapedType::kDynamic;
      parameters.push_back(parameter);
      return *parsed;
    }
    OptionalParseResult parsed = parser.parseOptionalInteger(factor);
    if (!parsed.has_value() || (succeeded(*parsed) && factor < 1))
      return parser.emitError(loc,
                              "expected a positive factor, a parameter or '?'");
    return *parsed;
  };
  Builder &builder = parser.getBuilder();
  if (parser.parseOperand(loop) || parser.parseKeyword("by") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseFactor) ||
      addHandles(parser, result, loop, factors.size()))
    return failure();
  result.getOrAddProperties<Properties>().factors =
      builder.getDenseI64ArrayAttr(factors);
  return parser.resolveOperands(
      parameters, builder.getType<transform::ParamType>(builder.getI64Type()),
      result.operands);
}

void script::SplitOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getLoop() << " by [";
  auto parameter = getParameters().begin();
  llvm::interleaveComma(getFactors(), printer, [&](int64_t factor) {
    if (factor == ShapedType::kDynamic)
      printer << *parameter++;
    else if (factor == Trace::kInferredFactor)
      printer << '?';
    else
      printer << factor;
  });
  printer << ']';
  printer.printOptionalAttrDict((*this)->getAttrs(), {getFactorsAttrName()});
}

LogicalResult script::SplitOp::verify() {
  if (getParts().size() != getFactors().size())
    return emitOpError("needs one result for each factor");
  if (llvm::count(getFactors(), ShapedType::kDynamic) !=
      static_cast<ptrdiff_t>(getParameters().size()))
    return emitOpError("needs one parameter for each dynamic factor");
  return success();
}

#ifndef NDEBUG
/// Upstream's header calls this when assertions are on, but a libMLIR that was
/// built without them does not have it.
[[gnu::weak]] void
transform::detail::checkImplementsTransformOpInterface(StringRef,
                                                       MLIRContext *) {}
#endif

namespace {
struct TirExtension : transform::TransformDialectExtension<TirExtension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TirExtension)
  using Base::Base;

  void init() {
    declareGeneratedDialect<TirDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.cpp.inc"
        >();
  }
};
} // namespace

void tir::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<TirExtension>();
}
