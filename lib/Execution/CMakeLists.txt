tir_add_library(TirExecution
  Arguments.cpp
  Array.cpp
  Benchmark.cpp
  Executable.cpp
  Npy.cpp
  Program.cpp
  LINK TirPipelines ${CMAKE_DL_LIBS}
)
find_library(TIR_RUNNER_UTILS_LIBRARY mlir_runner_utils HINTS "${LLVM_LIBRARY_DIR}")
find_library(TIR_C_RUNNER_UTILS_LIBRARY mlir_c_runner_utils HINTS "${LLVM_LIBRARY_DIR}")
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/tir/Execution/Libraries.inc"
  CONTENT [["@TIR_OPENMP_LIBRARY@", "@TIR_C_RUNNER_UTILS_LIBRARY@", "@TIR_RUNNER_UTILS_LIBRARY@",
]] @ONLY)
