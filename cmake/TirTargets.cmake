# How the project's libraries and tools are compiled and linked.

include(CheckLinkerFlag)

# mlir_tablegen reads its include path from the directory.
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
include_directories(SYSTEM "${PROJECT_BINARY_DIR}/include")
include_directories("${PROJECT_SOURCE_DIR}/include")

# libstdc++ 12 warns of its own std::stable_sort as deprecated.
add_compile_options(-Wall -Wextra -Wno-unused-parameter
  -Wno-deprecated-declarations -fno-exceptions)
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options(-fno-rtti)
endif()
if(TIR_ENABLE_ASSERTIONS)
  add_compile_options(-UNDEBUG)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Lets ccache reuse objects that were built on an equal precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()
check_linker_flag(CXX -fuse-ld=lld TIR_HAS_LLD)
if(TIR_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# Parsing MLIR's headers is most of the time that a source file takes.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/Precompiled.cpp" CONTENT "")
add_library(TirPrecompiled OBJECT "${PROJECT_BINARY_DIR}/Precompiled.cpp")
target_precompile_headers(TirPrecompiled PRIVATE
  "${PROJECT_SOURCE_DIR}/cmake/Precompiled.h")

# Most of the rest goes to the same templates again and again, so a target's
# files are compiled several at a time. CMAKE_UNITY_BUILD=OFF turns that off.
function(tir_compile_in_batches name)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  endif()
endfunction()

# The shared libraries are named outright: mlir_target_link_libraries would mix
# static archives in, because MLIR_LINK_MLIR_DYLIB is not exported.
function(tir_configure_target name)
  target_link_libraries(${name} PUBLIC ${ARGN} MLIR LLVM)
  target_precompile_headers(${name} REUSE_FROM TirPrecompiled)
  # The private headers.
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/lib")
  add_dependencies(${name} TirHeaders)
endfunction()

# tir_add_library(Name source... [LINK library...])
function(tir_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  tir_configure_target(${name} ${ARG_LINK})
  tir_compile_in_batches(${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME Private${name})
endfunction()

# tir_add_tool(name source... [LINK library...])
function(tir_add_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  # Without this, CMake compiles executables as PIE and cannot reuse the header.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})
  tir_configure_target(${name} ${ARG_LINK})
endfunction()
