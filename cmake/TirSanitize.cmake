# TIR_SANITIZE: our own code under ASan and UBSan. MLIR's libraries stay as they are.

if(NOT TIR_SANITIZE)
  return()
endif()

execute_process(
  COMMAND "${CMAKE_CXX_COMPILER}" "-print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so"
  OUTPUT_VARIABLE TIR_SANITIZER_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS "${TIR_SANITIZER_LIBRARY}")
  message(FATAL_ERROR "TIR_SANITIZE needs clang's sanitizers (on Debian: libclang-rt-22-dev).")
endif()
get_filename_component(folder "${TIR_SANITIZER_LIBRARY}" DIRECTORY)

# Shared, so that the plugin and the Python module have the runtime of their host.
set(TIR_SANITIZER_LINK_OPTIONS -fsanitize=address,undefined -shared-libasan "LINKER:-rpath,${folder}")
add_link_options(${TIR_SANITIZER_LINK_OPTIONS})
# The check of an indirect call reads before the function, where generated code may have nothing.
set(TIR_CALLS_GENERATED_CODE -fno-sanitize=function)
add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all
  -O1 -fno-omit-frame-pointer)
