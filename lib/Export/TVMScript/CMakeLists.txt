tir_add_library(TirTVMScript
  DeclaredRegions.cpp
  Expressions.cpp
  Layout.cpp
  Signature.cpp
  Signs.cpp
  Spelling.cpp
  Statements.cpp
  LINK TirSchedule
)
