tir_add_library(TirGraph
  BufferizeScatter.cpp
  Decompose.cpp
  Elementwise.cpp
  GraphOps.cpp
  Raise.cpp
  RaiseAttention.cpp
  RaiseRows.cpp
  StageBuilder.cpp
  Tracer.cpp
  LINK TirTarget TirUtils
)
