//===- LoadedLibrary.h - A function of a compiled library -------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_LOADEDLIBRARY_H
#define TIR_LIB_EXECUTION_LOADEDLIBRARY_H

#include "Array.h"
#include "Export/Library/Library.h"

namespace mlir::tir {

/// A function that is called as a C program would call it.
class LoadedFunction {
public:
  /// The functions of the shared library at `path`, which stays loaded while
  /// any of them lives. The file is not used again.
  static llvm::Expected<std::vector<LoadedFunction>>
  loadAll(StringRef path, MLIRContext *context);

  /// As `Executable::call`.
  llvm::Expected<std::vector<Array>> call(ArrayRef<ArrayView> arguments) const;

  bool isOnDevice() const { return setStream != nullptr; }

  Signature signature;

private:
  struct Owner;

  std::shared_ptr<Owner> owner;
  void *address = nullptr;
  const char *(*getLastError)() = nullptr;
  void (*setStream)(void *) = nullptr;
  /// Calls `address` with the values at the starts of the 8-byte `slots`.
  int32_t (*adapter)(void *address, const int64_t *slots) = nullptr;
};

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_LOADEDLIBRARY_H
