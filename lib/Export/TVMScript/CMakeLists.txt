tir_add_library(TirTVMScript
  DeclaredRegions.cpp
  Expressions.cpp
  Layout.cpp
  Signature.cpp
  Spelling.cpp
  Statements.cpp
  LINK TirSchedule
)
