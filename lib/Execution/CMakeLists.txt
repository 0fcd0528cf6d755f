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
# By their real names, which a machine without the development packages has too.
set(libraries "")
foreach(name OPENMP C_RUNNER_UTILS RUNNER_UTILS)
  get_filename_component(path "${TIR_${name}_LIBRARY}" REALPATH)
  string(APPEND libraries "\"${path}\",\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/tir/Execution/Libraries.inc"
  CONTENT "@libraries@" @ONLY)
