tir_add_tool(tir-opt tir-opt/tir-opt.cpp LINK TirPipelines)
tir_add_tool(tir-translate tir-translate/tir-translate.cpp
  LINK TirExecution TirTVMScript)
tir_add_tool(tir-run
  tir-run/Crash.cpp
  tir-run/Report.cpp
  tir-run/tir-run.cpp
  LINK TirExecution
)
