tir_add_library(TirGraph
  BufferizeScatter.cpp
  Constants.cpp
  Decompose.cpp
  Elementwise.cpp
  FoldScalars.cpp
  GraphOps.cpp
  PackWeights.cpp
  Raise.cpp
  RaiseAttention.cpp
  RaiseRows.cpp
  SplitConstants.cpp
  StageBuilder.cpp
  Tracer.cpp
  Unused.cpp
  LINK TirTarget TirUtils
)
