//===- FileLedger.h - The files of one run of a tool ------------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_FILELEDGER_H
#define TIR_LIB_SUPPORT_FILELEDGER_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <mutex>
#include <string>
#include <vector>

namespace mlir::tir {

/// Passes read and write files too, and none knows those of the others. While a
/// ledger lives, it is told of them all. Nothing is written before `commit`, so
/// a run that fails changes no file.
class FileLedger {
public:
  FileLedger();
  FileLedger(const FileLedger &) = delete;
  FileLedger &operator=(const FileLedger &) = delete;
  ~FileLedger();

  /// Tells the ledger, if there is one, that `path` is read.
  static void noteInput(llvm::StringRef path);
  /// Leaves the file to the ledger; or writes it now, if there is none.
  static llvm::Error write(llvm::StringRef path, std::string contents);

  /// Takes note of an output that other code writes, and fails if that would
  /// replace an input that is known by now.
  llvm::Error noteOutput(llvm::StringRef path);
  /// Writes the files, unless one would replace an input or another output.
  llvm::Error commit();

private:
  llvm::Error checkKeepsInputs(llvm::StringRef output) const;

  std::mutex mutex;
  std::vector<std::string> inputs, foreignOutputs;
  /// Paths, and their contents.
  std::vector<std::pair<std::string, std::string>> outputs;
};

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_FILELEDGER_H
