//===- Precompiled.h - Headers that all bindings include --------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_PRECOMPILED_H
#define TIR_PYTHON_BINDINGS_PRECOMPILED_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassManager.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#endif // TIR_PYTHON_BINDINGS_PRECOMPILED_H
