//===- Needs.cpp - What the steps of a script ask for ---------------------===//

#include "Needs.h"

#include "Hooks.h"
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

using namespace mlir;
using namespace mlir::tir;
using transform::NamedSequenceOp;

SmallVector<NamedSequenceOp> script::findEntries(Operation *root) {
  SmallVector<NamedSequenceOp> entries;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto sequence = dyn_cast<NamedSequenceOp>(op);
    if (sequence && !sequence.isExternal() &&
        sequence.getSymName() ==
            transform::TransformDialect::kTransformEntryPointSymbolName)
      entries.push_back(sequence);
    return isa<ModuleOp>(op) ? WalkResult::advance() : WalkResult::skip();
  });
  return entries;
}

LogicalResult script::checkHasOneEntry(ModuleOp script) {
  size_t count = findEntries(script).size();
  if (count == 1)
    return success();
  return emitError(script.getLoc())
         << "a schedule needs one transform.named_sequence @"
         << transform::TransformDialect::kTransformEntryPointSymbolName
         << ", and this has " << count;
}

bool script::isMatch(Operation *step) {
  return step->getName().getStringRef() == "transform.structured.match";
}

SmallVector<StringRef> script::getMatchedNames(Operation *match) {
  auto names = match->getAttrOfType<ArrayAttr>("ops");
  return names ? SmallVector<StringRef>(names.getAsValueRange<StringAttr>())
               : SmallVector<StringRef>();
}

bool script::changesPayload(Operation *step) {
  auto effects = dyn_cast<MemoryEffectOpInterface>(step);
  SmallVector<MemoryEffects::EffectInstance> all;
  if (effects)
    effects.getEffectsOnResource(transform::PayloadIRResource::get(), all);
  return llvm::any_of(all, [](const MemoryEffects::EffectInstance &effect) {
    return isa<MemoryEffects::Write>(effect.getEffect());
  });
}

static bool isTirStep(Operation *step) {
  return step && step->getName().getStringRef().starts_with("transform.tir.");
}

/// Whether `step` itself takes blocks or loops, or names an op of tir.
static bool namesTir(Operation *step) {
  if (isTirStep(step))
    return step->getNumOperands() != 0;
  auto isTirName = [&](StringRef name) {
    return name == "tir-auto-schedule" ||
           (name.starts_with("tir.") &&
            RegisteredOperationName::lookup(name, step->getContext()));
  };
  return llvm::any_of(step->getResultTypes(),
                      [&](Type type) {
                        auto typed = dyn_cast<transform::OperationType>(type);
                        return typed && isTirName(typed.getOperationName());
                      }) ||
         step->getAttrDictionary()
             .walk([&](StringAttr text) {
               return isTirName(text) ? WalkResult::interrupt()
                                      : WalkResult::advance();
             })
             .wasInterrupted();
}

/// Whether `step` itself would have nothing to work on without linalg. A plain
/// match is left to say that it has found nothing.
static bool needsLinalg(Operation *step) {
  StringRef name = step->getName().getStringRef();
  if (name.starts_with("transform.match.structured"))
    return true;
  if (name.starts_with("transform.structured."))
    return script::changesPayload(step) && !name.contains(".hoist_redundant") &&
           !name.ends_with(".replace");
  auto names = step->getAttrOfType<ArrayAttr>("op_names");
  return names &&
         llvm::all_of(names.getAsValueRange<StringAttr>(), [](StringRef each) {
           return each.starts_with("linalg.");
         });
}

