tir_add_library(TirUtils
  IndexCode.cpp
  Inits.cpp
  Regions.cpp
  Stages.cpp
  LINK TirAnalysis
)
