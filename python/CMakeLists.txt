nanobind_add_module(TirPython NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS
  bindings/Arrays.cpp
  bindings/Bench.cpp
  bindings/Compile.cpp
  bindings/Core.cpp
  bindings/Descriptions.cpp
  bindings/DeviceArray.cpp
  bindings/Dispatcher.cpp
  bindings/Function.cpp
  bindings/Modules.cpp
  bindings/Options.cpp
  bindings/OwnedContext.cpp
  bindings/Plan.cpp
  bindings/Schedule.cpp
  bindings/State.cpp
  bindings/Tables.cpp
  bindings/Threads.cpp
  bindings/Torch.cpp
  bindings/Tuning.cpp
  bindings/Watch.cpp
)
# Errors reach Python as exceptions. None is thrown through MLIR's frames.
target_compile_options(TirPython PRIVATE -fexceptions -frtti)
target_compile_options(nanobind-static PRIVATE -fexceptions -frtti -DNDEBUG)
target_link_libraries(TirPython PRIVATE TirExecution TirTVMScript)
target_include_directories(TirPython PRIVATE "${PROJECT_SOURCE_DIR}/lib")
target_precompile_headers(TirPython PRIVATE bindings/Precompiled.h)
tir_compile_in_batches(TirPython)
# MLIR tells types apart by symbols that must stay visible.
set_target_properties(TirPython PROPERTIES
  OUTPUT_NAME _core
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${TIR_PYTHON_PACKAGE_DIR}/tir_mlir")

# The build folder holds a package of links to the sources, beside the module.
file(MAKE_DIRECTORY "${TIR_PYTHON_PACKAGE_DIR}/tir_mlir")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" tir_mlir/*)
list(FILTER entries EXCLUDE REGEX __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${entry}"
    "${TIR_PYTHON_PACKAGE_DIR}/${entry}" SYMBOLIC)
endforeach()

# A wheel gets this command from pyproject.toml.
configure_file(tir-tune.in "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tir-tune" @ONLY)

if(SKBUILD)
  set_target_properties(TirPython ${TIR_TOOLS} PROPERTIES INSTALL_RPATH "${LLVM_LIBRARY_DIR}")
  install(TARGETS TirPython LIBRARY DESTINATION tir_mlir)
  install(TARGETS ${TIR_TOOLS} RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
endif()
