//===- Escapes.h - Which buffers cannot outlive a call ----------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_ESCAPES_H
#define TIR_LIB_CODEGEN_LLVM_ESCAPES_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace mlir::tir {

/// Follows buffers through views, branches, loops and calls.
class EscapeAnalysis {
public:
  explicit EscapeAnalysis(ModuleOp module);

  /// The ops that may free `alloc`. There are none unless it is proved to stay
  /// within a call of a public function, and to be freed only by the thread
  /// that made it.
  SmallVector<memref::DeallocOp> findDeallocs(memref::AllocOp alloc);

private:
  /// Adds the values that may hold the address which `use` gives its op. Fails
  /// if it may go anywhere else.
  LogicalResult follow(OpOperand &use, SmallVectorImpl<Value> &next);
  LogicalResult followReturn(OpOperand &use, SmallVectorImpl<Value> &next);

  SymbolTableCollection symbols;
  SymbolUserMap users;
  RegionBranchSuccessorMapping forwarded;
};

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_ESCAPES_H
