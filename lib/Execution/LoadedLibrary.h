//===- LoadedLibrary.h - A compiled library in this process -----*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_LOADEDLIBRARY_H
#define TIR_LIB_EXECUTION_LOADEDLIBRARY_H

#include "Export/Library/Library.h"
#include "Runtime/Library/Tables.h"

namespace mlir::tir {

/// A function of a shared library, which stays loaded while any of these lives.
/// It is called as a C program would call it, so the slots of an entry point
/// are no part of what a library stores.
class LibraryFunction {
public:
  /// Those of the library at `path`. The file is not used again.
  static llvm::Expected<std::vector<LibraryFunction>>
  loadAll(StringRef path, MLIRContext *context);

  /// Takes `arguments` from `slots`, as an `EntryPoint` does, and leaves the
  /// results in `outputs`, as `tir_runtime::deliverResults` does. An error's
  /// text is a whole diagnostic.
  llvm::Error enter(ArrayRef<tir_runtime::Parameter> arguments,
                    const int64_t *slots, ArrayRef<void *> outputs) const;

  bool isOnDevice() const { return setStream != nullptr; }

  Signature signature;

private:
  struct Owner;

  std::shared_ptr<Owner> owner;
  void *address = nullptr;
  const char *(*getLastError)() = nullptr;
  void (*setStream)(void *) = nullptr;
  /// Calls `address` with the values at the starts of the 8-byte `values`.
  int32_t (*adapter)(void *address, const int64_t *values) = nullptr;
};

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_LOADEDLIBRARY_H
