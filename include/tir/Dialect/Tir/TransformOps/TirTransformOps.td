//===- TirTransformOps.td - The transform.tir ops ----------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD

include "tir/Dialect/Tir/TransformOps/Buffers.td"
include "tir/Dialect/Tir/TransformOps/LookUp.td"
include "tir/Dialect/Tir/TransformOps/Loops.td"
include "tir/Dialect/Tir/TransformOps/Parameters.td"
include "tir/Dialect/Tir/TransformOps/Placement.td"
include "tir/Dialect/Tir/TransformOps/Reductions.td"

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD
