tir_add_library(TirShapeAnalysis
  Facts.cpp
  Integers.cpp
  Logic.cpp
  Polynomial.cpp
  Reasoner.cpp
  Search.cpp
  SymbolicValues.cpp
  LINK TirAnalysis
)
