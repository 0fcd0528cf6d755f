//===- Refusal.cpp - Why something is not allowed -------------------------===//

#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::tir;

std::string tir::describe(Operation *op) {
  if (auto loop = dyn_cast<ForOp>(op))
    return ("loop '" + loop.getLoopName() + "'").str();
  if (auto block = dyn_cast<BlockOp>(op))
    return ("block \"" + block.getBlockName() + "\"").str();
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    return ("function @" + function.getName()).str();
  return ("'" + op->getName().getStringRef() + "'").str();
}

LogicalResult Refusal::emit() const {
  InFlightDiagnostic error = emitError(message.loc, message.text);
  for (const Note &note : notes)
    error.attachNote(note.loc) << note.text;
  return error;
}
