cmake_minimum_required(VERSION 3.21)
project(Classify C)

# Only the build needs the compiler. The program needs nothing of LLVM.
if(TARGET TirMlir::tir-compile)
  set(TIR_COMPILE TirMlir::tir-compile)
else()
  find_program(TIR_COMPILE tir-compile REQUIRED)
endif()
set(KERNEL_CPU native CACHE STRING "The CPU to compile the kernels for")

set(library "${CMAKE_CURRENT_BINARY_DIR}/libkernel.so")
add_custom_command(OUTPUT "${library}" kernel.h
  COMMAND ${TIR_COMPILE} "${CMAKE_CURRENT_SOURCE_DIR}/kernel.mlir" -o "${library}"
    --header kernel.h --cpu ${KERNEL_CPU}
  DEPENDS kernel.mlir
  VERBATIM)

add_executable(classify main.c "${CMAKE_CURRENT_BINARY_DIR}/kernel.h")
target_include_directories(classify SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_directories(classify PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(classify PRIVATE kernel m)
