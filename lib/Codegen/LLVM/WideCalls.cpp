//===- WideCalls.cpp - Entry points with very many slots ------------------===//

#include "WideCalls.h"

#include "LongFunctions.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

static uint64_t countScalars(Type *type) {
  if (type->isArrayTy())
    return type->getArrayNumElements() *
           countScalars(type->getArrayElementType());
  if (!type->isStructTy() && !type->isFunctionTy())
    return 1;
  uint64_t count = 0;
  for (Type *part : type->subtypes())
    count += countScalars(part);
  return count;
}

static bool isWide(const Function &function) {
  return function.hasLocalLinkage() &&
         countScalars(function.getFunctionType()) >
             mlir::tir::kMostNarrowScalars;
}

/// Such as the symbol of a function beside its entry point.
static void eraseUnusedWideFunctions(Module &module,
                                     FunctionAnalysisManager &analyses) {
  for (Function &function : make_early_inc_range(module)) {
    if (!isWide(function) || !function.use_empty())
      continue;
    analyses.clear(function, function.getName());
    function.eraseFromParent();
  }
}

static void inlineWideCalls(Function &entry,
                            FunctionAnalysisManager &analyses) {
  SmallVector<CallBase *> calls;
  for (Instruction &each : instructions(entry))
    if (auto *call = dyn_cast<CallBase>(&each))
      calls.push_back(call);
  SmallPtrSet<Function *, 8> nests;
  while (!calls.empty()) {
    CallBase *call = calls.pop_back_val();
    Function *callee = call->getCalledFunction();
    if (!callee || !isWide(*callee) || !callee->hasOneUse() ||
        nests.contains(callee))
      continue;
    // The loops keep what is known of their pointers. In the caller, that would
    // be a list of all the others on each access.
    nests.insert_range(mlir::tir::outlineNests(*callee, analyses));
    callee->setAttributes(AttributeList::get(
        entry.getContext(), callee->getAttributes().getFnAttrs(), {}, {}));
    InlineFunctionInfo inlined;
    if (!InlineFunction(*call, inlined).isSuccess())
      continue;
    calls.append(inlined.InlinedCallSites);
    analyses.clear(*callee, callee->getName());
    callee->eraseFromParent();
  }
  analyses.invalidate(entry, PreservedAnalyses::none());
}

/// The scalar that `value` is, in a call that does not fail. One that fails
/// returns poison. Null if that is not one value.
static Value *findOnSuccess(Value *value) {
  SmallVector<unsigned> path;
  while (true) {
    if (auto *part = dyn_cast<ExtractValueInst>(value)) {
      path.insert(path.begin(), part->idx_begin(), part->idx_end());
      value = part->getAggregateOperand();
    } else if (path.empty()) {
      return value;
    } else if (auto *join = dyn_cast<PHINode>(value)) {
      value =
          find_singleton<Value>(join->incoming_values(), [](Value *each, bool) {
            return isa<PoisonValue>(each) ? nullptr : each;
          });
      if (!value)
        return nullptr;
    } else {
      return FindInsertedValue(value, path);
    }
  }
}

static bool isSlot(Value *address, Function &entry) {
  return address->stripInBoundsConstantOffsets() == entry.getArg(0) ||
         getUnderlyingObject(address) == entry.getArg(0);
}

/// Moves `access` to `point`, with the address of its slot.
static void placeAccess(Instruction *access, BasicBlock::iterator point) {
  access->insertBefore(point);
  Use &address = access->getOperandUse(isa<StoreInst>(access));
  if (auto *slot = dyn_cast<GetElementPtrInst>(address)) {
    Instruction *copy = slot->clone();
    copy->insertBefore(access->getIterator());
    address.set(copy);
  }
}

/// After a failure nobody reads the slots of the results, so it does no harm to
/// have written some.
static void storeResultsEarly(Function &entry, const LoopInfo &loops) {
  SmallVector<StoreInst *> stores;
  for (Instruction &each : instructions(entry))
    if (auto *store = dyn_cast<StoreInst>(&each);
        store && isSlot(store->getPointerOperand(), entry))
      stores.push_back(store);
  // A constant goes where the slot before it went.
  Instruction *last = nullptr;
  for (StoreInst *store : stores) {
    Value *value = findOnSuccess(store->getValueOperand());
    auto *made = dyn_cast_if_present<Instruction>(value);
    if (made ? made->isTerminator() || loops.getLoopFor(made->getParent())
             : !value)
      continue;
    store->setOperand(0, value);
    if (!made && !last)
      continue;
    store->removeFromParent();
    placeAccess(store, made ? *made->getInsertionPointAfterDef()
                            : std::next(last->getIterator()));
    last = store;
  }
}

/// No call changes the slots of the arguments.
static void loadArgumentsLate(Function &entry, const LoopInfo &loops) {
  SmallVector<LoadInst *> loads;
  for (Instruction &each : entry.getEntryBlock())
    if (auto *load = dyn_cast<LoadInst>(&each);
        load && isSlot(load->getPointerOperand(), entry))
      loads.push_back(load);
  for (LoadInst *load : loads) {
    for (Use &use : make_early_inc_range(load->uses())) {
      auto *user = cast<Instruction>(use.getUser());
      if (isa<PHINode>(user) || loops.getLoopFor(user->getParent()))
        continue;
      Instruction *copy = load->clone();
      placeAccess(copy, user->getIterator());
      use.set(copy);
    }
  }
}

void mlir::tir::dissolveWideCalls(Module &module,
                                  FunctionAnalysisManager &analyses) {
  SmallVector<Function *> entries;
  for (Function &function : module)
    if (function.hasFnAttribute(kWideEntryAttr))
      entries.push_back(&function);
  if (!entries.empty())
    eraseUnusedWideFunctions(module, analyses);
  for (Function *entry : entries) {
    inlineWideCalls(*entry, analyses);
    auto rewrite = [&](auto step) {
      step(*entry, analyses.getResult<LoopAnalysis>(*entry));
      analyses.invalidate(*entry, PreservedAnalyses::none());
      FunctionPassManager cleanUp;
      cleanUp.addPass(ADCEPass());
      cleanUp.addPass(InstSimplifyPass());
      cleanUp.run(*entry, analyses);
    };
    rewrite(storeResultsEarly);
    rewrite(loadArgumentsLate);
  }
}
