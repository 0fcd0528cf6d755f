tir_add_library(TirTarget
  Cpu.cpp
  Features.cpp
  Gpu.cpp
  LateRewrites.cpp
  LongFunctions.cpp
  Object.cpp
  Ptx.cpp
  LINK TirSupport
)
