// A dialect with one op, and the pass that lowers it to tir.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Pass/Pass.h"

#include "SignalDialect.h.inc"
#define GET_OP_CLASSES
#include "SignalOps.h.inc"

namespace example {
std::unique_ptr<mlir::Pass> createLowerToTirPass();
} // namespace example
