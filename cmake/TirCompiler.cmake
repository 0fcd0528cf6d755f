# Prefers clang-22 unless a compiler was chosen. MLIR compares traits by a type
# name that the compiler spells, so code from g++ can disagree, without any
# error, with a libMLIR that clang built.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(TIR_CLANGXX clang++-22)
  find_program(TIR_CLANG clang-22)
  if(TIR_CLANGXX AND TIR_CLANG)
    set(CMAKE_CXX_COMPILER "${TIR_CLANGXX}")
    set(CMAKE_C_COMPILER "${TIR_CLANG}")
  endif()
endif()
