//===- CAPI.cpp - The C API -----------------------------------------------===//

#include "tir-c/Dialects.h"
#include "tir-c/Passes.h"

#include "tir/Codegen/Passes.h"
#include "tir/Conversion/Passes.h"
#include "tir/Dialect/Shape/Transforms/Passes.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/Transforms/Passes.h"
#include "tir/Graph/Passes.h"
#include "tir/InitAll.h"

#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Tir, tir, mlir::tir::TirDialect)

void mlirTirRegisterAllDialects(MlirDialectRegistry registry) {
  mlir::tir::registerAllDialects(*unwrap(registry));
}

void mlirTirRegisterAllPasses() { mlir::tir::registerAllPasses(); }

using namespace mlir::tir;

extern "C" {
#include "tir/Codegen/Passes.capi.cpp.inc"
#include "tir/Conversion/Passes.capi.cpp.inc"
#include "tir/Dialect/Shape/Transforms/Passes.capi.cpp.inc"
#include "tir/Dialect/Tir/Transforms/Passes.capi.cpp.inc"
#include "tir/Graph/Passes.capi.cpp.inc"
}
