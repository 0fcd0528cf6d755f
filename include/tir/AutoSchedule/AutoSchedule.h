//===- AutoSchedule.h - The default schedules -------------------*- C++ -*-===//

#ifndef TIR_AUTOSCHEDULE_AUTOSCHEDULE_H
#define TIR_AUTOSCHEDULE_AUTOSCHEDULE_H

#include "tir/Schedule/Schedule.h"
#include "tir/Target/Cpu.h"
#include "tir/Target/Gpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

struct AutoScheduleOptions {
  /// Leave alone a function without `tir.auto_schedule`.
  bool onlyMarked = false;
  /// Draw each number of the rules at random, instead of taking its default.
  std::optional<uint64_t> seed;
};

/// Fuses the functions of `module` into kernels, and schedules those for `cpu`.
/// All steps go through `schedule`, whose root must be `module`. What the rules
/// do not recognise stays as it is.
void autoSchedule(Schedule &schedule, ModuleOp module, const Cpu &cpu,
                  const AutoScheduleOptions &options = {});

/// The same for `gpu`.
void autoSchedule(Schedule &schedule, ModuleOp module, const Gpu &gpu,
                  const AutoScheduleOptions &options = {});

} // namespace mlir::tir

#endif // TIR_AUTOSCHEDULE_AUTOSCHEDULE_H
