//===- HostCode.cpp - Calls and tables for the GPU runtimes ---------------===//

#include "HostCode.h"

#include "Codegen/Common/Marks.h"
#include "Codegen/Gpu/Marks.h"
#include "tir/Dialect/Tir/IR/Tir.h"

using namespace mlir;
using namespace mlir::tir;

gpu::GPUModuleOp tir::findKernelModule(ModuleOp module) {
  auto modules = module.getOps<gpu::GPUModuleOp>();
  return modules.empty() ? nullptr : *modules.begin();
}

SmallVector<LLVM::LLVMFuncOp> tir::getKernels(gpu::GPUModuleOp module) {
  SmallVector<LLVM::LLVMFuncOp> kernels;
  if (module)
    llvm::copy_if(module.getOps<LLVM::LLVMFuncOp>(),
                  std::back_inserter(kernels), gpu::GPUDialect::isKernel);
  return kernels;
}

SetVector<Operation *> tir::findReachable(LLVM::LLVMFuncOp kernel,
                                          const SymbolTable &symbols) {
  SetVector<Operation *> reached;
  reached.insert(kernel);
  for (size_t next = 0; next < reached.size(); ++next)
    if (auto uses = SymbolTable::getSymbolUses(reached[next]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (Operation *symbol =
                symbols.lookup(use.getSymbolRef().getRootReference()))
          reached.insert(symbol);
  return reached;
}

std::string tir::formatPlace(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  return !place ? ""
                : (place.getFilename().getValue() + ":" +
                   Twine(place.getLine()) + ":" + Twine(place.getColumn()))
                      .str();
}

HostBuilder::HostBuilder(ModuleOp module)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      symbols(module) {}

void HostBuilder::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Value HostBuilder::createInteger(int64_t value, unsigned bits) {
  return LLVM::ConstantOp::create(*this, getIntegerType(bits), value);
}

Value HostBuilder::createAddress(StringRef symbol) {
  return LLVM::AddressOfOp::create(*this, getPointerType(), symbol);
}

Value HostBuilder::createSlot(Type type, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(
      &getBlock()->getParent()->getParentOfType<FunctionOpInterface>().front());
  return LLVM::AllocaOp::create(*this, getPointerType(), type,
                                createInteger(count));
}

Value HostBuilder::createElementAddress(Value base, Type type,
                                        int64_t position) {
  return LLVM::GEPOp::create(
      *this, getPointerType(), type, base,
      ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(position)));
}

Value HostBuilder::call(StringRef name, Type result, ValueRange arguments) {
  if (!symbols.lookup(name)) {
    OpBuilder detached(getContext());
    symbols.insert(LLVM::LLVMFuncOp::create(
        detached, getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(result ? result
                                           : getType<LLVM::LLVMVoidType>(),
                                    llvm::to_vector(arguments.getTypes()))));
  }
  return LLVM::CallOp::create(*this, result ? TypeRange(result) : TypeRange(),
                              name, arguments)
      .getResult();
}

void HostBuilder::callChecked(StringRef name, ValueRange arguments) {
  SmallVector<Value> all = {createAddress(addText(formatPlace(getLoc())))};
  llvm::append_range(all, arguments);
  relay(call(name, getPointerType(), all), "{}");
}

void HostBuilder::checkHere(Value problem) { relay(problem, "here: {}"); }

void HostBuilder::relay(Value problem, StringRef message) {
  Value text = LLVM::PtrToIntOp::create(*this, getI64Type(), problem);
  Value isNull = LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, text,
                                      createInteger(0));
  CheckOp::create(*this, isNull, message, text)
      ->setAttr(kRelayMark, getUnitAttr());
}

StringRef HostBuilder::addText(StringRef text) {
  StringRef &name = texts[text];
  if (name.empty()) {
    std::string bytes = text.str() + '\0';
    OpBuilder detached(getContext());
    // Aligned, since the text may be a binary.
    name = symbols.insert(LLVM::GlobalOp::create(
        detached, getUnknownLoc(),
        LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
        /*isConstant=*/true, LLVM::Linkage::Private, "tir.text",
        getStringAttr(bytes), /*alignment=*/8));
  }
  return name;
}

LLVM::GlobalOp HostBuilder::createTable(StringRef name, ArrayRef<Word> words) {
  InsertionGuard guard(*this);
  clearInsertionPoint();
  auto type = LLVM::LLVMStructType::getLiteral(
      getContext(), llvm::map_to_vector(words, [&](const Word &word) {
        return word.index() == 0 ? getI64Type() : getPointerType();
      }));
  auto global = LLVM::GlobalOp::create(
      *this, type, /*isConstant=*/name != kImageName, LLVM::Linkage::Internal,
      name, Attribute(), /*alignment=*/8);
  createBlock(&global.getInitializerRegion());
  Value table = LLVM::PoisonOp::create(*this, type);
  for (auto [position, word] : llvm::enumerate(words))
    table = LLVM::InsertValueOp::create(
        *this, table,
        word.index() == 0 ? createInteger(std::get<int64_t>(word))
                          : createAddress(std::get<StringRef>(word)),
        static_cast<int64_t>(position));
  LLVM::ReturnOp::create(*this, table);
  return global;
}

StringRef HostBuilder::addTable(ArrayRef<Word> words) {
  return symbols.insert(createTable("tir.table", words));
}

Value HostBuilder::createImageAddress() {
  if (!symbols.lookup(kImageName)) {
    OpBuilder detached(getContext());
    symbols.insert(LLVM::GlobalOp::create(
        detached, getUnknownLoc(), getI8Type(), /*isConstant=*/false,
        LLVM::Linkage::External, kImageName, Attribute()));
  }
  return createAddress(kImageName);
}

void HostBuilder::defineImage(ArrayRef<Word> words) {
  if (Operation *declaration = symbols.lookup(kImageName))
    symbols.erase(declaration);
  symbols.insert(createTable(kImageName, words));
}
