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

static Operation *addPlaceholder(ScheduleState &shared, Location loc,
                                 TypeRange types) {
  OpBuilder builder(loc.getContext());
  builder.setInsertionPointToEnd(&shared.placeholders);
  return UnrealizedConversionCastOp::create(builder, loc, types, ValueRange());
}

/// Upstream cannot read a handle whose values have all been removed.
static void loseValue(ScheduleState &shared, TransformState &state,
                      Value value) {
  SmallVector<Value> handles;
  if (failed(state.getHandlesForPayloadValue(value, handles,
                                             /*includeOutOfScope=*/true)))
    return;
  shared.lost.insert_range(handles);
  (void)shared.replacePayloadValue(
      value,
      addPlaceholder(shared, value.getLoc(), value.getType())->getResult(0));
}

static void loseValues(ScheduleState &shared, TransformState &state,
                       Operation *op) {
  for (Value result : op->getResults())
    loseValue(shared, state, result);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        loseValue(shared, state, argument);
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
  Builder builder(getContext());
  SmallVector<Operation *> placeholders;
  root->walk([&](Operation *op) {
    loseValues(*shared, state, op);
    SmallVector<Value> handles;
    if (op == root || failed(state.getHandlesForPayloadOp(
                          op, handles, /*includeOutOfScope=*/true)))
      return;
    op->setAttr(kHandleMark, builder.getI64IntegerAttr(
                                 static_cast<int64_t>(placeholders.size())));
    placeholders.push_back(addPlaceholder(*shared, op->getLoc(), {}));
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
  if (!op || isMatch(op) || isa<transform::CollectMatchingOp>(op))
    return op;
  if (Block *body = getPlainBody(op))
    return findMatchBehind(body->getTerminator()->getOperand(
        cast<OpResult>(handle).getResultNumber()));
  if (isa<transform::MergeHandlesOp>(op) ||
      (op->getNumOperands() == 1 && !changesPayload(op)))
    return findMatchBehind(op->getOperand(0));
  return nullptr;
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
    bool isOfOps =
        isa<transform::TransformHandleTypeInterface>(handle.getType());
    if (isOfOps && !state.getPayloadOps(handle).empty())
      continue;
    if (shared && shared->lost.contains(handle)) {
      DiagnosedSilenceableFailure error = emitSilenceableFailure(getLoc());
      error << "this step needs " << (isOfOps ? "an op" : "a value")
            << " that the import of linalg has replaced, when the script first "
               "asked for a tir block";
      error.attachNote(handle.getLoc()) << "the handle was made here";
      return error;
    }
    Operation *match = isOfOps ? findMatchBehind(handle) : nullptr;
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
