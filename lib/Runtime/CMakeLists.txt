# What compiled code carries with it. The compiler holds all of it as data.

set(generated "${PROJECT_BINARY_DIR}/include/tir/Runtime")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Support.mlir)
file(READ Support.mlir TIR_SUPPORT_TEXT)
file(CONFIGURE OUTPUT "${generated}/Support.mlir.inc"
  CONTENT "R\"mlir(@TIR_SUPPORT_TEXT@)mlir\"\n" @ONLY)

find_program(TIR_BITCODE_COMPILER NAMES clang-22 clang HINTS "${LLVM_TOOLS_BINARY_DIR}")
if(NOT TIR_BITCODE_COMPILER)
  message(FATAL_ERROR
    "clang was not found. Install it (on Debian: clang-22), or set TIR_BITCODE_COMPILER.")
endif()

set(parts Builtins Call Cpu Memory Results Tensors)
set(options -ffreestanding -fno-exceptions -fno-strict-aliasing)
foreach(arch x86_64 aarch64)
  set(bitcode "")
  foreach(part IN LISTS parts)
    add_custom_command(OUTPUT ${part}.${arch}.bc
      COMMAND "${TIR_BITCODE_COMPILER}" --target=${arch}-unknown-linux-gnu -std=c++17 -Os -fPIC
        ${options} -fno-ident -fno-stack-protector -mno-outline-atomics
        -Wno-option-ignored -Wno-unused-command-line-argument
        -emit-llvm -c "${CMAKE_CURRENT_SOURCE_DIR}/Library/${part}.cpp" -o ${part}.${arch}.bc
      DEPENDS Library/${part}.cpp Library/DLPack.h Library/Runtime.h Library/Tables.h
      VERBATIM)
    list(APPEND bitcode ${part}.${arch}.bc)
  endforeach()
  add_custom_command(OUTPUT "${generated}/${arch}.inc"
    COMMAND llvm-link ${bitcode} -o ${arch}.bc
    COMMAND "${CMAKE_COMMAND}" -DINPUT=${arch}.bc "-DOUTPUT=${generated}/${arch}.inc"
      -P "${PROJECT_SOURCE_DIR}/cmake/WriteBytes.cmake"
    DEPENDS ${bitcode}
    VERBATIM)
endforeach()
add_custom_target(TirRuntimeBitcode DEPENDS "${generated}/x86_64.inc" "${generated}/aarch64.inc")

# Nothing links this. It gives the sources warnings, and editors their commands.
list(TRANSFORM parts REPLACE "(.+)" "Library/\\1.cpp")
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  add_library(TirRuntimeOnHost OBJECT ${parts})
  target_compile_options(TirRuntimeOnHost PRIVATE ${options})
endif()
