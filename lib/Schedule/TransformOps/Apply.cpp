//===- Apply.cpp - Running the transform.tir ops --------------------------===//
//
// Each op opens its handles and calls the Schedule method of its name.
//
//===----------------------------------------------------------------------===//

#include "Step.h"
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"
#include "tir/Target/Cpu.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::script;
using transform::TransformResults;
using transform::TransformRewriter;
using transform::TransformState;
using Status = DiagnosedSilenceableFailure;

/// Defines `Op::apply` as an expression in `step`.
#define TIR_APPLY(Op, ...)                                                     \
  Status Op::apply(TransformRewriter &rewriter, TransformResults &results,     \
                   TransformState &state) {                                    \
    Step step(*this, rewriter, results, state);                                \
    return __VA_ARGS__;                                                        \
  }

static std::optional<int64_t> toNumber(IntegerAttr attribute) {
  return attribute ? std::optional(attribute.getInt()) : std::nullopt;
}

static std::string getIntrinsic(TensorizeOp op) {
  std::string source = op.getTensorIntrin().value_or("").str();
  llvm::raw_string_ostream stream(source);
  for (Operation &module : op.getSource().getOps())
    module.print(stream, OpPrintingFlags().useLocalScope());
  return source;
}

TIR_APPLY(GetBlockOp, step.lookUp(getBlockOrRoot, getRoot(),
                                  {getName(), getFunction(), getNth()}))
TIR_APPLY(GetLoopOp, step.lookUp(tir::getLoop, getRoot(),
                                 {getName(), getFunction(), getNth()}))
TIR_APPLY(GetOp, step.giveExtent(step.loop(getLoop())))
TIR_APPLY(GetLoopsOp, step.run(&Schedule::getLoops, step.any(getTarget())))
TIR_APPLY(GetChildBlocksOp,
          step.run(&Schedule::getChildBlocks, step.any(getTarget())))
TIR_APPLY(GetProducersOp,
          step.run(&Schedule::getProducers, step.block(getTarget())))
TIR_APPLY(GetConsumersOp,
          step.run(&Schedule::getConsumers, step.block(getTarget())))
TIR_APPLY(GetOutputBlocksOp,
          step.run(&Schedule::getOutputBlocks, step.any(getTarget())))
TIR_APPLY(SplitOp, step.run(&Schedule::split, step.loop(getLoop()),
                            step.factors(getFactors(), getParameters())))
TIR_APPLY(FuseOp, step.run(&Schedule::fuse, step.loops(getLoops())))
TIR_APPLY(ReorderOp, step.run(&Schedule::reorder, step.loops(getLoops())))
TIR_APPLY(MergeOp, step.run(&Schedule::merge, step.loops(getLoops())))
TIR_APPLY(LoopPartitionOp,
          step.run(&Schedule::loopPartition, step.loop(getLoop()),
                   step.factors(getFactors(), getParameters())))
TIR_APPLY(AddUnitLoopOp,
          step.run(&Schedule::addUnitLoop, step.any(getTarget())))
TIR_APPLY(ReorderBlockIterVarOp,
          step.run(&Schedule::reorderBlockIterVar, step.block(getBlock()),
                   getNewOrder()))
TIR_APPLY(ParallelOp, step.run(&Schedule::parallel, step.loop(getLoop())))
TIR_APPLY(VectorizeOp, step.run(&Schedule::vectorize, step.loop(getLoop())))
TIR_APPLY(UnrollOp, step.run(&Schedule::unroll, step.loop(getLoop())))
TIR_APPLY(BindOp,
          step.run(&Schedule::bind, step.loop(getLoop()), getThreadAxis()))
TIR_APPLY(FuseKernelsOp,
          step.onRoot(getRoot()).run(&Schedule::fuseKernels, getFunction()))
TIR_APPLY(ComputeAtOp, step.run(&Schedule::computeAt, step.block(getBlock()),
                                step.any(getLoop()), getPreserveUnitLoops()))
TIR_APPLY(ReverseComputeAtOp,
          step.run(&Schedule::reverseComputeAt, step.block(getBlock()),
                   step.any(getLoop()), getPreserveUnitLoops()))
TIR_APPLY(ComputeInlineOp,
          step.run(&Schedule::computeInline, step.block(getBlock())))
