tir_add_library(TirShapeTransforms
  Bundles.cpp
  Carriers.cpp
  CheckOperandSizes.cpp
  CheckShapeOps.cpp
  ExtentBuilder.cpp
  HoistConstraints.cpp
  JudgeConstraints.cpp
  LowerShape.cpp
  ProveConstraints.cpp
  RemoveConstraints.cpp
  ShapeOps.cpp
  ShapeValues.cpp
  SimplifyChecks.cpp
  LINK TirShapeAnalysis
)
