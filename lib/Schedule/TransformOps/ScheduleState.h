//===- ScheduleState.h - The schedule behind a script -----------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_TRANSFORMOPS_SCHEDULESTATE_H
#define TIR_LIB_SCHEDULE_TRANSFORMOPS_SCHEDULESTATE_H

#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace mlir::tir {

/// Lets the ops of a script share the caller's schedule, and so its trace.
struct ScheduleState : transform::TransformState::Extension {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScheduleState)

  ScheduleState(transform::TransformState &state, Schedule &schedule,
                function_ref<LogicalResult()> import)
      : Extension(state), schedule(schedule), import(import) {}

  using Extension::replacePayloadOp;
  using Extension::replacePayloadValue;

  Schedule &schedule;
  /// Turns linalg into blocks. It is null once it has, or if nobody can.
  function_ref<LogicalResult()> import;
  /// The handles to ops and values that are gone since then.
  DenseSet<Value> lost;
  /// What those hold meanwhile.
  Block placeholders;
  /// The parameters that sampling ops gave.
  DenseMap<Value, Number> drawn;
};

/// Without a shared schedule, each op has its own, which gets this seed.
struct SeedState : transform::TransformState::Extension {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SeedState)

  explicit SeedState(transform::TransformState &state) : Extension(state) {}

  Random random{0};
};

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_TRANSFORMOPS_SCHEDULESTATE_H
