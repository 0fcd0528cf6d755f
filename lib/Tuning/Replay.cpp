//===- Replay.cpp - The traces of tuning records --------------------------===//

#include "Replay.h"

#include "AutoSchedule/Kernels.h"
#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "Support/Source.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"

#include "mlir/Dialect/Transform/IR/TransformOps.h"

using namespace mlir;
using namespace mlir::tir;

std::string tir::printForRecord(Trace trace, func::FuncOp function) {
  Builder builder(function);
  for (Trace::Result &result : trace.results)
    result.name = "blv"[llvm::to_underlying(result.kind)];
  for (Trace::Step &step : trace.steps) {
    if (step.place && step.place->function == function.getName())
      step.attributes = {{"name", builder.getStringAttr("")},
                         {"nth", builder.getI64IntegerAttr(static_cast<int64_t>(
                                     step.place->position))}};
    // Only the root block is found with no place.
    else if (!step.place && step.primitive == "get_block")
      llvm::erase(step.attributes,
                  NamedAttribute("function", function.getNameAttr()));
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  printAsScript(trace, builder.getContext(), stream);
  return text;
}

func::FuncOp tir::addCaller(func::FuncOp function) {
  ImplicitLocOpBuilder b(function.getLoc(), function);
  auto caller = func::FuncOp::create(b, (function.getName() + ".caller").str(),
                                     function.getFunctionType());
  caller.setArgAttrsAttr(function.getArgAttrsAttr());
  b.setInsertionPointToStart(caller.addEntryBlock());
  func::ReturnOp::create(
      b, func::CallOp::create(b, function, caller.getArguments()).getResults());
  return caller;
}

/// Whether `op` can change no result, whatever its operands are.
static bool isChecked(Operation *op) {
  // The implementation of any other intrinsic is code that nothing proves.
  if (auto step = dyn_cast<script::TensorizeOp>(op))
    return Intrinsic::getBuiltIn(step.getTensorIntrin().value_or(""))
        .has_value();
  // These two belong to primitives, which check their values.
  if (auto step = dyn_cast<script::AnnotateOp>(op))
    return step.getAnnKey() != Intrinsic::kKey && step.getAnnKey() != kAlignKey;
  return isa<ModuleOp, transform::NamedSequenceOp, transform::YieldOp>(op) ||
         op->getName().getStringRef().starts_with("transform.tir.");
}

Outcome<> tir::replayRecord(Schedule &schedule, func::FuncOp function,
                            StringRef script) {
  std::string problem;
  ScopedDiagnosticHandler handler(function.getContext(), [&](Diagnostic &said) {
    problem = problem.empty() ? said.str() : problem;
  });
  llvm::SourceMgr sources;
  OwningOpRef<ModuleOp> steps =
      loadModule(llvm::MemoryBuffer::getMemBufferCopy(script, "<record>"),
                 sources, function.getContext());
  auto check = [](Operation *op) {
    return isChecked(op)
               ? WalkResult::advance()
               : WalkResult(emitError(op->getLoc())
                            << "its step " << op->getName()
                            << " is not one that is proved to keep the result");
  };
  auto work = [&](Schedule &own, func::FuncOp copy) {
    // With a caller, no step may change the layout of a parameter.
    addCaller(copy);
    return succeeded(applyScript(*steps, copy, own));
  };
  if (!steps || steps->walk<WalkOrder::PreOrder>(check).wasInterrupted() ||
      !scheduleCopy(schedule, function, work))
    return Refusal(function.getLoc()) << problem;
  return accepted();
}
