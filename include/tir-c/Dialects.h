//===- Dialects.h - The C API for the dialect ---------------------*- C -*-===//

#ifndef TIR_C_DIALECTS_H
#define TIR_C_DIALECTS_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `mlirGetDialectHandle__tir__()` is the handle of the tir dialect alone.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Tir, tir);

/// Adds all that the passes need: the tir dialect and its transform ops, and
/// upstream's dialects with their extensions.
MLIR_CAPI_EXPORTED void
mlirTirRegisterAllDialects(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif // TIR_C_DIALECTS_H
