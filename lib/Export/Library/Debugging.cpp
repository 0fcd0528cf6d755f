//===- Debugging.cpp - The same code with source lines and without --------===//

#include "Interface.h"

#include "llvm/IR/Constants.h"

using namespace mlir;

/// OpenMP's calls each name a place, which they get from the debug info. Only
/// its tracing reads that.
static void forgetOpenMPPlaces(llvm::Module &module) {
  enum Field : uint8_t { Length = 3, Text = 4 };
  constexpr StringLiteral kNowhere = ";unknown;unknown;0;0;;";
  llvm::LLVMContext &context = module.getContext();
  auto *type = llvm::StructType::getTypeByName(context, "struct.ident_t");
  if (!type)
    return;
  auto add = [&](llvm::Constant *value) {
    auto *global = new llvm::GlobalVariable(
        module, value->getType(), /*isConstant=*/true,
        llvm::GlobalValue::PrivateLinkage, value, "tir.place");
    global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    return global;
  };
  SmallVector<llvm::GlobalVariable *> places;
  for (llvm::GlobalVariable &global : module.globals())
    if (global.getValueType() == type && global.hasInitializer())
      places.push_back(&global);
  llvm::Constant *text =
      add(llvm::ConstantDataArray::getString(context, kNowhere));
  DenseMap<llvm::Constant *, llvm::GlobalVariable *> made;
  for (llvm::GlobalVariable *place : places) {
    SmallVector<llvm::Constant *> fields;
    for (unsigned field : llvm::seq(type->getNumElements()))
      fields.push_back(place->getInitializer()->getAggregateElement(field));
    fields[Length] =
        llvm::ConstantInt::get(fields[Length]->getType(), kNowhere.size());
    fields[Text] = text;
    llvm::Constant *value = llvm::ConstantStruct::get(type, fields);
    llvm::GlobalVariable *&same = made[value];
    same = same ? same : add(value);
    place->replaceAllUsesWith(same);
    place->eraseFromParent();
  }
}

void tir::prepareForDebuggers(llvm::Module &module) {
  forgetOpenMPPlaces(module);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    // Debug info brings these too, and a prologue is ordered around them.
    if (!function.hasUWTable())
      function.setUWTableKind(llvm::UWTableKind::Sync);
    // It would lose its lines in the runtime, which has none.
    if (function.getName().starts_with("tir.entry."))
      function.addFnAttr(llvm::Attribute::NoInline);
  }
}
