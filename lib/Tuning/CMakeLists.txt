tir_add_library(TirTuning
  Database.cpp
  Replay.cpp
  Results.cpp
  LINK TirAutoSchedule TirSupport TirTransformOps
)
