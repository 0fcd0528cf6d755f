//===- ViewTable.h - Showing memrefs to the runtime -------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_MEMORY_VIEWTABLE_H
#define TIR_LIB_CODEGEN_GPU_MEMORY_VIEWTABLE_H

#include "Codegen/Gpu/NVVM/HostCode.h"
#include "Runtime/Cuda/Tables.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace mlir::tir {

/// An array of `tir_runtime::cuda::View` on the stack, for the functions of
/// Runtime/Cuda/Residency.h.
class ViewTable {
public:
  /// Fails, with an error at `op`, if one of `buffers` has no descriptor.
  static LogicalResult checkTypes(Operation *op, ValueRange buffers);

  /// `buffers` are memrefs or, with `types`, their descriptors.
  ViewTable(HostBuilder &b, ValueRange buffers, TypeRange types = {});

  void setWritten(size_t position, bool isWritten);

  /// Calls `name` on the array and on `numbers`, and fails the call if that
  /// returns a problem.
  void call(StringRef name, ArrayRef<int64_t> numbers = {});
  /// The same for one that takes the length of the array, and a side.
  void call(StringRef name, tir_runtime::cuda::Side side);

  /// The memref at `position`, as the runtime has left it.
  Value reload(size_t position);

private:
  Value getWord(size_t position, size_t byte);

  struct Entry {
    /// `slot` holds the descriptor, and is null for an unknown rank.
    Value buffer, slot;
    Type type;
  };

  HostBuilder &b;
  LLVMTypeConverter converter;
  SmallVector<Entry> entries;
  Value array;
};

/// `value` as one of `type`, which is its form before or after the conversion
/// to LLVM.
Value castAcrossLLVM(ImplicitLocOpBuilder &b, Value value, Type type);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_MEMORY_VIEWTABLE_H
