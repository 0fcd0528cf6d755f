//===- Scripts.cpp - The scripts that wait in a module --------------------===//

#include "Scripts.h"

#include "AutoSchedule/Report.h"
#include "Conversion/Foreign/Foreign.h"
#include "Dialect/Tir/Analysis/PlainNest.h"
#include "Dialect/Tir/IR/ScriptMarks.h"
#include "Dialect/Tir/Utils/Stages.h"
#include "Schedule/TransformOps/Needs.h"
#include "Support/Source.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::tir;

static SmallVector<ModuleOp> getScriptFiles(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<ModuleOp>(), [](ModuleOp inner) {
    return inner->hasAttr(kScheduleFileAttr);
  });
}

LogicalResult tir::addScriptFile(ModuleOp module, StringRef path) {
  if (path.empty())
    return success();
  auto name = StringAttr::get(module.getContext(), path);
  for (ModuleOp scope = module; scope;
       scope = scope->getParentOfType<ModuleOp>())
    for (ModuleOp file : getScriptFiles(scope))
      if (file->getAttr(kScheduleFileAttr) == name)
        return success();
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> script = loadModule(path, sources, module.getContext());
  if (!script || failed(script::checkHasOneEntry(*script)))
    return failure();
  (*script)->setAttr(kScheduleFileAttr, name);
  script->removeSymNameAttr();
  module.push_back(script.release());
  return success();
}

void tir::removeScriptFiles(ModuleOp module) {
  for (ModuleOp file : getScriptFiles(module))
    file.erase();
}

bool tir::holdsScript(ModuleOp module) {
  return !script::findEntries(module).empty();
}

bool tir::needsGraphLevel(ModuleOp module) {
  // A file's script is last. Later on, each module would see only itself.
  auto entries = script::findEntries(module);
  return !entries.empty() && (script::startsOnLinalg(entries.front()) ||
                              !getNestedModules(module).empty());
}

/// Whether the import would have anything to do.
static bool hasLinalg(ModuleOp module) {
  auto look = [](Operation *op) {
    bool isIt = op->getName().getDialectNamespace() == "linalg" ||
                llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>);
    return isIt ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(look).wasInterrupted();
}

/// Upstream makes an outlined loop a public function, which would be an entry.
static void hideNewFunctions(ModuleOp module, const DenseSet<StringAttr> &old) {
  module.walk([&](func::FuncOp function) {
    if (!old.contains(function.getSymNameAttr()) &&
        !function.symbolKnownUseEmpty(function->getParentOp()))
      function.setPrivate();
  });
}

namespace {
/// A primitive takes its whole function away from the rules. This gives them
/// back the nests that the script has not touched.
class UntouchedNests {
public:
  void note(ModuleOp module) {
    module.walk([&](func::FuncOp function) {
      if (!function->hasAttr(kAutoScheduleAttr) ||
          function->hasAttr(kKernelAttr))
        return;
      for (Operation *nest : getNests(function))
        prints.try_emplace(nest, nest);
    });
  }

  void giveBack(ModuleOp module) const {
    if (prints.empty())
      return;
    auto isUntouched = [&](Operation *nest) {
      auto found = prints.find(nest);
      return found != prints.end() &&
             found->second == OperationFingerPrint(nest);
    };
    UnitAttr mark = UnitAttr::get(module.getContext());
    module.walk([&](func::FuncOp function) {
      SmallVector<Operation *> nests = getNests(function);
      if (llvm::none_of(nests, isUntouched))
        return;
      function->setAttr(kAutoScheduleAttr, mark);
      for (Operation *nest : nests)
        if (!isUntouched(nest) && matchPlainNest(nest).block)
          nest->setAttr(kScheduledAttr, mark);
    });
  }

private:
  static SmallVector<Operation *> getNests(func::FuncOp function) {
    SmallVector<Operation *> nests;
    for (Block *block : getFusibleBlocks(function))
      for (Operation &op : *block)
        if (isa<ForOp, BlockOp>(op))
          nests.push_back(&op);
    return nests;
  }

  DenseMap<Operation *, OperationFingerPrint> prints;
};
} // namespace

LogicalResult tir::runScripts(ModuleOp module, Schedule &steps,
                              ImportLinalg import) {
  SmallVector<std::string> names = script::getBlockNames(module);
  SmallVector<OwningOpRef<ModuleOp>> scripts;
  for (ModuleOp file : getScriptFiles(module)) {
    if (file.getBody()->empty())
      continue;
    OpBuilder builder(file);
    ModuleOp::create(builder, file.getLoc())
        ->setAttr(kScheduleFileAttr, file->getAttr(kScheduleFileAttr));
    file->remove();
    scripts.emplace_back(file);
  }
  if (OwningOpRef<ModuleOp> own = extractScript(module))
    scripts.insert(scripts.begin(), std::move(own));
  if (scripts.empty()) {
    ScriptReport(module).finish();
    return success();
  }

  std::optional<ScriptReport> report(module);
  DenseSet<StringAttr> functions;
  module.walk(
      [&](func::FuncOp each) { functions.insert(each.getSymNameAttr()); });
  UntouchedNests untouched;
  bool hasAsked = false;
  auto importOnce = [&]() -> LogicalResult {
    if (std::exchange(hasAsked, true))
      return success();
    if (hasLinalg(module)) {
      hideNewFunctions(module, functions);
      if (failed(verify(module)) || failed(import(names)))
        return failure();
      report.emplace(module);
    }
    untouched.note(module);
    return success();
  };
  for (OwningOpRef<ModuleOp> &script : scripts)
    if (failed(applyScript(*script, module, steps, importOnce)))
      return failure();
  if (!hasAsked)
    hideNewFunctions(module, functions);
  // After that step, what is still plain loops is what fusion could not take.
  if (llvm::none_of(steps.getTrace().steps, [](const Trace::Step &step) {
        return step.primitive == "fuse_kernels";
      }))
    untouched.giveBack(module);
  report->finish();
  return success();
}
