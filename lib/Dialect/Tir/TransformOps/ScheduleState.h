//===- ScheduleState.h - The schedule behind a script -----------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_TRANSFORMOPS_SCHEDULESTATE_H
#define TIR_LIB_DIALECT_TIR_TRANSFORMOPS_SCHEDULESTATE_H

#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace mlir::tir {

/// Lets the ops of a script share the caller's schedule, and so its trace.
struct ScheduleState : transform::TransformState::Extension {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScheduleState)

  ScheduleState(transform::TransformState &state, Schedule &schedule)
      : Extension(state), schedule(schedule) {}

  Schedule &schedule;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_TRANSFORMOPS_SCHEDULESTATE_H
