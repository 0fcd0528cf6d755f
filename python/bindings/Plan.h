//===- Plan.h - A call of a graph, worked out beforehand --------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_PLAN_H
#define TIR_PYTHON_BINDINGS_PLAN_H

#include "Watch.h"

#include "Execution/LoadedCode.h"

#include <deque>

namespace mlir::tir::python {

/// The compiled `main` of a graph. It takes numbers and inputs, weights,
/// outputs, and perhaps a workspace.
struct GraphCode {
  using Memory = std::unique_ptr<void, decltype(&std::free)>;

  GraphCode() = default;
  GraphCode(const GraphCode &) = delete;
  GraphCode &operator=(const GraphCode &) = delete;

  std::shared_ptr<LoadedCode> code;
  EntryPoint entry = nullptr;
  /// Negative if it takes no workspace.
  int64_t workspaceBytes = -1;
  /// Those that no call is using. The GIL guards them.
  std::vector<Memory> workspaces;
};

/// All of a call but the addresses of its arrays.
class Plan {
public:
  /// A number; or the shape in which the code takes an input, with how many
  /// bytes from its first element that begins.
  using Parameter =
      std::variant<int64_t, double, std::pair<std::vector<int64_t>, int64_t>>;
  /// The shape in which the code takes a weight; its address; and what keeps it
  /// there, unless a watch does.
  using Weight = std::tuple<std::vector<int64_t>, int64_t, nb::object>;
  /// A shape, and what makes an array of it.
  using Output = std::pair<std::vector<int64_t>, nb::object>;

  /// `finish` makes the result from the outputs; with None, the result is the
  /// only one. `fail` makes the exception for a diagnostic.
  Plan(std::shared_ptr<GraphCode> graph, const std::vector<Parameter> &inputs,
       const std::vector<Weight> &weights, const std::vector<Output> &outputs,
       nb::object finish, nb::object fail);
  Plan(const Plan &) = delete;
  Plan &operator=(const Plan &) = delete;

  size_t countInputs() const { return inputs.size(); }

  /// It trusts that the arrays at `addresses` are like those that it was made
  /// for. For a GPU, this thread must be set to their device.
  /// `sources` are those of them that require grad. `watch` may be null.
  nb::object run(ArrayRef<char *> addresses, ArrayRef<nb::handle> sources,
                 const Watch *watch) const;

private:
  struct Input {
    size_t slot;
    int64_t offset;
  };

  std::shared_ptr<GraphCode> graph;
  SmallVector<int64_t, 0> slots;
  std::vector<Input> inputs;
  std::deque<BorrowedArray> copies;
  std::vector<std::pair<size_t, nb::object>> outputs;
  size_t workspaceSlot = 0;
  nb::object finish, fail;
};

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_PLAN_H
