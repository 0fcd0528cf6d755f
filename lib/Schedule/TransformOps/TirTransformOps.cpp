//===- TirTransformOps.cpp - Syntax and registration of the ops -----------===//

#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"

#include "Hooks.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "llvm/Support/Threading.h"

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

/// As many results as the text gives names to.
static ParseResult parseResults(OpAsmParser &parser,
                                SmallVectorImpl<Type> &types) {
  types.append(parser.getNumResults(),
               transform::AnyOpType::get(parser.getContext()));
  return success();
}

static ParseResult parseNumbers(OpAsmParser &parser,
                                SmallVectorImpl<Type> &types) {
  types.append(parser.getNumResults(),
               transform::ParamType::get(parser.getContext(),
                                         parser.getBuilder().getI64Type()));
  return success();
}

/// The syntax spells out no types, and the parser tells that of a value only in
/// its complaint about another.
static ParseResult parseTypeOf(OpAsmParser &parser,
                               const OpAsmParser::UnresolvedOperand &operand,
                               Type &type) {
  type = transform::AnyOpType::get(parser.getContext());
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler reader(parser.getContext(), [&](Diagnostic &said) {
    if (llvm::get_threadid() != thread)
      return failure();
    for (DiagnosticArgument &part : said.getArguments())
      if (part.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Type)
        type = part.getAsType();
    return success();
  });
  SmallVector<Value, 1> resolved;
  (void)parser.resolveOperand(operand, Type(type), resolved);
  return success();
}

static ParseResult
parseTypeOf(OpAsmParser &parser,
            const std::optional<OpAsmParser::UnresolvedOperand> &operand,
            Type &type) {
  return operand ? parseTypeOf(parser, *operand, type) : success();
}

static ParseResult
parseTypeOf(OpAsmParser &parser,
            ArrayRef<OpAsmParser::UnresolvedOperand> operands,
            SmallVectorImpl<Type> &types) {
  return failure(llvm::any_of(operands, [&](const auto &operand) {
    return failed(parseTypeOf(parser, operand, types.emplace_back()));
  }));
}

static void printTypeOf(OpAsmPrinter &, Operation *, Value, Type) {}
static void printTypeOf(OpAsmPrinter &, Operation *, OperandRange, TypeRange) {}
static void printResults(OpAsmPrinter &, Operation *, TypeRange) {}
static void printNumbers(OpAsmPrinter &, Operation *, TypeRange) {}

static ParseResult
parseFactors(OpAsmParser &parser, DenseI64ArrayAttr &attribute,
             SmallVectorImpl<OpAsmParser::UnresolvedOperand> &parameters,
             SmallVectorImpl<Type> &types) {
  SmallVector<int64_t> factors;
  auto parseFactor = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    int64_t &factor = factors.emplace_back(kInferredFactor);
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
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseFactor))
    return failure();
  attribute = parser.getBuilder().getDenseI64ArrayAttr(factors);
  types.append(parser.getNumResults() ? parser.getNumResults() : factors.size(),
               transform::AnyOpType::get(parser.getContext()));
  return success();
}

static void printFactors(OpAsmPrinter &printer, Operation *,
                         ArrayRef<int64_t> factors, ValueRange parameters,
                         TypeRange) {
  printer << '[';
  auto parameter = parameters.begin();
  llvm::interleaveComma(factors, printer, [&](int64_t factor) {
    if (factor == ShapedType::kDynamic)
      printer << *parameter++;
    else if (factor == kInferredFactor)
      printer << '?';
    else
      printer << factor;
  });
  printer << ']';
}

#define GET_OP_CLASSES
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.cpp.inc"

template <typename OpTy>
static LogicalResult verifyParameters(OpTy op) {
  if (llvm::count(op.getFactors(), ShapedType::kDynamic) !=
      static_cast<ptrdiff_t>(op.getParameters().size()))
    return op.emitOpError("needs one parameter for each dynamic factor");
  return success();
}

LogicalResult script::SplitOp::verify() {
  if (getParts().size() != getFactors().size())
    return emitOpError("needs one result for each factor");
  return verifyParameters(*this);
}

LogicalResult script::LoopPartitionOp::verify() {
  return verifyParameters(*this);
}

LogicalResult script::TensorizeOp::verify() {
  bool hasModule = llvm::hasSingleElement(getSource().getOps()) &&
                   isa<ModuleOp>(*getSource().op_begin());
  if (getTensorIntrin() ? !getSource().empty() : !hasModule)
    return emitOpError(
        "needs either a name, or a region that holds one module");
  return success();
}

LogicalResult script::AnnotateOp::verify() {
  if (getAnnVal().has_value() == static_cast<bool>(getParameter()))
    return emitOpError("needs either a value or a parameter");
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
    registerTransformOps<script::ImportOp, script::RequireOp>();
  }
};
} // namespace

void tir::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<TirExtension>();
}
