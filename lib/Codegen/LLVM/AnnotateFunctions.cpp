//===- AnnotateFunctions.cpp - What LLVM should know of functions ---------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Marks.h"

#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::tir {
#define GEN_PASS_DEF_ANNOTATEFUNCTIONSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static void addNoAlias(LLVM::LLVMFuncOp function) {
  auto positions = dyn_cast_if_present<DenseI64ArrayAttr>(
      function->removeAttr(kNoAliasMark));
  if (!positions)
    return;
  // All at once: setting one copies the whole list.
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (int64_t position : positions.asArrayRef()) {
    if (position < 0 || position >= function.getNumArguments() ||
        !isa<LLVM::LLVMPointerType>(function.getArgumentTypes()[position]))
      continue;
    NamedAttrList attributes(all[position]);
    attributes.set(LLVM::LLVMDialect::getNoAliasAttrName(),
                   UnitAttr::get(function.getContext()));
    all[position] = attributes.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

/// The translation to LLVM IR would warn of each.
static void dropArgumentNames(LLVM::LLVMFuncOp function) {
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (DictionaryAttr &each : all) {
    NamedAttrList attributes(each);
    attributes.erase(kNameAttr);
    each = attributes.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

namespace {
struct AnnotateFunctions
    : tir::impl::AnnotateFunctionsPassBase<AnnotateFunctions> {
  void runOnOperation() override {
    FailureOr<Cpu> cpu = Cpu::of(getOperation());
    if (failed(cpu))
      return signalPassFailure();
    if (!cpu->hasHostArchitecture())
      getOperation()->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                              StringAttr::get(&getContext(), cpu->triple));
    auto features = LLVM::TargetFeaturesAttr::get(&getContext(), cpu->features);
    getOperation().walk([&](LLVM::LLVMFuncOp function) {
      // The others are for a GPU.
      if (!isa<ModuleOp>(function->getParentOp()))
        return;
      addNoAlias(function);
      dropArgumentNames(function);
      // One huge function would take much longer to compile.
      if (function->removeAttr(kKernelAttr))
        function.setNoInline(true);
      if (function.isExternal() || function.getTargetCpu())
        return;
      function.setTargetCpu(StringRef(cpu->name));
      function.setTargetFeaturesAttr(features);
    });
  }
};
} // namespace
