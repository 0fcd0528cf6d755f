//===- Reproducer.cpp - Running passes so that tir-opt can too ------------===//

#include "Reproducer.h"

#include "Support/Files.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::tir;

std::string tir::printModule(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return text;
}

// Upstream's `makeReproducer` writes only to a file, and drops the locations,
// which run-time messages are made of.
std::string tir::printReproducer(const PassManager &passes, ModuleOp module) {
  std::string pipeline, text;
  llvm::raw_string_ostream pipelineStream(pipeline), stream(text);
  passes.printAsTextualPipeline(pipelineStream);
  AsmState state(module, OpPrintingFlags().enableDebugInfo());
  state.attachResourcePrinter("mlir_reproducer",
                              [&](Operation *, AsmResourceBuilder &builder) {
                                builder.buildString("pipeline", pipeline);
                              });
  module->print(stream, state);
  return text;
}

static LogicalResult writeDump(const std::string &path, StringRef text,
                               MLIRContext *context) {
  OutputFile file = {path, [&](raw_ostream &stream) { stream << text; }};
  if (llvm::Error error = writeFiles(file))
    return emitError(UnknownLoc::get(context))
           << "TIR_MLIR_DUMP_DIR: " << toString(std::move(error));
  return success();
}

LogicalResult tir::runPipeline(PassManager &passes, ModuleOp module,
                               StringRef stage) {
  const char *folder = std::getenv("TIR_MLIR_DUMP_DIR");
  if (!folder || !*folder)
    return passes.run(module);
  std::string text = printReproducer(passes, module);
  std::string stem =
      llvm::formatv("{0}/{1}-{2:x-16}", folder, stage, llvm::xxh3_64bits(text));
  // If this fails, so does the write, which says why.
  (void)llvm::sys::fs::create_directories(folder);
  if (failed(writeDump(stem + ".mlir", text, module.getContext())) ||
      failed(passes.run(module)))
    return failure();
  return writeDump(stem + ".out.mlir", printModule(module),
                   module.getContext());
}
