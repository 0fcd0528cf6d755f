//===- Advice.cpp - What to do about another project's dialect ------------===//

#include "Advice.h"

#include "llvm/ADT/StringSwitch.h"

llvm::StringRef mlir::tir::getAdviceOnDialect(llvm::StringRef name) {
  return llvm::StringSwitch<llvm::StringRef>(name)
      .Cases({"stablehlo", "chlo", "vhlo", "sdy"},
             "convert StableHLO with Python's tir_mlir.IRModule.from_stablehlo")
      .Case("tm_tensor", "remove it with torch-mlir-opt --tm-tensor-bufferize "
                         "--tm-tensor-to-loops")
      .Cases({"torch", "torch_c"},
             "have torch-mlir export with output_type=\"linalg-on-tensors\"")
      .Default("lower it to linalg, tensor, scf or arith first, or compile the "
               "rest with tir-opt, which leaves it alone");
}
