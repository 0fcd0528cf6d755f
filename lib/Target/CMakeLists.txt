tir_add_library(TirTarget
  Cpu.cpp
  Features.cpp
  Gpu.cpp
  LateRewrites.cpp
  LongFunctions.cpp
  Object.cpp
  Ptx.cpp
  LINK TirSupport
)
# It uses LLVM's names for values and types, which MLIR has too.
set_source_files_properties(LateRewrites.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
