tir_add_library(TirDriver
  InitAll.cpp
  Passes/ApplySchedule.cpp
  Passes/AutoSchedulePass.cpp
  Passes/SetTarget.cpp
  Passes/Verify.cpp
  Pipelines.cpp
  LINK TirCodegenCpu TirCodegenGpu TirShapeTransforms TirTuning
)