/// The first op that `fits`, of `step` and those that it holds or calls.
static Operation *findWithin(Operation *step, bool (*fits)(Operation *)) {
  SetVector<Operation *> reached;
  reached.insert(step);
  Operation *found = nullptr;
  auto look = [&](Operation *op) {
    op->getAttrDictionary().walk([&](SymbolRefAttr name) {
      if (auto callee =
              SymbolTable::lookupNearestSymbolFrom<NamedSequenceOp>(op, name))
        reached.insert(callee);
    });
    found = fits(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  };
  for (size_t next = 0; next < reached.size() && !found; ++next)
    reached[next]->walk<WalkOrder::PreOrder>(look);
  return found;
}

static bool asksForBlocks(Operation *step) {
  return !script::getPlainBody(step) && findWithin(step, namesTir);
}

Block *script::getPlainBody(Operation *step) {
  if (auto sequence = dyn_cast<transform::SequenceOp>(step))
    return sequence.getBodyBlock();
  auto include = dyn_cast<transform::IncludeOp>(step);
  auto callee = include ? SymbolTable::lookupNearestSymbolFrom<NamedSequenceOp>(
                              step, include.getTarget())
                        : nullptr;
  return callee && !callee.isExternal() ? &callee.getBody().front() : nullptr;
}

/// Appends the steps of `body` in the order in which they first run.
static void listSteps(Block &body, SetVector<Operation *> &steps) {
  for (Operation &step : body.without_terminator())
    if (Block *inner =
            steps.insert(&step) ? script::getPlainBody(&step) : nullptr)
      listSteps(*inner, steps);
}

/// Whether `step` does the same before the import as after it.
static bool isIndifferent(Operation *step) {
  if (script::isMatch(step)) {
    SmallVector<StringRef> names = script::getMatchedNames(step);
    return !names.empty() && llvm::all_of(names, [](StringRef name) {
      return name == "func.func" || name == "builtin.module";
    });
  }
  return isTirStep(step) || script::getPlainBody(step) ||
         isa<transform::CastOp, transform::MergeHandlesOp,
             transform::ParamConstantOp, transform::SplitHandleOp>(step);
}

bool script::startsOnLinalg(NamedSequenceOp entry) {
  SetVector<Operation *> steps;
  listSteps(entry.getBody().front(), steps);
  for (Operation *step : steps) {
    if (asksForBlocks(step))
      return false;
    if (!isIndifferent(step))
      return true;
  }
  return false;
}

LogicalResult script::checkOrder(NamedSequenceOp entry) {
  SetVector<Operation *> steps;
  listSteps(entry.getBody().front(), steps);
  const auto *asking = llvm::find_if(steps, asksForBlocks);
  for (Operation *step : llvm::make_range(asking, steps.end())) {
    Operation *late =
        getPlainBody(step) ? nullptr : findWithin(step, needsLinalg);
    if (!late)
      continue;
    InFlightDiagnostic error = emitError(
        late->getLoc(), "this step works on linalg, which is imported by then");
    error.attachNote((*asking)->getLoc())
        << "the import comes before this, which asks for a tir block; do all "
           "steps on linalg first, and keep their handles";
    return error;
  }
  return success();
}

SmallVector<std::string> script::getBlockNames(Operation *root) {
  SmallVector<std::string> names;
  root->walk([&](GetBlockOp op) { names.push_back(op.getName().str()); });
  return names;
}

/// Whether it is a mistake to give `step` no op. Scripts tidy up whatever there
/// is, and `foreach` is the way to say that there may be nothing.
static bool needsOps(Operation *step) {
  StringRef name = step->getName().getStringRef();
  if (isa<transform::ForeachOp, transform::ApplyLoopInvariantCodeMotionOp>(
          step) ||
      name.starts_with("transform.bufferization.") ||
      name.starts_with("transform.memref.") ||
      name.starts_with("transform.loop.hoist_"))
    return false;
  return isTirStep(step) || script::isMatch(step) ||
         script::changesPayload(step);
}

SmallVector<Operation *> script::addHooks(NamedSequenceOp entry) {
  SetVector<Operation *> steps;
  listSteps(entry.getBody().front(), steps);
  SmallVector<Operation *> hooks;
  DenseSet<Block *> importing;
  for (Operation *step : steps) {
    OpBuilder builder(step);
    auto add = [&](StringRef name, ValueRange operands) {
      hooks.push_back(builder.create(step->getLoc(),
                                     builder.getStringAttr(name), operands));
    };
    if (!importing.contains(step->getBlock()) && asksForBlocks(step)) {
      importing.insert(step->getBlock());
      add(ImportOp::getOperationName(), {});
    }
    // A step of ours gives one op for each handle, and says when that has died.
    auto mayBeEmpty = [&](Value handle) {
      return isa<transform::TransformValueHandleTypeInterface>(
                 handle.getType()) ||
             (isa<transform::TransformHandleTypeInterface>(handle.getType()) &&
              isa<OpResult>(handle) && !isTirStep(handle.getDefiningOp()) &&
              needsOps(step));
    };
    SmallVector<Value> handles =
        llvm::filter_to_vector(step->getOperands(), mayBeEmpty);
    if (!handles.empty())
      add(RequireOp::getOperationName(), handles);
  }
  return hooks;
}
