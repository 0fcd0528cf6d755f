//===- BufferUses.h - Which side uses which buffer --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_MEMORY_BUFFERUSES_H
#define TIR_LIB_CODEGEN_GPU_MEMORY_BUFFERUSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tir {

/// The first op under `root` by which the host works with a GPU, or null.
Operation *findGpuOp(Operation *root);

/// Whether `module` allocates or registers memory for the GPU by upstream's
/// ops. Its other buffers are then the host's.
bool managesGpuMemory(ModuleOp module);

/// Whether `op` is a `gpu.launch` or a `gpu.launch_func`.
bool isLaunch(Operation *op);

/// The ops under `root` that are in no kernel, outer ones first.
SmallVector<Operation *> collectHostOps(Operation *root);

/// The memrefs that `op` takes, or that its regions use from outside. A global
/// in a memory space of the GPU is left out.
SetVector<Value> getUsedBuffers(Operation *op);

/// Follows buffers through views, branches, loops and calls. It must not
/// outlast a change to the calls of its module.
class BufferUses {
public:
  explicit BufferUses(ModuleOp module);

  /// The allocations, globals and so on that `buffer` may be a view of. An
  /// argument is one too, if its function may be called from outside.
  SmallVector<Value> findOrigins(Value buffer);

  bool isCalledFromOutside(func::FuncOp function) const;

  /// Whether the host reads or writes the elements of its memref operand
  /// `use`, or has outside code do so.
  bool isHostAccess(OpOperand &use);

  /// Whether that may be so, as far as the op is known.
  bool mayNeedHost(OpOperand &use);

private:
  /// The function that `op` calls, if it has a body.
  func::FuncOp findCallee(Operation *op);
  bool addPredecessors(Value buffer, SetVector<Value> &values);

  SymbolTable symbols;
  DenseMap<Operation *, SmallVector<func::CallOp>> calls;
  DenseSet<Operation *> referenced;
};

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_MEMORY_BUFFERUSES_H
