tir_add_library(TirSupport
  FileLedger.cpp
  Files.cpp
  Interrupts.cpp
  Scratch.cpp
  Source.cpp
)
