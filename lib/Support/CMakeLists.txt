tir_add_library(TirSupport
  Files.cpp
  Scratch.cpp
  Source.cpp
)
