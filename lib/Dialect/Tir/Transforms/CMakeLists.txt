tir_add_library(TirTransforms
  AllocateBuffers.cpp
  ApplySchedule.cpp
  CompactBuffers.cpp
  Guards.cpp
  IndexCode.cpp
  LowerBlocks.cpp
  PartitionLoops.cpp
  PlaceBuffers.cpp
  Sanitize.cpp
  SetTarget.cpp
  SplitAtGuards.cpp
  Unroll.cpp
  VectorAccess.cpp
  Vectorize.cpp
  Verify.cpp
  LINK TirSupport TirTransformOps
)
