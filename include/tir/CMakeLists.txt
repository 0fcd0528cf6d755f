# tir_tablegen(input.td output flag...)
macro(tir_tablegen input output)
  set(LLVM_TARGET_DEFINITIONS ${input})
  get_filename_component(folder "${CMAKE_CURRENT_BINARY_DIR}/${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  mlir_tablegen(${output} ${ARGN})
endmacro()

set(ir Dialect/Tir/IR)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirDialect.h.inc -gen-dialect-decls)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirDialect.cpp.inc -gen-dialect-defs)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirEnums.h.inc -gen-enum-decls)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirEnums.cpp.inc -gen-enum-defs)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirInterfaces.h.inc -gen-op-interface-decls)
tir_tablegen(${ir}/TirDialect.td ${ir}/TirInterfaces.cpp.inc -gen-op-interface-defs)
tir_tablegen(${ir}/TirOps.td ${ir}/TirOps.h.inc -gen-op-decls)
tir_tablegen(${ir}/TirOps.td ${ir}/TirOps.cpp.inc -gen-op-defs)

set(ops Dialect/Tir/TransformOps/TirTransformOps)
tir_tablegen(${ops}.td ${ops}.h.inc -gen-op-decls)
tir_tablegen(${ops}.td ${ops}.cpp.inc -gen-op-defs)

tir_tablegen(Dialect/Tir/Transforms/Passes.td Dialect/Tir/Transforms/Passes.h.inc
  -gen-pass-decls -name Tir)
tir_tablegen(Dialect/Shape/Transforms/Passes.td Dialect/Shape/Transforms/Passes.h.inc
  -gen-pass-decls -name TirShape)
tir_tablegen(Conversion/Passes.td Conversion/Passes.h.inc
  -gen-pass-decls -name TirConversion)

add_public_tablegen_target(TirHeaders)
