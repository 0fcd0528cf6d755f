# Finds Python, and builds the package tir_mlir if nanobind is installed there.

option(TIR_BUILD_PYTHON "Build the Python package, if nanobind is found" ${PROJECT_IS_TOP_LEVEL})

if(NOT Python_EXECUTABLE AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python")
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter
  OPTIONAL_COMPONENTS Development.Module Development.Embed)
# What runs the package, for tir-tune and the tests.
set(TIR_PYTHON "${Python_EXECUTABLE}")
if(TIR_SANITIZE)
  set(TIR_PYTHON "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sanitized-python")
endif()
if(NOT TIR_BUILD_PYTHON)
  return()
endif()

if(Python_Development.Module_FOUND)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(nanobind_FOUND)
  set(TIR_PYTHON_PACKAGE_DIR "${PROJECT_BINARY_DIR}/python")
  set(TIR_PYTHON_TARGETS TirPython)
  add_subdirectory(python)
else()
  set(severity WARNING)
  if(SKBUILD)
    set(severity FATAL_ERROR)
  endif()
  message(${severity}
    "The Python package is not built. It needs Python 3.11 or newer with its "
    "headers (on Debian: python3-dev), and nanobind.")
endif()
