tir_add_library(TirSchedule
  Caches.cpp
  Edit.cpp
  LookUp.cpp
  LoopKinds.cpp
  Loops.cpp
  Nest.cpp
  Placement.cpp
  Reductions.cpp
  Relocation.cpp
  Schedule.cpp
  LINK TirAnalysis
)
