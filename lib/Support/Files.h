//===- Files.h - Writing files whole or not at all --------------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_FILES_H
#define TIR_LIB_SUPPORT_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <string>

namespace mlir::tir {

struct OutputFile {
  /// "-" is standard output.
  std::string path;
  std::function<void(llvm::raw_ostream &)> write;
};

/// Writes each file beside its place, and moves them there once all are
/// complete. So after an error the files that existed are as they were.
llvm::Error writeFiles(llvm::ArrayRef<OutputFile> files);

/// An error if both outputs would go to one file.
llvm::Error checkApart(llvm::StringRef first, llvm::StringRef second);

/// An error if writing `output` would destroy `input`.
llvm::Error checkKeeps(llvm::StringRef input, llvm::StringRef output);

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_FILES_H
