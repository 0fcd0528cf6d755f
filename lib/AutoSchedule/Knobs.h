//===- Knobs.h - The choices that the rules leave open --------------------===//

#ifndef TIR_LIB_AUTOSCHEDULE_KNOBS_H
#define TIR_LIB_AUTOSCHEDULE_KNOBS_H

#include "tir/Schedule/Primitives.h"

#include <map>

namespace mlir::tir {

struct Knob {
  /// Tuning records hold it. A name that comes again ends in ".2", ".3", ...
  std::string name;
  /// In rising order.
  SmallVector<int64_t> candidates;
  int64_t value;
};

/// Makes the choices for one kernel. Each takes its default, unless it is set.
class Knobs {
public:
  Knobs() = default;
  /// All choices are random.
  explicit Knobs(uint64_t seed) : random(seed) {}
  /// A knob that is named takes its candidate nearest to the value.
  explicit Knobs(std::map<std::string, int64_t> values)
      : values(std::move(values)) {}

  Knob choose(StringRef name, int64_t preferred, ArrayRef<int64_t> others);

  /// The choices so far, in order.
  std::vector<Knob> chosen;

private:
  std::optional<Random> random;
  std::map<std::string, int64_t> values;
};

/// From a quarter of `count` to four times as much, in `unit`s.
SmallVector<int64_t> getNumbersNear(int64_t count, int64_t unit = 1);

/// The sizes that cut `total` into 1, 2, 3, 4, 6, 8, 12, ... even parts, down
/// to a size of `least`.
SmallVector<int64_t> getShares(int64_t total, int64_t least = 1);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_KNOBS_H
