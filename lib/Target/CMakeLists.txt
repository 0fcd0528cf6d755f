tir_add_library(TirTarget
  Cpu.cpp
  LateRewrites.cpp
  Object.cpp
)
