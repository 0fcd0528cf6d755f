// A dialect with two ops, and the passes that lower them.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Pass/Pass.h"

#include "SignalDialect.h.inc"
#define GET_OP_CLASSES
#include "SignalOps.h.inc"

namespace example {
std::unique_ptr<mlir::Pass> createLowerToTirPass();
std::unique_ptr<mlir::Pass> createLowerToLoopsPass();
} // namespace example
