tir_add_library(TirShapeTransforms
  CheckOperandSizes.cpp
  CheckShapeOps.cpp
  ExtentBuilder.cpp
  HoistConstraints.cpp
  JudgeConstraints.cpp
  LowerShape.cpp
  ProveConstraints.cpp
  RemoveConstraints.cpp
  ShapeLayoutAnalysis.cpp
  ShapeOps.cpp
  ShapeValues.cpp
  SimplifyChecks.cpp
  TupleFlattening.cpp
  LINK TirShapeAnalysis TirUtils
)
