//===- Trace.h - The record of a schedule -----------------------*- C++ -*-===//

#ifndef TIR_SCHEDULE_TRACE_H
#define TIR_SCHEDULE_TRACE_H

#include "mlir/IR/Attributes.h"

#include <string>
#include <vector>

namespace mlir::tir {

/// The accepted steps of a schedule, in order. `printAsScript` turns it into a
/// transform script.
struct Trace {
  /// The handle of the op that is being scheduled.
  static constexpr unsigned kRoot = 0;

  /// One call, with the name, operands and attributes of its transform op.
  struct Step {
    std::string primitive;
    SmallVector<unsigned> inputs;
    SmallVector<NamedAttribute> attributes;
    SmallVector<unsigned> outputs;
    /// Not public. For a search: what it found, and how many blocks or loops
    /// then stood before that in its function.
    struct Place {
      std::string function;
      uint64_t position;
    };
    std::optional<Place> place = std::nullopt;
  };

  std::vector<Step> steps;
  /// What a step gives, or the root.
  struct Result {
    enum class Kind : uint8_t { Block, Loop, Number };
    Kind kind;
    /// The one that its loop or block had at first.
    std::string name;
  };
  /// By handle.
  std::vector<Result> results = {{Result::Kind::Block, "root"}};
};

} // namespace mlir::tir

#endif // TIR_SCHEDULE_TRACE_H
