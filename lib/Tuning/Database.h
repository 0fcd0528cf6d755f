//===- Database.h - The file of tuning records ----------------------------===//
//
// docs/tuning.md describes the format.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_TUNING_DATABASE_H
#define TIR_LIB_TUNING_DATABASE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>
#include <vector>

namespace mlir::tir {

/// The conditions that a time holds under.
struct Setting {
  /// What the code was made for, and what ran it.
  std::string target, hardware;
  int64_t threads = 0;
};

/// It goes up with each release that makes other kernels of some programs.
inline constexpr int64_t kKernelGeneration = 2;

/// One measured schedule: a trial, or the result that a search ended with.
struct Record {
  bool isResult = false;
  /// The structural hash; and for readers, one name that the kernel had.
  std::string kernel, name;
  Setting setting;
  /// The dynamic sizes and the integers that it was called with.
  std::vector<int64_t> sizes;
  /// What was searched, and the choices that gave this schedule.
  std::string space;
  std::map<std::string, std::vector<int64_t>> knobs;
  /// A transform script. Empty for the default rules.
  std::string trace;
  /// For each round of timing, a call of this and one of the default.
  std::vector<double> seconds, defaultSeconds;
  /// Why there are no times.
  std::string error;
  /// In its file, from 1.
  unsigned line = 0;
  /// Of the compiler that made the kernel.
  int64_t generation = kKernelGeneration;
};

struct Database {
  /// Fails for a file that is none, or that holds a record of a later version.
  static llvm::Expected<Database> read(StringRef path);
  /// Adds a line to the file, which is made if need be. Any number of processes
  /// may read and append at once.
  static llvm::Error append(StringRef path, const Record &record);

  std::string path;
  std::vector<Record> records;
  /// The lines that hold no whole record.
  std::vector<unsigned> skipped;
};

} // namespace mlir::tir

#endif // TIR_LIB_TUNING_DATABASE_H
