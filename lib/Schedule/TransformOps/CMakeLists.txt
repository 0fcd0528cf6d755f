tir_add_library(TirTransformOps
  Apply.cpp
  Hooks.cpp
  Needs.cpp
  Script.cpp
  TirTransformOps.cpp
  LINK TirSchedule TirTarget
)
