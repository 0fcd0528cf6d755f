//===- Results.cpp - Scheduling by what tuning has found ------------------===//

#include "Results.h"

#include "AutoSchedule/Report.h"
#include "Replay.h"
#include "Schedule/Fusion/Structure.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tir;

static std::string describeTarget(const Machine &machine) {
  const auto *gpu = std::get_if<Gpu>(&machine);
  return gpu ? "cuda " + gpu->chip : "llvm " + std::get<Cpu>(machine).name;
}

// Records are found by this text, so its wording is part of their format.
std::string tir::describeHost() {
  Cpu host = llvm::cantFail(Cpu::get(Cpu::kNative));
  return llvm::formatv("{0}, {1}-bit vectors, {2} KiB L1, {3} KiB L2",
                       host.name, host.vectorBits, host.l1Bytes >> 10,
                       host.l2Bytes >> 10);
}

Setting tir::getSetting(const Machine &machine, std::string hardware,
                        int64_t threads) {
  const auto *cpu = std::get_if<Cpu>(&machine);
  if (cpu && cpu->isNative && hardware.empty())
    hardware = describeHost();
  if (cpu && !hardware.empty() && threads == 0)
    threads = getDefaultThreads();
  return {describeTarget(machine), std::move(hardware), cpu ? threads : 1};
}

std::map<std::string, const Record *>
tir::selectResults(const Database &database, const Setting &setting) {
  // A schedule for fewer threads might leave the others idle.
  auto isWide = [&](const Record &record) {
    return setting.threads != 0 && record.setting.threads >= setting.threads;
  };
  auto rank = [&](const Record &record) {
    int64_t threads = record.setting.threads;
    return std::pair(isWide(record), isWide(record) ? -threads : threads);
  };
  std::map<std::string, const Record *> results;
  for (const Record &record : database.records) {
    const Setting &own = record.setting;
    if (!record.isResult || own.target != setting.target ||
        (!setting.hardware.empty() &&
         (own.hardware != setting.hardware || own.threads < setting.threads)))
      continue;
    const Record *&best = results[record.kernel];
    if (!best || rank(record) >= rank(*best))
      best = &record;
  }
  return results;
}

static Location getPlace(const Database &database, unsigned line,
                         MLIRContext *context) {
  return FileLineColLoc::get(context, database.path, line, /*column=*/0);
}

void tir::warnOfSkippedLines(const Database &database, MLIRContext *context) {
  if (database.skipped.empty())
    return;
  InFlightDiagnostic warning =
      emitWarning(getPlace(database, database.skipped.front(), context))
      << "this line holds no whole tuning record, and is skipped";
  if (database.skipped.size() > 1)
    warning << "; so are " << database.skipped.size() - 1 << " more";
}

static StringRef getHash(func::FuncOp kernel) {
  auto hash = kernel->getAttrOfType<StringAttr>(kKernelAttr);
  return hash ? hash.getValue() : "";
}

/// `name`, without the numbers that tell like kernels apart.
static StringRef getStem(StringRef name) { return name.rtrim("_0123456789"); }

namespace {
class Scheduler {
public:
  Scheduler(Schedule &schedule, ModuleOp module, const Database &database,
            const Setting &setting)
      : schedule(schedule), module(module), database(database),
        setting(setting), results(selectResults(database, setting)) {}

  unsigned run(const Machine &machine, bool onlyMarked) {
    llvm::StringSet<> tuned =
        onlyMarked ? findTunedAmongUnmarked() : llvm::StringSet<>();
    for (func::FuncOp function :
         getFusibleFunctions(module, /*onlyMarked=*/false)) {
      std::string hash = hashStructure(function);
      bool isTuned = results.count(hash) || tuned.contains(function.getName());
      if ((isTuned || !onlyMarked || function->hasAttr(kAutoScheduleAttr)) &&
          !useResult(function, hash))
        (void)schedule.fuseKernels(function.getName());
    }
    for (func::FuncOp kernel : getOpenKernels(module)) {
      if (!results.count(getHash(kernel).str()))
        untuned.insert(getStem(kernel.getName()));
      if (Knobs defaults; !useResult(kernel, getHash(kernel).str()))
        applyRules(schedule, kernel, machine, defaults);
    }
    warnOfOldResults();
    if (used == 0)
      warnOfUnusedRecords();
    return used;
  }

private:
  /// The functions without the mark that would get a kernel with a result.
  llvm::StringSet<> findTunedAmongUnmarked() {
    llvm::StringSet<> names;
    OwningOpRef<ModuleOp> copy = module.clone();
    SmallVector<func::FuncOp> unmarked =
        getFusibleFunctions(*copy, /*onlyMarked=*/false);
    llvm::erase_if(unmarked, [](func::FuncOp function) {
      return function->hasAttr(kAutoScheduleAttr);
    });
    IRRewriter rewriter(module.getContext());
    for (func::FuncOp function : unmarked)
      (void)fuseKernels(rewriter, *copy, function.getName());
    SymbolTable symbols(*copy);
    for (func::FuncOp function : unmarked)
      function.walk([&](func::CallOp call) {
        auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
        std::string hash = callee ? getHash(callee).str() : "";
        seen.insert(hash);
        if (!hash.empty() && results.count(hash))
          names.insert(function.getName());
      });
    return names;
  }

