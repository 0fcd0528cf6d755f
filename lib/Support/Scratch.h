//===- Scratch.h - A folder in which to run another program -----*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_SCRATCH_H
#define TIR_LIB_SUPPORT_SCRATCH_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tir {

/// A temporary folder, which is removed with the object.
class Scratch {
public:
  static llvm::Expected<std::unique_ptr<Scratch>> create();
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch();

  std::string getPath(llvm::StringRef name) const;
  llvm::Error write(llvm::StringRef name, llvm::StringRef bytes) const;
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
  read(llvm::StringRef name) const;

  /// Runs `command`, with no shell. Returns what it printed, which is part of
  /// the error if it fails.
  llvm::Expected<std::string> run(llvm::ArrayRef<std::string> command) const;

private:
  explicit Scratch(std::string folder) : folder(std::move(folder)) {}

  std::string folder;
};

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_SCRATCH_H
