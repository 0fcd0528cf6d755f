tir_add_library(TirSupport
  Files.cpp
  Source.cpp
)
