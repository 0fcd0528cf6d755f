//===- Options.h - The options of a compile, for Python ---------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_OPTIONS_H
#define TIR_PYTHON_BINDINGS_OPTIONS_H

#include "OwnedContext.h"

#include "Execution/Host.h"
#include "Tuning/Database.h"

namespace mlir::tir::python {

/// `_core.CompileOptions`, which never changes.
struct Options : CompileOptions {
  /// By its name on the command line, the text of each option that was set.
  using Texts = std::map<std::string, std::string>;

  explicit Options(Texts given);
  Options(const Options &other) : CompileOptions(other), texts(other.texts) {}
  Options &operator=(const Options &) = delete;

  Texts texts;
};

inline std::string toPath(const nb::bytes &path) {
  return {path.c_str(), path.size()};
}

template <typename T>
T accept(llvm::Expected<T> value) {
  if (!value)
    raiseAbout("", value.takeError());
  return std::move(*value);
}

inline Database readDatabase(const std::string &path) {
  return accept(Database::read(path));
}

inline bool isForOwnGpu(const CompileOptions &options) {
  return options.target == Target::Cuda && options.chip.empty();
}

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_OPTIONS_H
