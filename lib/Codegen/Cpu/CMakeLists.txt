tir_add_library(TirCodegenCpu
  AnnotateLoops.cpp
  HeapState.cpp
  HoistConstants.cpp
  HoistThreadBuffers.cpp
  PartitionLoops.cpp
  ProfileKernels.cpp
  StageTransposes.cpp
  VectorAccess.cpp
  Vectorize.cpp
  WidenBuffers.cpp
  LINK TirCodegenCommon
)
