//===- Escapes.cpp - Which buffers cannot outlive a call ------------------===//

#include "Escapes.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

// Upstream's `BufferViewFlowAnalysis` stops at the edge of a function, and does
// not tell which ops it has not understood.
EscapeAnalysis::EscapeAnalysis(ModuleOp module) : users(symbols, module) {
  module.walk([&](RegionBranchOpInterface op) {
    op.getSuccessorOperandInputMapping(forwarded);
  });
}

LogicalResult EscapeAnalysis::followReturn(OpOperand &use,
                                           SmallVectorImpl<Value> &next) {
  auto function = cast<func::FuncOp>(use.getOwner()->getParentOp());
  if (function.isPublic())
    return failure();
  for (Operation *user : users.getUsers(function)) {
    if (!isa<func::CallOp>(user))
      return failure();
    next.push_back(user->getResult(use.getOperandNumber()));
  }
  return success();
}

LogicalResult EscapeAnalysis::follow(OpOperand &use,
                                     SmallVectorImpl<Value> &next) {
  Operation *op = use.getOwner();
  if (auto found = forwarded.find(&use); found != forwarded.end()) {
    next.append(found->second);
    return success();
  }
  if (isa<func::ReturnOp>(op))
    return followReturn(use, next);
  if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = dyn_cast_if_present<func::FuncOp>(
        call.resolveCallableInTable(&symbols));
    if (!callee || callee.isExternal())
      return failure();
    next.push_back(callee.getArgument(use.getOperandNumber()));
    return success();
  }
  if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    auto argument = branch.getSuccessorBlockArgument(use.getOperandNumber());
    if (argument)
      next.push_back(*argument);
    return success(argument.has_value());
  }
  if (op->getNumRegions() != 0 || op->hasTrait<OpTrait::IsTerminator>())
    return failure();
  if (isa<memref::DimOp, memref::RankOp, CheckOp>(op))
    return success();
  if (auto parts = dyn_cast<memref::ExtractStridedMetadataOp>(op)) {
    next.push_back(parts.getBaseBuffer());
    return success();
  }
  if (isMemoryEffectFree(op)) {
    // A view; or arithmetic on the address, which a comparison ends.
    for (Value result : op->getResults())
      if (!result.getType().isInteger(1))
        next.push_back(result);
    return success();
  }
  return success(isa<BaseMemRefType>(use.get().getType()) &&
                 !hasEffect<MemoryEffects::Free>(op) &&
                 (hasEffect<MemoryEffects::Read>(op, use.get()) ||
                  hasEffect<MemoryEffects::Write>(op, use.get())));
}

/// Whether `use` may run on another thread than that which made its value.
static bool entersOpenMP(OpOperand &use) {
  Operation *definer = use.get().getParentRegion()->getParentOp();
  for (Operation *op = use.getOwner(); op != definer; op = op->getParentOp())
    if (op->getName().getDialectNamespace() == "omp")
      return true;
  return false;
}

/// A value that may hold the address of a buffer, with some of these flags.
using Alias = std::pair<Value, unsigned>;
/// Another thread may hold it.
static constexpr unsigned kShared = 1;
/// It is a table, one of whose elements may be the address.
static constexpr unsigned kTable = 2;

/// Upstream's deallocation compares addresses by storing them in tables. If
/// `use` is such a store, or a load from a table, this follows it and returns
/// true.
static bool followTable(OpOperand &use, unsigned flags,
                        SetVector<Alias> &aliases) {
  if (auto load = dyn_cast<memref::LoadOp>(use.getOwner());
      load && (flags & kTable) && &use == &load.getMemrefMutable()) {
    aliases.insert({load, flags & ~kTable});
    return true;
  }
  auto store = dyn_cast<memref::StoreOp>(use.getOwner());
  if (!store || (flags & kTable) || &use != &store.getValueMutable() ||
      !store.getMemref().getDefiningOp<memref::AllocOp>())
    return false;
  aliases.insert({store.getMemref(), flags | kTable});
  return true;
}

SmallVector<memref::DeallocOp>
EscapeAnalysis::findDeallocs(memref::AllocOp alloc) {
  // Whatever else has it, none may use it after that.
  auto direct = llvm::filter_to_vector(alloc->getUsers(),
                                       llvm::IsaPred<memref::DeallocOp>);
  if (direct.size() == 1 && direct[0]->getBlock() == alloc->getBlock())
    return {cast<memref::DeallocOp>(direct[0])};

  SetVector<Alias> aliases;
  aliases.insert({alloc, 0});
  SmallVector<memref::DeallocOp> deallocs;
  for (size_t position = 0; position < aliases.size(); ++position) {
    auto [value, inherited] = aliases[position];
    for (OpOperand &use : value.getUses()) {
      unsigned flags = inherited | (entersOpenMP(use) ? kShared : 0);
      if (auto dealloc = dyn_cast<memref::DeallocOp>(use.getOwner())) {
        if (flags & kTable)
          continue;
        if ((flags & kShared) || !isa<MemRefType>(value.getType()))
          return {};
        deallocs.push_back(dealloc);
        continue;
      }
      if (followTable(use, flags, aliases))
        continue;
      SmallVector<Value> next;
      // Any other read of a table could take the address anywhere.
      if (failed(follow(use, next)) ||
          ((flags & kTable) &&
           hasEffect<MemoryEffects::Read>(use.getOwner(), value)))
        return {};
      for (Value alias : next)
        aliases.insert({alias, flags});
    }
  }
  return deallocs;
}
