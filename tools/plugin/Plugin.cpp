//===- Plugin.cpp - tir for stock mlir-opt --------------------------------===//

#include "Execution/IntrinsicRunner.h"
#include "tir/InitAll.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "tir", TIR_VERSION,
          [](DialectRegistry *registry) {
            tir::registerAllDialects(*registry);
            tir::registerIntrinsicRunner(*registry);
            tir::registerAllPasses();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "tir", TIR_VERSION, tir::registerAllPasses};
}
