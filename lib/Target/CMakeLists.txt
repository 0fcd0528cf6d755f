tir_add_library(TirTarget
  Cpu.cpp
  Features.cpp
  Gpu.cpp
  LateRewrites.cpp
  LongFunctions.cpp
  Object.cpp
  Ptx.cpp
  WideCalls.cpp
  $<TARGET_OBJECTS:TirThreadSettings>
  LINK TirSupport
)
# They use LLVM's names for values and types, which MLIR has too.
set_source_files_properties(LateRewrites.cpp WideCalls.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
