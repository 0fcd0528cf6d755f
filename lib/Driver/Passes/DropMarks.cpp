//===- DropMarks.cpp - Believing no proof that comes with the input -------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Codegen/Common/Marks.h"
#include "Dialect/Tir/IR/AttributeTable.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::tir {
#define GEN_PASS_DEF_DROPMARKSPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
/// Follows a buffer through views, branches, loops and calls. `mayBeWritten` is
/// cheaper, and gives up at most of these.
class BufferFlow {
public:
  struct Summary {
    /// Whether it may be written, or go where it cannot be followed.
    bool mayBeWritten = false;
    /// The results of its function that may be it.
    SmallVector<unsigned, 2> results;
  };

  Summary follow(BlockArgument argument) {
    // The worst while it is being worked out, which settles recursion.
    if (auto [known, isNew] =
            summaries.try_emplace(argument, Summary{true, {}});
        !isNew)
      return known->second;
    Summary summary;
    SetVector<Value> aliases;
    aliases.insert(argument);
    for (size_t next = 0; next < aliases.size(); ++next)
      for (OpOperand &use : aliases[next].getUses())
        if (isa<func::ReturnOp>(use.getOwner()))
          summary.results.push_back(use.getOperandNumber());
        else if (!onlyReads(use, aliases))
          return {true, {}};
    return summaries[argument] = summary;
  }

private:
  bool callOnlyReads(func::CallOp call, unsigned position,
                     SetVector<Value> &aliases) {
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    // Bufferization believes this of a declaration, and so makes no copy.
    if (callee.isExternal())
      return callee.getArgAttr(position, "bufferization.access") ==
             StringAttr::get(call.getContext(), "read");
    Summary inner = follow(callee.getArgument(position));
    for (unsigned result : inner.results)
      aliases.insert(call.getResult(result));
    return !inner.mayBeWritten;
  }

  /// Adds the values through which `use` hands its buffer on to `aliases`.
  bool onlyReads(OpOperand &use, SetVector<Value> &aliases) {
    Operation *user = use.getOwner();
    if (auto call = dyn_cast<func::CallOp>(user))
      return callOnlyReads(call, use.getOperandNumber(), aliases);
    if (auto branch = dyn_cast<BranchOpInterface>(user)) {
      auto argument = branch.getSuccessorBlockArgument(use.getOperandNumber());
      if (argument)
        aliases.insert(*argument);
      return argument.has_value();
    }
    bool isExit = user->hasTrait<OpTrait::IsTerminator>();
    if (auto branch = dyn_cast<RegionBranchOpInterface>(
            isExit ? user->getParentOp() : user)) {
      RegionBranchSuccessorMapping targets;
      branch.getSuccessorOperandInputMapping(targets);
      aliases.insert_range(targets.lookup(&use));
      return targets.contains(&use);
    }
    // Deallocation compares addresses. One that becomes an integer may become
    // a pointer next.
    if (isa<memref::ExtractAlignedPointerAsIndexOp>(user))
      return llvm::all_of(user->getUsers(),
                          llvm::IsaPred<arith::CmpIOp, memref::StoreOp>);
    if (auto structured = dyn_cast<DestinationStyleOpInterface>(user))
      return !structured.isDpsInit(&use);
    if (isExit || isa<UnrealizedConversionCastOp>(user))
      return false;
    if (!isMemoryEffectFree(user))
      return (hasEffect<MemoryEffects::Read>(user, use.get()) ||
              isa<memref::DeallocOp>(user)) &&
             !hasEffect<MemoryEffects::Write>(user, use.get());
    for (Value result : user->getResults())
      if (isa<BaseMemRefType>(result.getType()))
        aliases.insert(result);
    return true;
  }

  SymbolTableCollection symbols;
  DenseMap<Value, Summary> summaries;
};
} // namespace

/// Whether no buffer that `function` is given can outlast the call. Lowering
/// counts on that when it puts the temporaries of a caller on the stack.
static bool keepsNoBuffer(func::FuncOp function) {
  auto mayKeep = [](Operation *op) {
    auto store = dyn_cast<memref::StoreOp>(op);
    bool keeps = (store && isa<BaseMemRefType>(store.getValue().getType())) ||
                 isa<CallOpInterface, UnrealizedConversionCastOp,
                     memref::ExtractAlignedPointerAsIndexOp, memref::DeallocOp,
                     memref::ReallocOp>(op);
    return keeps ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !function.isExternal() && function.getNumResults() == 0 &&
         !function.walk(mayKeep).wasInterrupted();
}

static void dropFalseClaims(func::FuncOp function, BufferFlow &flow) {
  if (function->hasAttr(kKernelAttr) && !keepsNoBuffer(function)) {
    function->removeAttr(kKernelAttr);
    // On a kernel these were hints, and would now be promises.
    for (unsigned position : llvm::seq(function.getNumArguments()))
      function.removeArgAttr(position, kConstantAttr);
  }
  if (function.isExternal())
    return;
  for (BlockArgument argument : function.getArguments())
    if (isa<BaseMemRefType>(argument.getType()) &&
        getArgumentAttr(argument, kReadOnlyAttr) &&
        flow.follow(argument).mayBeWritten)
      function.removeArgAttr(argument.getArgNumber(), kReadOnlyAttr);
}

static void dropMarksOfPasses(Operation *op) {
  for (NamedAttribute attribute : llvm::to_vector(op->getDiscardableAttrs()))
    if (const auto *declared = findAttributeDeclaration(attribute.getName());
        declared && declared->origin == AttributeDeclaration::Origin::Pass)
      op->removeAttr(attribute.getName());
}

namespace {
struct DropMarks : tir::impl::DropMarksPassBase<DropMarks> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Lowering makes these anew, with the checks that the function now needs.
    for (auto function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (function->hasAttr(kEntryPointMark) &&
          function.getName().starts_with(getEntryPointName("")) &&
          function.symbolKnownUseEmpty(module))
        function.erase();
    BufferFlow flow;
    module.walk([&](Operation *op) {
      dropMarksOfPasses(op);
      if (auto function = dyn_cast<func::FuncOp>(op))
        dropFalseClaims(function, flow);
    });
  }
};
} // namespace
