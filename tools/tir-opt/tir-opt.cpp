//===- tir-opt.cpp - mlir-opt, with the tir dialect and its passes --------===//

#include "../common/Version.h"

#include "Support/Files.h"
#include "Support/Source.h"
#include "tir/InitAll.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

int main(int argc, char **argv) {
  tir::setVersionPrinter();
  registerAllPasses();
  tir::registerAllPasses();
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "The tir-mlir optimizer driver\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  // Upstream's driver would refuse a byte order mark, overflow its stack on
  // deep nesting, and delete the output file after an error.
  llvm::InitLLVM init(argc, argv);
  auto source = tir::readSource(input);
  if (!source) {
    llvm::errs() << llvm::toString(source.takeError()) << '\n';
    return EXIT_FAILURE;
  }
  if (output == "-")
    return asMainReturnCode(
        MlirOptMain(llvm::outs(), std::move(*source), registry, config));

  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(MlirOptMain(stream, std::move(*source), registry, config)))
    return EXIT_FAILURE;
  if (llvm::Error error = tir::writeFiles(
          tir::OutputFile{output, [&](raw_ostream &file) { file << text; }})) {
    llvm::WithColor::error() << llvm::toString(std::move(error)) << '\n';
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
