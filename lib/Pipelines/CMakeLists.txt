tir_add_library(TirPipelines
  InitAll.cpp
  Pipelines.cpp
  LINK TirConversion TirShapeTransforms
)
