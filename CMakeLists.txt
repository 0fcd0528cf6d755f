cmake_minimum_required(VERSION 3.20)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
include(TirCompiler)
project(TirMlir VERSION 0.1.0 LANGUAGES C CXX)

option(TIR_ENABLE_ASSERTIONS "Keep assertions in optimized builds" ON)
option(TIR_INCLUDE_TESTS "Generate the check-tir target" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(TirFindMLIR)
include(TirTargets)

add_subdirectory(include/tir)
add_subdirectory(lib)
add_subdirectory(tools)
if(TIR_INCLUDE_TESTS)
  add_subdirectory(test)
endif()
