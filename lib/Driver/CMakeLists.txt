tir_add_library(TirDriver
  Compile.cpp
  Entries.cpp
  InitAll.cpp
  Passes/ApplySchedule.cpp
  Passes/AutoSchedulePass.cpp
  Passes/DropMarks.cpp
  Passes/DropSchedules.cpp
  Passes/ExportFunctions.cpp
  Passes/SetTarget.cpp
  Passes/Verify.cpp
  Pipelines.cpp
  Reproducer.cpp
  LINK TirCodegenCpu TirCodegenGpu TirShapeTransforms TirTuning
)
