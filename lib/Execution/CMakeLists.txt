tir_add_library(TirExecution
  Arguments.cpp
  Array.cpp
  Benchmark.cpp
  Compile.cpp
  Device.cpp
  Executable.cpp
  LoadedCode.cpp
  LoadedLibrary.cpp
  Npy.cpp
  Program.cpp
  LINK TirGpuRuntimes TirLibrary TirPipelines
)
