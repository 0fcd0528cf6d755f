//===- AnnotateFunctions.cpp - What LLVM should know of functions ---------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Marks.h"

#include "tir/Dialect/Tir/IR/Attributes.h"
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

static void dropOwnAttributes(MutableArrayRef<DictionaryAttr> all) {
  for (DictionaryAttr &each : all)
    each = DictionaryAttr::get(
        each.getContext(),
        llvm::filter_to_vector(each, [](NamedAttribute attribute) {
          return !attribute.getName().strref().starts_with("tir.");
        }));
}

/// The translation to LLVM IR would warn of each.
static void dropParameterAttributes(LLVM::LLVMFuncOp function) {
  SmallVector<DictionaryAttr> arguments, results;
  function.getAllArgAttrs(arguments);
  function.getAllResultAttrs(results);
  dropOwnAttributes(arguments);
  dropOwnAttributes(results);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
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
      dropParameterAttributes(function);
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
