//===- Pipelines.cpp - The roads from tir to machine code -----------------===//

#include "tir/Pipelines/Pipelines.h"

#include "tir/Conversion/Passes.h"
#include "tir/Dialect/Shape/Transforms/Passes.h"
#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tir;

void tir::buildPreparePipeline(OpPassManager &pm,
                               const PrepareOptions &options) {
  // Shapes go first: most other passes would run their folders, which crash on
  // some programs and fold others wrongly.
  bool assumes = options.shapeChecks == ShapeChecks::Assume;
  if (assumes)
    pm.addPass(tir::createRemoveShapeConstraintsPass(
        {/*keepFacts=*/true, options.shapeRemarks}));
  else
    pm.addPass(createProveShapeConstraintsPass(
        {options.shapeChecks == ShapeChecks::Prove, options.shapeRemarks}));
  pm.addPass(createLowerShapePass());
  if (!assumes)
    pm.addPass(createCheckOperandSizesPass());
  pm.addPass(createSimplifyChecksPass());
  pm.addPass(createConvertLinalgToTirPass());
}

static void addScheduling(OpPassManager &pm, const ToLLVMOptions &options) {
  pm.addPass(createSetTargetPass({options.cpu, options.triple}));
  pm.addPass(createApplySchedulePass({options.schedule, /*trace=*/""}));
  if (!options.isOnlyEntered)
    pm.addPass(createGuardOverlapsPass());
  if (!options.plainLoops)
    pm.addPass(createAutoSchedulePass({/*onlyMarked=*/!options.autoSchedule}));
  pm.addPass(createVerifyPass());
  if (options.viaLinalg)
    pm.addPass(createConvertTirToLinalgPass({/*keepTir=*/true}));
}

static void addTirLowering(OpPassManager &pm, const ToLLVMOptions &options) {
  // First, while the IR is still the one that was verified.
  pm.addPass(createPlaceBuffersPass());
  pm.addPass(createAddEntryPointsPass());
  // After that, which would take the new globals for a chance of overlap.
  if (!options.sanitize)
    pm.addPass(createHoistConstantsPass());
  if (options.profile)
    pm.addPass(createProfileKernelsPass());
  // Structured ops become loads and stores, which the sanitizer can check.
  pm.addPass(createConvertLinalgToLoopsPass());
  // Before compaction, so that a message shows the user's own subscripts.
  // The sanitizer leaves out nothing for being proved: it tests the proofs.
  if (options.sanitize || options.checkUnproved)
    pm.addPass(createCheckAccessesPass(
        {/*onlyTemporaries=*/false, /*onlyUnproved=*/!options.sanitize}));
  pm.addPass(createLowerBlocksPass());
  pm.addPass(createCompactBuffersPass());
  if (options.sanitize)
    pm.addPass(createCheckAccessesPass(
        {/*onlyTemporaries=*/true, /*onlyUnproved=*/false}));
  // LLVM takes a check on a value that was never written to be unreachable.
  if (options.sanitize || options.checkUnproved)
    pm.addPass(createPoisonBuffersPass({/*onlyUnproved=*/!options.sanitize}));
  // After compaction, which cannot see through the views that this makes. The
  // sanitizer's checks are inside the description, so it keeps that.
  if (!options.sanitize)
    pm.addPass(createLowerIntrinsicsPass());
  // Before vectorization: a guard left in a hot loop would mask every load.
  pm.addPass(createPartitionLoopsPass());
  pm.addPass(createStageTransposesPass());
  // Also before it: each copy of a last tile then has its own constant width.
  pm.addPass(createUnrollPass());
  pm.addPass(createVectorizePass());
  pm.addPass(createAllocateBuffersPass());
  pm.addPass(createConvertToSCFPass());
  pm.addPass(createCSEPass());
}

static void addFloatLowering(OpPassManager &pm) {
  pm.addPass(math::createMathExtendToSupportedTypes());
  pm.addPass(createApproximateMathPass());
  pm.addPass(arith::createArithEmulateUnsupportedFloats({{"bf16"}, "f32"}));
  pm.addPass(createLegalizeFloatsPass());
  arith::ArithExpandOpsPassOptions expand;
  expand.includeBf16 = true;
  pm.addPass(arith::createArithExpandOpsPass(expand));
}

static void addUpstreamLowering(OpPassManager &pm,
                                const ToLLVMOptions &options) {
  pm.addPass(createAnnotateLoopsPass());
  pm.addPass(createConvertVectorToSCFPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createForallToParallelLoopPass());
  pm.addPass(createConvertMathToFuncs());
  addFloatLowering(pm);
  pm.addPass(createConvertSCFToOpenMPPass());
  pm.addPass(createHoistThreadBuffersPass());
  // Before scf-to-cf, since a memref.alloca_scope can hold only one block.
  FinalizeMemRefToLLVMConversionPassOptions memrefs;
  memrefs.useGenericFunctions = true;
  pm.addPass(createFinalizeMemRefToLLVMConversionPass(memrefs));
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertVectorToLLVMPass());
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createConvertToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
  pm.addPass(createAnnotateFunctionsPass());
  pm.addPass(createFlattenConstantsPass());
  pm.addPass(createFreezeValuesPass());
  if (options.hidesFolders)
    pm.addPass(createHideFoldersPass());
  // Last: leaving a loop early takes unstructured control flow.
  pm.addPass(createLowerChecksPass());
}

void tir::buildPreparedToLLVMPipeline(OpPassManager &pm,
                                      const ToLLVMOptions &options) {
  addScheduling(pm, options);
  addTirLowering(pm, options);
  addUpstreamLowering(pm, options);
}

void tir::buildToLLVMPipeline(OpPassManager &pm, const ToLLVMOptions &options) {
  buildPreparePipeline(pm, options);
  buildPreparedToLLVMPipeline(pm, options);
}

void tir::registerPipelines() {
  PassPipelineRegistration<PrepareOptions>(
      "tir-prepare-pipeline",
      "Lower shapes and tensors to the form that schedules work on",
      buildPreparePipeline);
  PassPipelineRegistration<ToLLVMOptions>(
      "tir-to-llvm-pipeline", "Schedule tir, and lower it to LLVM for a CPU",
      buildToLLVMPipeline);
}
