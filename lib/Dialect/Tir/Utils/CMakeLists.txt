tir_add_library(TirUtils
  IndexCode.cpp
  Inits.cpp
  Regions.cpp
  Remarks.cpp
  Stages.cpp
  LINK TirAnalysis
)