  /// Returns false if `function` is left to the rules.
  bool useResult(func::FuncOp function, const std::string &hash) {
    seen.insert(hash);
    auto found = results.find(hash);
    // The copy that is scheduled would not show that its arguments may overlap.
    if (found == results.end() || (!function->hasAttr(kKernelAttr) &&
                                   !Aliasing().hasDistinctArguments(function)))
      return false;
    const Record &record = *found->second;
    if (record.trace.empty()) {
      ++used;
      return false;
    }
    ScheduleReport report(function);
    Outcome<> outcome = replayRecord(schedule, function, record.trace);
    if (outcome.isRefused())
      emitWarning(getPlace(database, record.line, module.getContext()))
          << "this record cannot be used, so @" << function.getName()
          << " gets its default schedule: "
          << outcome.getRefusal().getMessage().text;
    else
      report.byRecord(database.path, record.line);
    used += !outcome.isRefused();
    return !outcome.isRefused();
  }

  /// A result of this generation that matches no kernel is for another program.
  /// Of an earlier one that cannot be known: its kernel may be one of these, as
  /// the compiler made it then. So it is reported while a kernel has no result,
  /// unless the program has been tuned since and no such kernel has its name.
  void warnOfOldResults() {
    SmallVector<const Record *> namesakes, others;
    bool isTunedAnew = false;
    for (const auto &[hash, record] : results) {
      bool isOld = record->generation < kKernelGeneration;
      if (seen.contains(hash))
        isTunedAnew |= !isOld;
      else if (isOld && !record->trace.empty())
        (untuned.contains(getStem(record->name)) ? namesakes : others)
            .push_back(record);
    }
    if (namesakes.empty() && (others.empty() || untuned.empty() || isTunedAnew))
      return;
    const Record *first = *llvm::min_element(
        namesakes.empty() ? others : namesakes,
        [](const Record *a, const Record *b) { return a->line < b->line; });
    InFlightDiagnostic warning =
        emitWarning(getPlace(database, first->line, module.getContext()))
        << "this result, for @" << first->name << ", is not used";
    if (size_t more = namesakes.size() + others.size() - 1)
      warning << ", nor are " << more << " more";
    warning
        << ": an earlier release of tir-mlir made it, and no kernel of this "
           "program is the same now. If it was for this program, tune that "
           "again; the file keeps its old records";
  }

  void warnOfUnusedRecords() {
    auto getLikeness = [&](const Record &record) {
      return std::pair(record.setting.target == setting.target,
                       record.setting.hardware == setting.hardware);
    };
    const Record *nearest = nullptr;
    for (const Record &record : database.records)
      if (record.isResult && seen.contains(record.kernel) &&
          !results.count(record.kernel) &&
          (!nearest || getLikeness(record) >= getLikeness(*nearest)))
        nearest = &record;
    if (nearest) {
      auto describe = [](const Setting &each) {
        return each.target +
               (each.hardware.empty() ? "" : " on " + each.hardware) +
               (each.threads
                    ? ", " + std::to_string(each.threads) + " thread(s)"
                    : "");
      };
      emitWarning(getPlace(database, nearest->line, module.getContext()))
          << "no tuned schedule is used: this one is for "
          << describe(nearest->setting) << ", and the code is for "
          << describe(setting);
      return;
    }
    // A search with no trial has only timed the default.
    for (const Record &record : llvm::reverse(database.records))
      if (!record.trace.empty() && seen.contains(record.kernel) &&
          !results.count(record.kernel)) {
        emitWarning(getPlace(database, record.line, module.getContext()))
            << "no tuned schedule is used: the search for this kernel has not "
               "ended, so run it again";
        return;
      }
  }

  Schedule &schedule;
  ModuleOp module;
  const Database &database;
  const Setting &setting;
  std::map<std::string, const Record *> results;
  /// The hashes of the kernels, and the stems of those that have no result.
  llvm::StringSet<> seen, untuned;
  unsigned used = 0;
};
} // namespace

unsigned tir::scheduleByResults(Schedule &schedule, ModuleOp module,
                                const Machine &machine, bool onlyMarked,
                                const Database &database,
                                const Setting &setting) {
  return Scheduler(schedule, module, database, setting)
      .run(machine, onlyMarked);
}
