tir_add_library(TirExecution
  Arguments.cpp
  Array.cpp
  Benchmark.cpp
  Compile.cpp
  Device.cpp
  Executable.cpp
  IntrinsicRunner.cpp
  LoadedCode.cpp
  LoadedLibrary.cpp
  Npy.cpp
  Program.cpp
  TileComparison.cpp
  LINK TirGpuRuntimes TirLibrary TirDriver
)
set_source_files_properties(LoadedCode.cpp LoadedLibrary.cpp PROPERTIES
  COMPILE_OPTIONS "${TIR_CALLS_GENERATED_CODE}")
