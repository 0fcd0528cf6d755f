//===- Script.cpp - Schedules as transform scripts ------------------------===//

#include "tir/Dialect/Tir/TransformOps/Script.h"

#include "Needs.h"
#include "ScheduleState.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Transform/IR/TransformTypes.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::tir;
using transform::NamedSequenceOp;
using transform::TransformDialect;

static constexpr StringLiteral kEntry =
    TransformDialect::kTransformEntryPointSymbolName;
static constexpr StringLiteral kMarker =
    TransformDialect::kWithNamedSequenceAttrName;

static OwningOpRef<ModuleOp> createScriptModule(Location loc) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  (*module)->setAttr(kMarker, UnitAttr::get(loc.getContext()));
  return module;
}

/// Moves the named sequences of `module`, and of the modules in it, to
/// `script`.
static void moveSequences(ModuleOp module, ModuleOp script) {
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    if (isa<NamedSequenceOp>(op))
      op.moveBefore(script.getBody(), script.getBody()->end());
    if (auto inner = dyn_cast<ModuleOp>(op); inner && inner->hasAttr(kMarker)) {
      moveSequences(inner, script);
      if (inner.getBody()->empty())
        inner.erase();
    }
  }
  module->removeAttr(kMarker);
}

OwningOpRef<ModuleOp> tir::extractScript(ModuleOp module) {
  OwningOpRef<ModuleOp> script = createScriptModule(module.getLoc());
  moveSequences(module, *script);
  return script->getBody()->empty() ? nullptr : std::move(script);
}

LogicalResult tir::applyScript(ModuleOp script, Operation *payload,
                               Schedule &schedule,
                               function_ref<LogicalResult()> import) {
  if (failed(script::checkHasOneEntry(script)))
    return failure();
  NamedSequenceOp entry = script::findEntries(script).front();
  if (entry.getNumArguments() != 1)
    return emitError(entry.getLoc())
           << "@" << kEntry << " must take one argument, the module's handle";
  // Upstream's verifier lets any op stand there, and its interpreter crashes.
  auto isStep = [](Operation *op) {
    return !isa_and_nonnull<NamedSequenceOp>(op->getParentOp()) ||
                   isa<transform::TransformOpInterface, transform::YieldOp>(op)
               ? WalkResult::advance()
               : WalkResult(
                     emitError(op->getLoc())
                     << op->getName()
                     << " is no transform op, and cannot stand in a schedule");
  };
  if (script.walk(isStep).wasInterrupted() ||
      (import && failed(script::checkOrder(entry))))
    return failure();

  // Upstream only warns of this, and its `scf.forall` would get our threads.
  bool races = false;
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler watch(script.getContext(), [&](Diagnostic &said) {
    races |= llvm::get_threadid() == thread &&
             said.getSeverity() == DiagnosticSeverity::Warning &&
             StringRef(said.str()).contains("not thread safe");
    return failure();
  });
  SmallVector<Operation *> hooks = script::addHooks(entry);
  LogicalResult status = transform::applyTransforms(
      payload, entry, {}, transform::TransformOptions(),
      /*enforceToplevelTransformOp=*/false,
      [&](transform::TransformState &state) {
        state.addExtension<ScheduleState>(schedule, import);
      });
  for (Operation *hook : hooks)
    hook->erase();
  auto isThreaded = [](Operation *op) {
    return isa<scf::ForallOp, scf::ParallelOp>(op) ? WalkResult::interrupt()
                                                   : WalkResult::advance();
  };
  if (succeeded(status) && races && payload->walk(isThreaded).wasInterrupted())
    return emitError(entry.getLoc())
           << "the script tiles a reduction with scf.forall, whose threads "
              "would race; use tile_using_for or tile_reduction_using_forall";
  return status;
}

void tir::printAsScript(const Trace &trace, MLIRContext *context,
                        raw_ostream &stream) {
  OpBuilder builder(context);
  Location nowhere = builder.getUnknownLoc();
  Type type = builder.getType<transform::AnyOpType>();
  // The ops name their results after these locations.
  auto getLoc = [&](unsigned handle) {
    return NameLoc::get(builder.getStringAttr(trace.results[handle].name));
  };
  auto buildSteps = [&](OpBuilder &body, Location, BlockArgument root) {
    SmallVector<Value> handles(trace.results.size());
    handles[Trace::kRoot] = root;
    for (const Trace::Step &step : trace.steps) {
      OperationState state(nowhere, "transform.tir." + step.primitive);
      for (unsigned input : step.inputs)
        state.addOperands(handles[input]);
      state.addAttributes(step.attributes);
      for (unsigned output : step.outputs)
        state.addTypes(
            trace.results[output].kind == Trace::Result::Kind::Number
                ? builder.getType<transform::ParamType>(builder.getI64Type())
                : type);
      if (step.primitive == "tensorize")
        state.addRegion();
      Operation *op = body.create(state);
      SmallVector<Location> names =
          llvm::map_to_vector(step.outputs, [&](unsigned output) -> Location {
            return getLoc(output);
          });
      op->setLoc(FusedLoc::get(context, names, builder.getUnitAttr()));
      for (auto [output, result] :
           llvm::zip_equal(step.outputs, op->getResults()))
        handles[output] = result;
    }
    transform::YieldOp::create(body, nowhere);
  };

  OwningOpRef<ModuleOp> script = createScriptModule(nowhere);
  builder.setInsertionPointToEnd(script->getBody());
  NamedSequenceOp::create(builder, nowhere, kEntry, type, TypeRange(),
                          buildSteps);
  // With no aliases, so that the text can go inside another module.
  script->print(stream, OpPrintingFlags().useLocalScope());
  stream << '\n';
}
