# Finds MLIR 22 and the parts of its installation that the project needs.

if(NOT MLIR_DIR AND DEFINED ENV{MLIR_DIR})
  set(MLIR_DIR "$ENV{MLIR_DIR}" CACHE PATH "Folder of MLIRConfig.cmake" FORCE)
endif()
# find_package would drop a wrong MLIR_DIR and use another MLIR in silence.
if(MLIR_DIR AND NOT EXISTS "${MLIR_DIR}/MLIRConfig.cmake")
  message(FATAL_ERROR
    "MLIR_DIR is '${MLIR_DIR}', which holds no MLIRConfig.cmake. Set it to "
    "<prefix>/lib/cmake/mlir of an MLIR 22 installation.")
endif()

find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "MLIR 22 was not found. Install it (on Debian: libmlir-22-dev, "
    "mlir-22-tools and llvm-22-dev, which `tools/dev build` does for you), or "
    "set MLIR_DIR to <prefix>/lib/cmake/mlir.")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "${MLIR_DIR} holds MLIR ${LLVM_PACKAGE_VERSION}; tir-mlir needs MLIR 22.")
endif()
if(NOT TARGET MLIR OR NOT TARGET LLVM)
  message(FATAL_ERROR
    "${MLIR_DIR} has no shared libMLIR and libLLVM. Install a build that was "
    "configured with -DLLVM_LINK_LLVM_DYLIB=ON, as packaged ones are.")
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(WARNING
    "Building with ${CMAKE_CXX_COMPILER_ID}. Use the compiler that built MLIR "
    "(on Debian: clang-22), or op traits may be misread at run time.")
endif()

find_library(TIR_OPENMP_LIBRARY NAMES omp libomp.so.5 HINTS "${LLVM_LIBRARY_DIR}")
if(NOT TIR_OPENMP_LIBRARY)
  message(FATAL_ERROR
    "LLVM's OpenMP runtime was not found. Install it (on Debian: "
    "libomp-22-dev), or set TIR_OPENMP_LIBRARY to the path of libomp.so.")
endif()

list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")
