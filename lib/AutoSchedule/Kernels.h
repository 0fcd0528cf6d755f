//===- Kernels.h - The steps of `autoSchedule`, one by one ----------------===//

#ifndef TIR_LIB_AUTOSCHEDULE_KERNELS_H
#define TIR_LIB_AUTOSCHEDULE_KERNELS_H

#include "Knobs.h"
#include "tir/AutoSchedule/AutoSchedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <variant>

namespace mlir::tir {

using Machine = std::variant<Cpu, Gpu>;

void autoSchedule(Schedule &schedule, ModuleOp module, const Machine &machine,
                  const AutoScheduleOptions &options = {});

/// The functions of `module` that can be fused into kernels.
SmallVector<func::FuncOp> getFusibleFunctions(ModuleOp module, bool onlyMarked);

/// The kernels of `module` that are waiting for a schedule.
SmallVector<func::FuncOp> getOpenKernels(ModuleOp module);

/// Has `work` schedule a copy of `function`, in a module of its own, and takes
/// over its steps if it succeeds. So a failure leaves no trace, and no step
/// takes longer for the size of the real module.
bool scheduleCopy(Schedule &whole, func::FuncOp function,
                  function_ref<bool(Schedule &, func::FuncOp)> work);

void applyRules(Schedule &whole, func::FuncOp kernel, const Machine &machine,
                Knobs &knobs);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_KERNELS_H
