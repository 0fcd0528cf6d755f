//===- SourceLines.cpp - What compiled code keeps of its locations --------===//

#include "tir/Codegen/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::tir {
#define GEN_PASS_DEF_ADDDEBUGINFOPASS
#define GEN_PASS_DEF_STRIPPATHSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
namespace path = llvm::sys::path;

/// A name such as `<stdin>` is no path, and stays as it is.
static LLVM::DIFileAttr describeFile(StringAttr name) {
  SmallString<128> whole(name.getValue());
  if (!whole.starts_with("<"))
    (void)llvm::sys::fs::make_absolute(whole);
  path::remove_dots(whole);
  return LLVM::DIFileAttr::get(name.getContext(), path::filename(whole),
                               path::parent_path(whole));
}

namespace {
/// The place that a debugger shows for an op.
struct SourceLine {
  LLVM::DIFileAttr file;
  FileLineColLoc place;
};

class DebugInfoWriter {
public:
  /// A GPU gets only line directives, which leave ptxas free to optimize.
  DebugInfoWriter(MLIRContext *context, bool isForGpu)
      : b(context), isForGpu(isForGpu) {}

  void describe(LLVM::LLVMFuncOp function) {
    SourceLine line = findLine(function.getLoc());
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      line = line.file ? line : findLine(op->getLoc());
    });
    if (!line.file)
      return;
    LLVM::DISubprogramAttr scope = createScope(function, line);
    function->setLoc(b.getFusedLoc({line.place}, scope));
    // An op with no place of its own belongs to the one before it.
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (SourceLine own = findLine(op->getLoc()); own.file)
        line = own;
      op->setLoc(
          line.file == scope.getFile()
              ? Location(line.place)
              : b.getFusedLoc({line.place}, LLVM::DILexicalBlockFileAttr::get(
                                                scope, line.file, 0)));
    });
  }

private:
  /// The first line in `loc`. LLVM would merge several into none.
  SourceLine findLine(Location loc) {
    SourceLine line;
    loc->walk([&](Location part) {
      auto stripped = dyn_cast<FusedLocWith<LLVM::DIFileAttr>>(part);
      auto place = stripped ? part->findInstanceOf<FileLineColLoc>()
                            : dyn_cast<FileLineColLoc>(part);
      if (!place || place.getLine() == 0)
        return WalkResult::advance();
      line = {stripped ? stripped.getMetadata() : getFile(place.getFilename()),
              place};
      return WalkResult::interrupt();
    });
    return line;
  }

  LLVM::DIFileAttr getFile(StringAttr name) {
    LLVM::DIFileAttr &file = files[name];
    return file = file ? file : describeFile(name);
  }

  LLVM::DISubprogramAttr createScope(LLVM::LLVMFuncOp function,
                                     const SourceLine &line) {
    if (!unit)
      unit = LLVM::DICompileUnitAttr::get(
          DistinctAttr::create(b.getUnitAttr()), llvm::dwarf::DW_LANG_C,
          line.file, b.getStringAttr("tir-mlir"), /*isOptimized=*/true,
          isForGpu ? LLVM::DIEmissionKind::DebugDirectivesOnly
                   : LLVM::DIEmissionKind::Full);
    // The name that the program gave it.
    StringRef name = function.getName();
    name.consume_back(".body");
    name.consume_front("tir.device.");
    unsigned number = line.place.getLine();
    return LLVM::DISubprogramAttr::get(
        b.getContext(), DistinctAttr::create(b.getUnitAttr()), unit, line.file,
        b.getStringAttr(name), /*linkageName=*/nullptr, line.file, number,
        number,
        LLVM::DISubprogramFlags::Definition |
            LLVM::DISubprogramFlags::Optimized,
        LLVM::DISubroutineTypeAttr::get(b.getContext(), {}),
        /*retainedNodes=*/{}, /*annotations=*/{});
  }

  Builder b;
  bool isForGpu;
  LLVM::DICompileUnitAttr unit;
  DenseMap<StringAttr, LLVM::DIFileAttr> files;
};

struct AddDebugInfo : tir::impl::AddDebugInfoPassBase<AddDebugInfo> {
  void runOnOperation() override {
    DebugInfoWriter host(&getContext(), /*isForGpu=*/false);
    DebugInfoWriter gpu(&getContext(), /*isForGpu=*/true);
    getOperation().walk([&](LLVM::LLVMFuncOp function) {
      // Once it is inlined, a support routine counts as the line of its call.
      StringRef name = function.getName();
      if (function.isExternal() ||
          (name.starts_with("tir.") && !name.starts_with("tir.device.")) ||
          isa<FusedLocWith<LLVM::DISubprogramAttr>>(function.getLoc()))
        return;
      (isa<ModuleOp>(function->getParentOp()) ? host : gpu).describe(function);
    });
  }
};

struct StripPaths : tir::impl::StripPathsPassBase<StripPaths> {
  using Base::Base;

  void runOnOperation() override {
    using Replacement = std::pair<Attribute, WalkResult>;
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](FileLineColRange place) -> Replacement {
      Location stripped = FileLineColLoc::get(
          &getContext(), path::filename(place.getFilename()),
          place.getStartLine(), place.getStartColumn());
      if (forDebugInfo)
        stripped = FusedLoc::get({stripped}, describeFile(place.getFilename()),
                                 &getContext());
      return {LocationAttr(stripped), WalkResult::skip()};
    });
    replacer.addReplacement([](FusedLoc fused) -> std::optional<Replacement> {
      if (!isa_and_nonnull<LLVM::DIFileAttr>(fused.getMetadata()))
        return std::nullopt;
      return Replacement(fused, WalkResult::skip());
    });
    replacer.recursivelyReplaceElementsIn(
        getOperation(), /*replaceAttrs=*/false, /*replaceLocs=*/true);
  }
};
} // namespace
