# The support routines are MLIR text, which every lowered module gets a copy of.
set(support "${PROJECT_SOURCE_DIR}/lib/Runtime/Support.mlir")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${support}")
file(READ "${support}" TIR_SUPPORT_TEXT)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/tir/Runtime/Support.mlir.inc"
  CONTENT "R\"mlir(@TIR_SUPPORT_TEXT@)mlir\"\n" @ONLY)

tir_add_library(TirConversion
  LinalgToTir/EqualSizes.cpp
  LinalgToTir/LinalgToTir.cpp
  TensorToMemRef/Bufferize.cpp
  TensorToMemRef/DataMovement.cpp
  TensorToMemRef/FreeBuffers.cpp
  TensorToMemRef/Temporaries.cpp
  TirToLinalg/TirToLinalg.cpp
  TirToLLVM/AddEntryPoints.cpp
  TirToLLVM/AnnotateFunctions.cpp
  TirToLLVM/AnnotateLoops.cpp
  TirToLLVM/ApproximateMath.cpp
  TirToLLVM/FlattenConstants.cpp
  TirToLLVM/FreezeValues.cpp
  TirToLLVM/HoistThreadBuffers.cpp
  TirToLLVM/LegalizeFloats.cpp
  TirToLLVM/LowerChecks.cpp
  TirToLLVM/Messages.cpp
  TirToLLVM/Overlaps.cpp
  TirToLLVM/Support.cpp
  TirToLLVM/Wrappers.cpp
  TirToSCF/TirToSCF.cpp
  LINK TirTransforms
)
