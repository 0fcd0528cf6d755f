//===- LongFunctions.cpp - Cutting up what LLVM is slow on ----------------===//

#include "LongFunctions.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace mlir;

static constexpr size_t kMostNests = 64;

static bool isNumeric(llvm::Type *type) {
  return type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy();
}

/// Whether each address in `function` comes from a global, or from an argument
/// that is a plain pointer. A descriptor, for one, would hide others.
static bool isSelfContained(llvm::Function &function) {
  auto isPlain = [](llvm::Argument &each) {
    return each.getType()->isPointerTy() || isNumeric(each.getType());
  };
  auto addsNoAddress = [](llvm::Instruction &each) {
    if (isa<llvm::CallBase>(each) && !isa<llvm::IntrinsicInst>(each))
      return false;
    return each.getType()->isVoidTy() || isNumeric(each.getType()) ||
           isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst>(each);
  };
  return llvm::all_of(function.args(), isPlain) &&
         llvm::all_of(instructions(function), addsNoAddress);
}

/// Passes on what the one caller of `part` knows of its pointers.
static void markDistinctPointers(llvm::Function &part) {
  SmallVector<const llvm::Value *> bases;
  for (llvm::Value *given : cast<llvm::CallInst>(part.user_back())->args()) {
    bool isPointer = given->getType()->isPointerTy();
    const llvm::Value *base = isPointer ? getUnderlyingObject(given) : nullptr;
    if (base && !isa<llvm::Argument>(base) && !isIdentifiedObject(base))
      return;
    bases.push_back(base);
  }
  for (auto [argument, base] : llvm::zip_equal(part.args(), bases))
    if (base && isIdentifiedFunctionLocal(base) &&
        llvm::count(bases, base) == 1)
      argument.addAttr(llvm::Attribute::NoAlias);
}

SmallVector<llvm::Function *>
tir::outlineNests(llvm::Function &function,
                  llvm::FunctionAnalysisManager &analyses) {
  // Register tiles must be values by then, and descriptors plain pointers.
  llvm::FunctionPassManager cleanUp;
  cleanUp.addPass(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  cleanUp.addPass(llvm::EarlyCSEPass());
  cleanUp.run(function, analyses);

  std::vector<std::vector<llvm::BasicBlock *>> nests;
  for (llvm::Loop *loop : analyses.getResult<llvm::LoopAnalysis>(function))
    nests.push_back(loop->getBlocks().vec());
  analyses.invalidate(function, llvm::PreservedAnalyses::none());
  llvm::CodeExtractorAnalysisCache cache(function);
  SmallVector<llvm::Function *> parts;
  for (const std::vector<llvm::BasicBlock *> &blocks : nests) {
    llvm::Function *part = llvm::CodeExtractor(blocks).extractCodeRegion(cache);
    if (!part)
      continue;
    part->removeFnAttr(llvm::Attribute::AlwaysInline);
    part->addFnAttr(llvm::Attribute::NoInline);
    if (isSelfContained(*part))
      markDistinctPointers(*part);
    parts.push_back(part);
  }
  return parts;
}

void tir::splitLongFunctions(llvm::Module &module,
                             llvm::FunctionAnalysisManager &analyses) {
  for (llvm::Function *function :
       llvm::to_vector(llvm::make_pointer_range(module)))
    if (function->size() > kMostNests &&
        analyses.getResult<llvm::LoopAnalysis>(*function)
                .getTopLevelLoops()
                .size() > kMostNests)
      outlineNests(*function, analyses);
}
