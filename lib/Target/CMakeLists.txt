tir_add_library(TirTarget
  Cpu.cpp
  Features.cpp
  Gpu.cpp
  $<TARGET_OBJECTS:TirThreadSettings>
  LINK TirSupport
)
