//===- LateRewrites.cpp - Between LLVM's optimizer and its back end -------===//

#include "LateRewrites.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

/// With AVX, LLVM 22 can pick the wrong lanes from a part of a shuffle whose
/// length is no power of two. Its own loop vectorizer makes such shuffles. This
/// takes each part from the sources instead.
static void bypassOddShuffles(Function &function) {
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    auto *part = dyn_cast<ShuffleVectorInst>(&instruction);
    auto *whole =
        part ? dyn_cast<ShuffleVectorInst>(part->getOperand(0)) : nullptr;
    if (!whole || isPowerOf2_64(whole->getShuffleMask().size()) ||
        !isa<PoisonValue>(part->getOperand(1)))
      continue;
    ArrayRef<int> first = whole->getShuffleMask();
    SmallVector<int> mask;
    for (int lane : part->getShuffleMask())
      mask.push_back(static_cast<size_t>(lane) < first.size() ? first[lane]
                                                              : PoisonMaskElem);
    part->replaceAllUsesWith(IRBuilder<>(part).CreateShuffleVector(
        whole->getOperand(0), whole->getOperand(1), mask));
    part->eraseFromParent();
  }
}

/// Where the CPU has vectors of bf16, LLVM 22 stops at a load whose last part
/// is a single element. This loads that element apart.
static void splitOddLoads(Function &function) {
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    auto *load = dyn_cast<LoadInst>(&instruction);
    auto *type = load ? dyn_cast<FixedVectorType>(load->getType()) : nullptr;
    if (!type || !type->getElementType()->isBFloatTy() || !load->isSimple() ||
        type->getNumElements() == 1 || type->getNumElements() % 8 != 1)
      continue;
    IRBuilder<> builder(load);
    Type *element = type->getElementType();
    unsigned count = type->getNumElements() - 1;
    Value *first =
        builder.CreateAlignedLoad(FixedVectorType::get(element, count),
                                  load->getPointerOperand(), load->getAlign());
    Value *last = builder.CreateAlignedLoad(
        element,
        builder.CreateConstGEP1_32(element, load->getPointerOperand(), count),
        Align(1));
    first = builder.CreateShuffleVector(
        first, createSequentialMask(0, count, /*NumUndefs=*/1));
    load->replaceAllUsesWith(builder.CreateInsertElement(first, last, count));
    load->eraseFromParent();
  }
}

/// Where the rows of a register tile are a dynamic stride apart, strength
/// reduction would compute each address from the last, in every iteration. A
/// frozen pointer hides that relation, and gets a register.
static void separateRows(Loop &loop, ScalarEvolution &evolution) {
  constexpr size_t kMinRows = 3;
  bool hasFusedOps = false;
  MapVector<Value *, SmallVector<GetElementPtrInst *>> rows;
  for (BasicBlock *block : loop.blocks())
    for (Instruction &instruction : *block) {
      auto *call = dyn_cast<IntrinsicInst>(&instruction);
      hasFusedOps |= call && call->getIntrinsicID() == Intrinsic::fmuladd;
      auto *load = dyn_cast<LoadInst>(&instruction);
      auto *address =
          load ? dyn_cast<GetElementPtrInst>(load->getPointerOperand())
               : nullptr;
      if (address && !load->getType()->isVectorTy() && loop.contains(address) &&
          loop.isLoopInvariant(address->getPointerOperand()))
        rows[address->getPointerOperand()].push_back(address);
    }
  if (!hasFusedOps || rows.size() < kMinRows || !loop.getLoopPreheader() ||
      isa<SCEVConstant>(
          evolution.getMinusSCEV(evolution.getSCEV(rows.front().first),
                                 evolution.getSCEV(rows.back().first))))
    return;
  IRBuilder<> builder(loop.getLoopPreheader()->getTerminator());
  for (auto &[row, addresses] : rows) {
    Value *frozen = builder.CreateFreeze(row);
    for (GetElementPtrInst *address : addresses)
      address->setOperand(GetElementPtrInst::getPointerOperandIndex(), frozen);
  }
}

/// Where the CPU has no fast gather, LLVM computes a vector of addresses and
/// takes that apart. To take the indices apart, 64 bits at a time, leaves the
/// vector units far less to do.
static void expandGather(IntrinsicInst *gather,
                         const TargetTransformInfo &cpu) {
  auto *type = dyn_cast<FixedVectorType>(gather->getType());
  auto *addresses = dyn_cast<GetElementPtrInst>(gather->getArgOperand(0));
  Align alignment = gather->getParamAlign(0).valueOrOne();
  if (!type || !addresses || addresses->getNumIndices() != 1 ||
      addresses->getPointerOperandType()->isVectorTy() ||
      !PatternMatch::match(gather->getArgOperand(1),
                           PatternMatch::m_AllOnes()) ||
      (cpu.isLegalMaskedGather(type, alignment) &&
       !cpu.forceScalarizeMaskedGather(type, alignment)))
    return;
  Value *indices = addresses->getOperand(1);
  if (auto *wide = dyn_cast<SExtInst>(indices))
    indices = wide->getOperand(0);
  Type *index = indices->getType()->getScalarType();
  unsigned bits = index->getIntegerBitWidth(), count = type->getNumElements();
  if (isa<Constant>(indices) || 64 % bits != 0 || count * bits % 64 != 0)
    return;
  IRBuilder<> builder(gather);
  Value *words = builder.CreateBitCast(
      indices, FixedVectorType::get(builder.getInt64Ty(), count * bits / 64));
  Value *result = PoisonValue::get(type), *word = nullptr;
  for (unsigned lane : seq(count)) {
    unsigned shift = lane * bits % 64;
    // Frozen, or the back end would extract each index by itself after all.
    if (shift == 0)
      word = builder.CreateFreeze(
          builder.CreateExtractElement(words, lane * bits / 64));
    Value *place = builder.CreateTrunc(builder.CreateLShr(word, shift), index);
    Value *address = builder.CreateGEP(addresses->getSourceElementType(),
                                       addresses->getPointerOperand(), place);
    result = builder.CreateInsertElement(
        result,
        builder.CreateAlignedLoad(type->getElementType(), address, alignment),
        lane);
  }
  gather->replaceAllUsesWith(result);
  gather->eraseFromParent();
}

void mlir::tir::applyLateRewrites(Function &function,
                                  FunctionAnalysisManager &analyses) {
  for (Loop *loop :
       analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder())
    if (loop->isInnermost())
      separateRows(*loop,
                   analyses.getResult<ScalarEvolutionAnalysis>(function));
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (auto *call = dyn_cast<IntrinsicInst>(&instruction);
        call && call->getIntrinsicID() == Intrinsic::masked_gather)
      expandGather(call, analyses.getResult<TargetIRAnalysis>(function));
  bypassOddShuffles(function);
  splitOddLoads(function);
}
