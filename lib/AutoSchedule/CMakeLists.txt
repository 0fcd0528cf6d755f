tir_add_library(TirAutoSchedule
  AutoSchedule.cpp
  Cpu/Contraction.cpp
  Cpu/Map.cpp
  Cpu/Reduction.cpp
  Cpu/Rows.cpp
  Cpu/Rule.cpp
  Cpu/Tiles.cpp
  Gpu/Contraction.cpp
  Gpu/GpuRule.cpp
  Gpu/Map.cpp
  Gpu/Product.cpp
  Gpu/Rows.cpp
  Knobs.cpp
  Steps.cpp
  LINK TirSchedule TirTarget
)
