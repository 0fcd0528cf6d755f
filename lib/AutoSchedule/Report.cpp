//===- Report.cpp - Remarks on each kernel's schedule ---------------------===//

#include "Report.h"

#include "Steps.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

/// "a", "a and b", or "a, b and c".
template <typename Text>
static std::string joinAsList(ArrayRef<Text> items) {
  return llvm::join(items.drop_back(), ", ") +
         (items.size() > 1 ? " and " : "") + std::string(items.back());
}

ScheduleReport::ScheduleReport(func::FuncOp function)
    : reporter(function.getContext(), kScheduleRemarks), function(function) {
  if (!reporter)
    return;
  SetVector<Location> places;
  auto addPlaces = [&](Operation *op) {
    op->getLoc()->walk([&](Location loc) {
      if (isa<FileLineColLoc>(loc))
        places.insert(loc);
      return WalkResult::advance();
    });
  };
  function.walk<WalkOrder::PreOrder>([&](BlockOp block) {
    if (isFallbackCopy(block))
      return;
    SmallVector<StringRef> names = getInlinedNames(block);
    names.push_back(block.getBlockName());
    for (StringRef name : names)
      if (std::string quoted = ("\"" + name + "\"").str();
          !llvm::is_contained(blocks, quoted))
        blocks.push_back(quoted);
    addPlaces(block);
  });
  // Equal kernels are one function, so only its calls know the other places.
  if (function->hasAttr(kKernelAttr))
    for (auto caller : function->getBlock()->getOps<func::FuncOp>())
      if (!caller->hasAttr(kKernelAttr))
        caller.walk([&](func::CallOp call) {
          if (call.getCalleeAttr().getAttr() != function.getSymNameAttr())
            return;
          ++calls;
          addPlaces(call);
        });
  sources = places.takeVector();
}

void ScheduleReport::report(StringRef name, const Twine &schedule) {
  if (blocks.empty())
    return;
  reporter.passed(
      name, function,
      Refusal(function.getLoc())
          << (function->hasAttr(kKernelAttr) ? "kernel @" : "function @")
          << function.getName() << ' ' << schedule << "; it holds "
          << joinAsList<std::string>(blocks)
          << (calls > 1 ? ", and has " + std::to_string(calls) + " calls" : ""),
      sources);
}

void ScheduleReport::byRules(const RuleLog &log) {
  if (!reporter)
    return;
  if (log.rules.empty())
    report("Rule", "has no rule");
  else
    report("Rule", "has the " + joinAsList(log.rules.getArrayRef()) +
                       (log.rules.size() > 1 ? " rules" : " rule"));
  for (const auto &[name, why] : log.missed)
    reporter.missed(name, function, why);
}

void ScheduleReport::byRecord(StringRef database, unsigned line) {
  report("TuningRecord", "has the schedule of the tuning record at " +
                             database + ":" + Twine(line));
}

bool tir::hasScheduledLoop(Operation *root) {
  return root
      ->walk([](ForOp loop) {
        return loop.getKind() != LoopKind::Serial ||
                       loop->hasAttr(kAnnotationsAttr)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

ScriptReport::ScriptReport(ModuleOp module)
    : module(module),
      isWanted(Reporter(module.getContext(), kScheduleRemarks)) {
  if (isWanted)
    for (auto function : module.getOps<func::FuncOp>())
      before.try_emplace(function.getName(), function);
}

void ScriptReport::finish() {
  if (!isWanted)
    return;
  for (auto function : module.getOps<func::FuncOp>()) {
    // The rules will speak for this one.
    if (function->hasAttr(kAutoScheduleAttr))
      continue;
    auto old = before.find(function.getName());
    if (old == before.end() || old->second != OperationFingerPrint(function))
      ScheduleReport(function).report("Script", "has the script's schedule");
    else if (hasScheduledLoop(function))
      ScheduleReport(function).report(
          "AsWritten", "has the schedule that it is written with");
  }
}
