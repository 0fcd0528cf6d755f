//===- Structure.cpp - What equal functions have in common ----------------===//

#include "Structure.h"

#include "Dialect/Tir/Analysis/Stage.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::tir;

static OwningOpRef<func::FuncOp> copyWithoutNames(func::FuncOp function) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  Builder builder(function);
  copy->walk([&](Operation *op) {
    if (auto loop = dyn_cast<ForOp>(op))
      loop.setLoopName("i");
    if (auto alloc = dyn_cast<AllocBufferOp>(op))
      alloc.setBufferName("t");
    if (auto block = dyn_cast<BlockOp>(op)) {
      block.setBlockName("b");
      block.setIteratorNamesAttr(builder.getStrArrayAttr(
          SmallVector<StringRef>(block.getIteratorNames().size(), "v")));
    }
  });
  copy->setName("kernel");
  copy->setPrivate();
  (*copy)->setDiscardableAttrs(builder.getDictionaryAttr({}));
  for (unsigned position : llvm::seq(copy->getNumArguments()))
    for (StringRef name : {kNameAttr, kSizeNamesAttr})
      copy->removeArgAttr(position, name);
  return copy;
}

/// In the generic form, which no flag of a tool and no new syntax changes.
static std::string print(func::FuncOp function, bool withLocations) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  function.print(stream, OpPrintingFlags()
                             .useLocalScope()
                             .assumeVerified()
                             .printGenericOpForm()
                             .printValueUsers(false)
                             .printUniqueSSAIDs(false)
                             .printNameLocAsPrefix(false)
                             .enableDebugInfo(withLocations));
  return text;
}

std::string tir::getStructure(func::FuncOp function) {
  // A failed check shows its place.
  bool hasCheck = llvm::any_of(function.getOps(), [](Operation &op) {
    return !isa<AssumeOp>(op) && findCheck(&op, &op);
  });
  return print(*copyWithoutNames(function), hasCheck);
}

std::string tir::hashStructure(func::FuncOp function) {
  OwningOpRef<func::FuncOp> copy = copyWithoutNames(function);
  copy->walk([](Operation *op) { op->removeAttr(kInBoundsMark); });
  return llvm::utohexstr(
      llvm::xxh3_64bits(print(*copy, /*withLocations=*/false)),
      /*LowerCase=*/true, /*Width=*/16);
}
