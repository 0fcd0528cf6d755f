tir_add_library(TirAnalysis
  Access.cpp
  Aliasing.cpp
  Bounds.cpp
  Box.cpp
  BuiltInIntrinsics.cpp
  Coverage.cpp
  Dependence.cpp
  IndexValues.cpp
  Intrinsic.cpp
  LinearSystem.cpp
  LoopKinds.cpp
  Privacy.cpp
  Refusal.cpp
  Simplify.cpp
  Solver.cpp
  LINK TirDialect
)
