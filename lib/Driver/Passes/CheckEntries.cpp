//===- CheckEntries.cpp - What a host calls must be ours to lower ---------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Conversion/Foreign/Foreign.h"
#include "Support/Advice.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CHECKENTRIESPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The first op under `root` that is foreign, or has a foreign tensor.
static Operation *findForeign(Operation *root) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isModuleOrStep(op))
      return WalkResult::skip();
    found = isForeign(op) || findForeignTensor(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

static LogicalResult refuseForeign(Operation *op) {
  if (isForeign(op))
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName()
           << "': " << getAdviceOnDialect(op->getName().getDialectNamespace());
  return emitError(op->getLoc())
         << "cannot compile the type " << findForeignTensor(op)
         << ": convert it to a dense tensor of numbers first";
}

static LogicalResult checkEntry(ModuleOp module, StringRef name,
                                Operation *op) {
  auto function = dyn_cast_if_present<func::FuncOp>(op);
  if (!function || function.isExternal() || !function.isPublic())
    return emitError(op ? op->getLoc() : module.getLoc())
           << "after the script, @" << name
           << " is no public func.func; leave the lowering of functions out of "
              "the script";
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (!isEntryPointType(type))
      return emitError(function.getLoc())
             << "cannot pass " << type << " to or from @" << name;
  return success();
}

namespace {
struct CheckEntries : tir::impl::CheckEntriesPassBase<CheckEntries> {
  using Base::Base;

  LogicalResult check(ModuleOp module) {
    SymbolTable symbols(module);
    SmallVector<Operation *> entries;
    for (const std::string &name : names)
      if (Operation *entry = symbols.lookup(name))
        entries.push_back(entry);
    SmallVector<Operation *> all(llvm::make_pointer_range(module.getOps()));
    if (llvm::any_of(all, findForeign)) {
      SetVector<Operation *> needed =
          names.empty() ? SetVector<Operation *>(llvm::from_range, all)
                        : findReachable(symbols, entries);
      for (Operation *op : needed)
        if (Operation *foreign = findForeign(op))
          return refuseForeign(foreign);
      for (Operation *op : all)
        if (!needed.contains(op) && !isModuleOrStep(op))
          op->erase();
    }
    return success(llvm::all_of(names, [&](const std::string &name) {
      return succeeded(checkEntry(module, name, symbols.lookup(name)));
    }));
  }

  void runOnOperation() override {
    if (failed(check(getOperation())))
      signalPassFailure();
  }
};
} // namespace
