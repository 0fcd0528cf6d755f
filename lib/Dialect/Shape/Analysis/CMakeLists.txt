tir_add_library(TirShapeAnalysis
  Facts.cpp
  Integers.cpp
  Logic.cpp
  Meanings.cpp
  Polynomial.cpp
  Reasoner.cpp
  Search.cpp
  LINK TirAnalysis
)
