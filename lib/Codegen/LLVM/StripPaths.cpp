//===- StripPaths.cpp - Locations without folders -------------------------===//

#include "tir/Codegen/Passes.h"

#include "llvm/Support/Path.h"

namespace mlir::tir {
#define GEN_PASS_DEF_STRIPPATHSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;

namespace {
struct StripPaths : tir::impl::StripPathsPassBase<StripPaths> {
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
