//===- Hooks.cpp - Steps that the interpreter adds to a script ------------===//

#include "Hooks.h"

#include "Dialect/Tir/IR/ScriptMarks.h"
#include "Needs.h"
#include "ScheduleState.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::script;
using transform::TransformState;

static void dropValueHandles(ScheduleState &shared, Operation *op) {
  for (Value result : op->getResults())
    (void)shared.replacePayloadValue(result, nullptr);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        (void)shared.replacePayloadValue(argument, nullptr);
}

DiagnosedSilenceableFailure ImportOp::apply(transform::TransformRewriter &,
                                            transform::TransformResults &,
                                            TransformState &state) {
  auto *shared = state.getExtension<ScheduleState>();
  if (!shared || !shared->import)
    return DiagnosedSilenceableFailure::success();

  // Passes tell nobody of what they replace, but most keep an op's attributes.
  // Meanwhile the handles hold placeholders, so that none of them dangles.
  Operation *root = state.getTopLevel();
  Block held;
  OpBuilder builder(getContext());
  builder.setInsertionPointToEnd(&held);
  SmallVector<Operation *> placeholders;
  root->walk([&](Operation *op) {
    dropValueHandles(*shared, op);
    SmallVector<Value> handles;
    if (op == root || failed(state.getHandlesForPayloadOp(
                          op, handles, /*includeOutOfScope=*/true)))
      return;
    op->setAttr(kHandleMark, builder.getI64IntegerAttr(
                                 static_cast<int64_t>(placeholders.size())));
    placeholders.push_back(UnrealizedConversionCastOp::create(
        builder, op->getLoc(), TypeRange(), ValueRange()));
    (void)shared->replacePayloadOp(op, placeholders.back());
  });
  LogicalResult status = std::exchange(shared->import, nullptr)();
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto number =
            dyn_cast_if_present<IntegerAttr>(op->removeAttr(kHandleMark));
        number && number.getValue().ult(placeholders.size()))
      (void)shared->replacePayloadOp(placeholders[number.getInt()], op);
  });
  for (Operation *placeholder : placeholders) {
    SmallVector<Value> handles;
    (void)state.getHandlesForPayloadOp(placeholder, handles,
                                       /*includeOutOfScope=*/true);
    shared->lost.insert_range(handles);
    (void)shared->replacePayloadOp(placeholder, nullptr);
  }
  return failed(status) ? DiagnosedSilenceableFailure::definiteFailure()
                        : DiagnosedSilenceableFailure::success();
}

/// The match whose results `handle` was picked or derived from, or null.
static Operation *findMatchBehind(Value handle) {
  Operation *op = handle.getDefiningOp();
  while (op && !isMatch(op) && op->getNumOperands() == 1 && !changesPayload(op))
    op = op->getOperand(0).getDefiningOp();
  return op && isMatch(op) ? op : nullptr;
}

static bool hasBlocks(Operation *root) {
  return root->walk([](BlockOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

DiagnosedSilenceableFailure RequireOp::apply(transform::TransformRewriter &,
                                             transform::TransformResults &,
                                             TransformState &state) {
  auto *shared = state.getExtension<ScheduleState>();
  for (Value handle : getOperation()->getOperands()) {
    if (!state.getPayloadOps(handle).empty())
      continue;
    if (shared && shared->lost.contains(handle)) {
      DiagnosedSilenceableFailure error = emitSilenceableFailure(
          getLoc(), "this step needs an op that the import of linalg has "
                    "replaced, when the script first asked for a tir block");
      error.attachNote(handle.getLoc()) << "the handle was made here";
      return error;
    }
    Operation *match = findMatchBehind(handle);
    if (!match)
      continue;
    DiagnosedSilenceableFailure error = emitSilenceableFailure(
        getLoc(), "this step needs an op, and the script has matched none");
    SmallVector<StringRef> names = getMatchedNames(match);
    error.attachNote(match->getLoc())
        << "this found no "
        << (names.empty() ? "op" : llvm::join(names, ", and no "));
    auto isImported = [](StringRef name) {
      return name.starts_with("linalg.") || name.starts_with("tensor.");
    };
    if ((names.empty() || llvm::any_of(names, isImported)) &&
        !(shared && shared->import) && hasBlocks(state.getTopLevel()))
      error.attachNote(match->getLoc())
          << "linalg is imported by now: a script sees it until it first asks "
             "for a tir block, and only if --tir-prepare-pipeline has that "
             "script, in the module or as its option 'schedule'";
    return error;
  }
  return DiagnosedSilenceableFailure::success();
}
