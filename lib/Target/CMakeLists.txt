tir_add_library(TirTarget
  Cpu.cpp
  Features.cpp
  LateRewrites.cpp
  Object.cpp
)
