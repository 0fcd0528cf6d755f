//===- ToUpstream.cpp - Leaving nothing of the tir dialect ----------------===//

#include "tir/Codegen/Passes.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CONVERTTOUPSTREAMPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// `cf.assert` has a fixed text, so a value that is not constant becomes `?`.
static void replaceByAssert(CheckOp check) {
  SmallVector<std::string> pieces = check.getMessagePieces();
  std::string text;
  for (auto [piece, value] : llvm::zip(pieces, check.getValues())) {
    APInt number;
    bool isKnown = value.getType().isIntOrIndex() &&
                   matchPattern(value, m_ConstantInt(&number));
    text += piece + (isKnown ? toString(number, 10, /*Signed=*/true) : "?");
  }
  IRRewriter(check).replaceOpWithNewOp<cf::AssertOp>(
      check, check.getCondition(), text + pieces.back());
}

static bool isTirAttribute(NamedAttribute attribute) {
  return attribute.getName().strref().starts_with("tir.");
}

static void dropTirAttributes(Operation *op) {
  for (NamedAttribute attribute : llvm::to_vector(op->getDiscardableAttrs()))
    if (isTirAttribute(attribute))
      op->removeDiscardableAttr(attribute.getName());
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return;
  SmallVector<DictionaryAttr> arguments, results;
  function.getAllArgAttrs(arguments);
  function.getAllResultAttrs(results);
  for (DictionaryAttr &each : llvm::concat<DictionaryAttr>(arguments, results))
    each = DictionaryAttr::get(
        op->getContext(),
        llvm::filter_to_vector(each, std::not_fn(isTirAttribute)));
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
}

namespace {
struct ConvertToUpstream
    : tir::impl::ConvertToUpstreamPassBase<ConvertToUpstream> {
  void runOnOperation() override {
    getOperation().walk(replaceByAssert);
    getOperation().walk([&](Operation *op) {
      dropTirAttributes(op);
      if (!isa_and_nonnull<TirDialect>(op->getDialect()))
        return;
      op->emitOpError("must be lowered before --tir-to-upstream");
      signalPassFailure();
    });
  }
};
} // namespace
