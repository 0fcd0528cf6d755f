//===- Report.h - Remarks on what scheduling has done -----------*- C++ -*-===//

#ifndef TIR_LIB_AUTOSCHEDULE_REPORT_H
#define TIR_LIB_AUTOSCHEDULE_REPORT_H

#include "Dialect/Tir/Utils/Remarks.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

struct RuleLog;

/// Says where the schedule of a function comes from, and what that holds. Make
/// it before the schedule, which adds blocks and inlines others.
class ScheduleReport {
public:
  explicit ScheduleReport(func::FuncOp function);

  void byRules(const RuleLog &log);
  void byRecord(StringRef database, unsigned line);

private:
  friend class ScriptReport;

  void report(StringRef name, const Twine &schedule);

  Reporter reporter;
  func::FuncOp function;
  SmallVector<std::string> blocks;
  SmallVector<Location> sources;
  unsigned calls = 0;
};

/// The same for the functions that scripts change, and for those that are
/// written with a schedule. Make it before the scripts run.
class ScriptReport {
public:
  explicit ScriptReport(ModuleOp module);
  void finish();

private:
  ModuleOp module;
  bool isWanted;
  llvm::StringMap<OperationFingerPrint> before;
};

/// Whether a loop in `root` has a kind or an annotation.
bool hasScheduledLoop(Operation *root);

/// Says what is slow in `module`, once all of it has its schedule. `fused` are
/// the functions that were offered to fusion.
void reportSlowLoops(ModuleOp module, const Cpu &cpu,
                     ArrayRef<func::FuncOp> fused);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_REPORT_H
