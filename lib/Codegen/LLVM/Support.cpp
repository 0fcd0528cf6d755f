//===- Support.cpp - The routines of Runtime/Support.mlir -----------------===//

#include "Support.h"

#include "tir/Conversion/EntryPoint.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::tir;

static constexpr StringLiteral kText =
#include "tir/Runtime/Support.mlir.inc"
    ;

/// The layout that Support.mlir describes.
static constexpr unsigned kContextBytes = 16 + kMessageBytes + 8;

Support::Support(ModuleOp module)
    : symbols(module), routines(parseSourceString<ModuleOp>(
                           kText, module.getContext(), "Support.mlir")) {
  assert(routines && "Support.mlir does not parse");
}

Operation *Support::import(StringAttr name) {
  Operation *routine = routines->lookupSymbol(name);
  if (!imported.insert(name).second)
    return routine;
  if (Operation *existing = symbols.lookup(name)) {
    // The program may declare a C function for its own use.
    auto theirs = dyn_cast<LLVM::LLVMFuncOp>(existing);
    auto ours = dyn_cast<LLVM::LLVMFuncOp>(routine);
    if (!theirs || !ours || !theirs.isExternal() || !ours.isExternal() ||
        theirs.getFunctionType() != ours.getFunctionType()) {
      emitError(existing->getLoc())
          << "the name " << name
          << " is needed for the C library; rename this symbol";
      hasClash = true;
    }
    return routine;
  }
  symbols.insert(routine->clone());
  routine->getRegion(0).walk([&](Operation *op) {
    op->getAttrDictionary().walk(
        [&](FlatSymbolRefAttr use) { import(use.getAttr()); });
  });
  return routine;
}

Value Support::call(OpBuilder &builder, Location loc, StringRef name,
                    ValueRange arguments) {
  auto routine = cast<LLVM::LLVMFuncOp>(import(builder.getStringAttr(name)));
  return LLVM::CallOp::create(builder, loc, routine, arguments).getResult();
}

Value Support::getString(OpBuilder &builder, Location loc, StringRef text) {
  LLVM::GlobalOp &global = strings[text];
  if (!global) {
    std::string bytes = text.str() + '\0';
    OpBuilder detached(builder.getContext());
    global = LLVM::GlobalOp::create(
        detached, loc,
        LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        "tir.message." + std::to_string(strings.size()),
        builder.getStringAttr(bytes));
    symbols.insert(global);
  }
  return LLVM::AddressOfOp::create(builder, loc, global);
}

Value Support::createContext(OpBuilder &builder, Location loc) {
  Value size = LLVM::ConstantOp::create(builder, loc, builder.getI64Type(),
                                        kContextBytes);
  Value context = LLVM::AllocaOp::create(
      builder, loc, builder.getType<LLVM::LLVMPointerType>(),
      builder.getI8Type(), size, /*alignment=*/8);
  call(builder, loc, "tir.begin", context);
  return context;
}

Value Support::hasFailed(OpBuilder &builder, Location loc, Value context) {
  return LLVM::TruncOp::create(builder, loc, builder.getI1Type(),
                               call(builder, loc, "tir.status", context));
}
