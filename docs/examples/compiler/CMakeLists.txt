cmake_minimum_required(VERSION 3.21)
project(Signal CXX)

if(NOT TARGET TirMlir::TirMlir)
  find_package(TirMlir REQUIRED)
endif()

add_executable(signal-opt signal-opt.cpp LowerToLoops.cpp LowerToTir.cpp)
target_link_libraries(signal-opt PRIVATE TirMlir::TirMlir)

# The rest is MLIR's usual way to generate the code of a dialect.
find_package(MLIR REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} "${CMAKE_CURRENT_BINARY_DIR}")
set(LLVM_TARGET_DEFINITIONS Signal.td)
mlir_tablegen(SignalDialect.h.inc -gen-dialect-decls)
mlir_tablegen(SignalDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(SignalOps.h.inc -gen-op-decls)
mlir_tablegen(SignalOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(SignalHeaders)
add_dependencies(signal-opt SignalHeaders)
