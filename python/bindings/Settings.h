//===- Settings.h - What Python says of a compilation -----------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_SETTINGS_H
#define TIR_PYTHON_BINDINGS_SETTINGS_H

#include "tir/Execution/Compile.h"

namespace mlir::tir::python {

/// The kind of the target, its CPU, its chip, and whether to sanitize.
using Settings = std::tuple<std::string, std::string, std::string, bool>;

inline CompileOptions getOptions(const Settings &settings) {
  CompileOptions options;
  std::string kind;
  std::tie(kind, options.cpu, options.chip, options.sanitize) = settings;
  options.target = kind == "cuda"       ? Target::Cuda
                   : kind == "cuda-emu" ? Target::CudaEmu
                                        : Target::Cpu;
  options.checkUnproved = true;
  return options;
}

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_SETTINGS_H
