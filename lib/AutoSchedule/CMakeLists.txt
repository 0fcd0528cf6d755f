tir_add_library(TirAutoSchedule
  AutoSchedule.cpp
  Contraction.cpp
  Gpu/Contraction.cpp
  Gpu/GpuRule.cpp
  Gpu/Map.cpp
  Gpu/Product.cpp
  Gpu/Rows.cpp
  Knobs.cpp
  Map.cpp
  Reduction.cpp
  Rows.cpp
  Rule.cpp
  Steps.cpp
  Tiles.cpp
  LINK TirSchedule TirTarget
)
