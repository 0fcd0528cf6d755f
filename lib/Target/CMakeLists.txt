tir_add_library(TirTarget
  Cpu.cpp
  Object.cpp
)
