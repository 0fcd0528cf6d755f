tir_add_library(TirConversion
  LinalgToTir/Destinations.cpp
  LinalgToTir/EqualSizes.cpp
  LinalgToTir/GuardedStores.cpp
  LinalgToTir/LinalgToTir.cpp
  LinalgToTir/WidenSums.cpp
  MakeSignless.cpp
  MathToArith/ApproximateMath.cpp
  TensorToMemRef/Bufferize.cpp
  TensorToMemRef/DataMovement.cpp
  TensorToMemRef/FreeBuffers.cpp
  TensorToMemRef/Temporaries.cpp
  LINK TirGraph
)