TIR_APPLY(ReverseComputeInlineOp,
          step.run(&Schedule::reverseComputeInline, step.block(getBlock())))
TIR_APPLY(FuseReductionEpilogueOp,
          step.run(&Schedule::fuseReductionEpilogue, step.block(getReduction()),
                   step.block(getEpilogue())))
TIR_APPLY(CacheReadOp,
          step.run(&Schedule::cacheRead, step.block(getBlock()), getIndex(),
                   getScope(), Step::Optional{step.loop(getAt())}))
TIR_APPLY(CacheWriteOp,
          step.run(&Schedule::cacheWrite, step.block(getBlock()), getIndex(),
                   getScope(), Step::Optional{step.loop(getAt())}))
TIR_APPLY(ReindexOp, step.run(&Schedule::reindex, step.block(getBlock()),
                              getIndex(), getIsWrite()))
TIR_APPLY(SetScopeOp, step.run(&Schedule::setScope, step.block(getBlock()),
                               getIndex(), getScope()))
TIR_APPLY(StorageAlignOp,
          step.run(&Schedule::storageAlign, step.block(getBlock()), getIndex(),
                   getAxisAttr().getInt(), getFactorAttr().getInt(),
                   getOffsetAttr().getInt()))
TIR_APPLY(DecomposeReductionOp,
          step.run(&Schedule::decomposeReduction, step.block(getBlock()),
                   step.loop(getLoop())))
TIR_APPLY(RFactorOp, step.run(&Schedule::rfactor, step.loop(getLoop()),
                              getFactorAxisAttr().getInt()))
TIR_APPLY(TransformLayoutOp,
          step.run(&Schedule::transformLayout, step.block(getBlock()),
                   getIndex(), getIsWrite(), getIndexMap(), getPadValueAttr()))
TIR_APPLY(TransformBlockLayoutOp,
          step.run(&Schedule::transformBlockLayout, step.block(getBlock()),
                   getIndexMap()))
TIR_APPLY(PadEinsumOp,
          step.run(&Schedule::padEinsum, step.block(getBlock()), getPadding()))
TIR_APPLY(DecomposePaddingOp,
          step.run(&Schedule::decomposePadding, step.block(getBlock()),
                   step.loop(getLoop())))
TIR_APPLY(BlockizeOp, step.run(&Schedule::blockize, step.all(getTargets())))
TIR_APPLY(UnannotateOp,
          step.run(&Schedule::unannotate, step.any(getTarget()), getAnnKey()))
TIR_APPLY(TensorizeOp, step.run(&Schedule::tensorize, step.any(getTarget()),
                                getIntrinsic(*this)))
TIR_APPLY(AnnotateOp,
          getParameter()
              ? step.run(&Schedule::annotateWithNumber, step.any(getTarget()),
                         getAnnKey(), step.number(getParameter()))
              : step.run(&Schedule::annotate, step.any(getTarget()),
                         getAnnKey(), getAnnValAttr()))
TIR_APPLY(SeedOp, (step.seeded(getSeed()), Status::success()))
TIR_APPLY(SamplePerfectTileOp,
          step.seeded().run(&Schedule::samplePerfectTile, step.loop(getLoop()),
                            static_cast<int64_t>(getFactors().size()),
                            static_cast<int64_t>(getMaxInnermostFactor()),
                            getDecision()))
TIR_APPLY(SampleCategoricalOp,
          step.seeded().run(&Schedule::sampleCategorical, getCandidates(),
                            getProbs(), toNumber(getDecisionAttr())))
TIR_APPLY(SampleComputeLocationOp,
          step.seeded().run(&Schedule::sampleComputeLocation,
                            step.block(getBlock()),
                            toNumber(getDecisionAttr())))

Status VectorLanesOp::apply(TransformRewriter &rewriter,
                            TransformResults &results, TransformState &state) {
  FailureOr<Cpu> cpu = Cpu::of(state.getTopLevel());
  if (failed(cpu))
    return Status::definiteFailure();
  int64_t bytes = getStorageBytes(getElementType()).value_or(1);
  int64_t lanes =
      std::max<int64_t>(cpu->vectorBits / 8 / std::max<int64_t>(bytes, 1), 1);
  results.setParams(cast<OpResult>(getLanes()),
                    {rewriter.getI64IntegerAttr(lanes * getRegisters())});
  return Status::success();
}
