tir_add_library(TirLibrary
  Debugging.cpp
  Exports.cpp
  Header.cpp
  Interface.cpp
  Library.cpp
  Link.cpp
  Runtimes.cpp
  LINK TirDriver ${CMAKE_DL_LIBS}
)
add_dependencies(TirLibrary TirRuntimeBitcode)

find_library(TIR_RUNNER_UTILS_LIBRARY mlir_runner_utils HINTS "${LLVM_LIBRARY_DIR}")
find_library(TIR_C_RUNNER_UTILS_LIBRARY mlir_c_runner_utils HINTS "${LLVM_LIBRARY_DIR}")
# By their real names, which a machine without the development packages has too.
foreach(name OPENMP C_RUNNER_UTILS RUNNER_UTILS)
  get_filename_component(${name} "${TIR_${name}_LIBRARY}" REALPATH)
endforeach()
configure_file(Paths.h.in "${PROJECT_BINARY_DIR}/include/tir/Export/Paths.h" @ONLY)
