//===- OwnedSchedule.h - What Python's Schedule holds -----------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_OWNEDSCHEDULE_H
#define TIR_PYTHON_BINDINGS_OWNEDSCHEDULE_H

#include "OwnedContext.h"

#include "tir/Schedule/Schedule.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tir::python {

/// A schedule with its own module. Copies share the context, which is safe
/// because no method lets go of the GIL.
struct OwnedSchedule {
  explicit OwnedSchedule(const nb::bytes &contents)
      : owned(std::make_shared<OwnedContext>("ScheduleError")),
        module(owned->open(contents)),
        schedule(std::make_unique<Schedule>(*module)) {}

  OwnedSchedule(const OwnedSchedule &other) : owned(other.owned) {
    IRMapping mapping;
    module = cast<ModuleOp>(other.module.get()->clone(mapping));
    schedule = std::make_unique<Schedule>(*other.schedule, mapping);
  }

  std::shared_ptr<OwnedContext> owned;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Schedule> schedule;
};

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_OWNEDSCHEDULE_H
