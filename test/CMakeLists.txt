tir_add_tool(tir-api-test Schedule/ApiTest.cpp LINK TirExecution)
add_executable(tir-capi-test CAPI/Test.c)
target_link_libraries(tir-capi-test PRIVATE TirMlir::CAPI)
set_target_properties(tir-api-test tir-capi-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# For editors and clang-tidy. The tests build these against an installation.
foreach(example compiler c_program)
  add_subdirectory("${PROJECT_SOURCE_DIR}/docs/examples/${example}"
    "${PROJECT_BINARY_DIR}/examples/${example}" EXCLUDE_FROM_ALL)
endforeach()

# LLVM_DEFAULT_EXTERNAL_LIT names a file that the packages do not have.
find_program(TIR_LIT NAMES llvm-lit lit HINTS "${LLVM_TOOLS_BINARY_DIR}")
find_program(TIR_FILECHECK FileCheck HINTS "${LLVM_TOOLS_BINARY_DIR}")
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

if(TIR_LIT AND TIR_FILECHECK AND Python_Interpreter_FOUND)
  add_custom_target(check-tir
    COMMAND "${TIR_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}"
    DEPENDS tir-api-test tir-capi-test TirPlugin ${TIR_TOOLS} ${TIR_PYTHON_TARGETS}
    USES_TERMINAL)
else()
  add_custom_target(check-tir
    COMMAND "${CMAKE_COMMAND}" -E echo
      "The tests need Python 3, lit and FileCheck (on Debian: llvm-22-tools). Install them and run cmake again."
    COMMAND "${CMAKE_COMMAND}" -E false
    VERBATIM)
endif()
