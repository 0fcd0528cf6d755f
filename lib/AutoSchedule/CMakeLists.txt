tir_add_library(TirAutoSchedule
  AutoSchedule.cpp
  Contraction.cpp
  Map.cpp
  Reduction.cpp
  Rows.cpp
  Rule.cpp
  Tiles.cpp
  LINK TirSchedule TirTarget
)
