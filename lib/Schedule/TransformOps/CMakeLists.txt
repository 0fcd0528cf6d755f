tir_add_library(TirTransformOps
  Apply.cpp
  Script.cpp
  TirTransformOps.cpp
  LINK TirSchedule TirTarget
)
