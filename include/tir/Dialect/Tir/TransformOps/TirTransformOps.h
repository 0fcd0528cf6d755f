//===- TirTransformOps.h - The primitives as transform ops ------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_H
#define TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Transform/IR/TransformTypes.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

#define GET_OP_CLASSES
#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h.inc"

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_H
