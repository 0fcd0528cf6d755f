//===- tir-lsp-server.cpp - MLIR's language server, with tir --------------===//

#include "../common/Version.h"

#include "tir/InitAll.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::tir::setVersionPrinter();
  mlir::DialectRegistry registry;
  mlir::tir::registerAllDialects(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry));
}
