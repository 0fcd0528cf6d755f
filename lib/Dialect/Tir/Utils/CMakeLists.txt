tir_add_library(TirUtils
  Complex.cpp
  IndexCode.cpp
  Inits.cpp
  Regions.cpp
  Remarks.cpp
  Stages.cpp
  LINK TirAnalysis
)
