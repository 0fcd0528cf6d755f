//===- LoadedCode.h - An object file, linked into this process --*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_LOADEDCODE_H
#define TIR_LIB_EXECUTION_LOADEDCODE_H

#include "Array.h"
#include "tir/Conversion/EntryPoint.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::tir {

/// What `compileForProcess` made. Each has globals of its own.
class LoadedCode {
public:
  /// `hooks` are functions of the host's that the code may call.
  static llvm::Expected<std::shared_ptr<LoadedCode>>
  load(std::unique_ptr<llvm::MemoryBuffer> object,
       const llvm::StringMap<void *> &hooks = {});

  LoadedCode();
  LoadedCode(const LoadedCode &) = delete;
  LoadedCode &operator=(const LoadedCode &) = delete;
  ~LoadedCode();

  /// The entry point of the function called `name`.
  llvm::Expected<EntryPoint> find(StringRef name) const;

  /// An error's text is a whole diagnostic.
  llvm::Error call(EntryPoint entry, int64_t *slots) const;

  /// Sets how many threads parallel loops get when the calling thread calls.
  void setThreads(unsigned count) const;

  bool isOnDevice() const { return unload != nullptr; }

private:
  std::unique_ptr<llvm::orc::LLJIT> jit;
  void (*unload)() = nullptr;
  void (*setOpenMPThreads)(int) = nullptr;
};

/// Appends the slots that an entry point takes for a ranked buffer.
void appendSlots(const ArrayView &array, SmallVectorImpl<int64_t> &slots);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_LOADEDCODE_H
