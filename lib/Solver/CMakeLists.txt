tir_add_library(TirSolver
  LinearSystem.cpp
)
