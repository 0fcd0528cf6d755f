//===- Settings.h - What Python says of a compilation -----------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_SETTINGS_H
#define TIR_PYTHON_BINDINGS_SETTINGS_H

#include "Workspace.h"

#include "Execution/Compile.h"
#include "Tuning/Database.h"

namespace mlir::tir::python {

/// The kind of the target, its CPU, its chip, whether to sanitize, and the path
/// of a tuning database or nothing.
using Settings =
    std::tuple<std::string, std::string, std::string, bool, nb::bytes>;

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

inline CompileOptions getOptions(const Settings &settings) {
  CompileOptions options;
  std::string kind;
  std::tie(kind, options.cpu, options.chip, options.sanitize, std::ignore) =
      settings;
  options.tuningDatabase = toPath(std::get<nb::bytes>(settings));
  options.target = kind == "cuda"       ? Target::Cuda
                   : kind == "cuda-emu" ? Target::CudaEmu
                                        : Target::Cpu;
  return options;
}

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_SETTINGS_H
