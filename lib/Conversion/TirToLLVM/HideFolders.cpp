//===- HideFolders.cpp - Locations without folders ------------------------===//

#include "tir/Conversion/Passes.h"

#include "llvm/Support/Path.h"

namespace mlir::tir {
#define GEN_PASS_DEF_HIDEFOLDERSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;

namespace {
struct HideFolders : tir::impl::HideFoldersPassBase<HideFolders> {
  void runOnOperation() override {
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](FileLineColRange place) -> Attribute {
      return FileLineColLoc::get(&getContext(),
                                 llvm::sys::path::filename(place.getFilename()),
                                 place.getStartLine(), place.getStartColumn());
    });
    replacer.recursivelyReplaceElementsIn(
        getOperation(), /*replaceAttrs=*/false, /*replaceLocs=*/true);
  }
};
} // namespace
