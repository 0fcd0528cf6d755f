add_compile_definitions(TIR_VERSION="${PROJECT_VERSION}")

tir_add_library(TirToolSupport common/CompileFlags.cpp common/Crash.cpp LINK TirExecution)

tir_add_tool(tir-compile tir-compile/tir-compile.cpp LINK TirToolSupport)
tir_add_tool(tir-lsp-server tir-lsp-server/tir-lsp-server.cpp LINK TirDriver)
tir_add_tool(tir-opt tir-opt/tir-opt.cpp LINK TirExecution)
tir_add_tool(tir-run tir-run/Report.cpp tir-run/tir-run.cpp LINK TirToolSupport)
tir_add_tool(tir-translate tir-translate/tir-translate.cpp LINK TirExecution TirTVMScript)

set(tools tir-compile tir-lsp-server tir-opt tir-run tir-translate)
foreach(tool IN LISTS tools)
  add_executable(TirMlir::${tool} ALIAS ${tool})
endforeach()
set(TIR_TOOLS ${tools} PARENT_SCOPE)

add_library(TirPlugin MODULE plugin/Plugin.cpp)
target_link_libraries(TirPlugin PRIVATE TirExecution)
target_include_directories(TirPlugin PRIVATE "${PROJECT_SOURCE_DIR}/lib")
