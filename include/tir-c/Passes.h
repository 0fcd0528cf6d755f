//===- Passes.h - The C API for the passes ------------------------*- C -*-===//

#ifndef TIR_C_PASSES_H
#define TIR_C_PASSES_H

#include "mlir-c/Pass.h"

// Each pass has functions such as `mlirCreateTirVerifyPass` and
// `mlirRegisterTirVerifyPass`.
#include "tir/Codegen/Passes.capi.h.inc"
#include "tir/Conversion/Passes.capi.h.inc"
#include "tir/Dialect/Shape/Transforms/Passes.capi.h.inc"
#include "tir/Dialect/Tir/Transforms/Passes.capi.h.inc"
#include "tir/Graph/Passes.capi.h.inc"

#ifdef __cplusplus
extern "C" {
#endif

/// Registers all passes and pipelines, for `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void mlirTirRegisterAllPasses(void);

#ifdef __cplusplus
}
#endif

#endif // TIR_C_PASSES_H
