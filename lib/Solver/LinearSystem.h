//===- LinearSystem.h - Linear constraints over the integers ----*- C++ -*-===//

#ifndef TIR_LIB_SOLVER_LINEARSYSTEM_H
#define TIR_LIB_SOLVER_LINEARSYSTEM_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>
#include <vector>

namespace mlir::tir {

/// Decides whether linear constraints have an integer solution.
///
/// Presburger's own emptiness test is exact but has no budget, and can take
/// seconds on a tiled and fused nest. This runs a presolve, which undoes the
/// tiling and settles most questions, and then a budgeted search.
class LinearSystem {
public:
  using Int = llvm::DynamicAPInt;
  enum class Answer : uint8_t { Empty, Point, GaveUp };

  struct Entry {
    unsigned column;
    Int coefficient;
  };

  /// `sum(entries) + constant`, which must be zero or at least zero.
  struct Row {
    SmallVector<Entry, 4> entries;
    Int constant;
    bool isEquality = false;

    void add(unsigned column, const Int &coefficient);
    void add(const Row &other, const Int &factor);
  };

  unsigned addColumn();
  void addRow(Row row) { rows.push_back(std::move(row)); }

  /// Consumes the system, and takes the work done from `budget`.
  Answer solve(int64_t &budget);
  /// The value of `column` in the point found.
  const Int &getValue(unsigned column) const { return values[column]; }

private:
  struct Range {
    std::optional<Int> min, max;
  };

  /// These return false on finding a contradiction.
  bool presolve();
  bool normalize(Row &row);
  bool tighten(const Row &row, const Int &sign);
  bool splitDigits(size_t index);

  Range getRange(ArrayRef<Entry> entries, const Int &constant) const;
  void cancelSharedTerms();
  void eliminate(unsigned column, const Row &value);
  Answer search(int64_t &budget);

  std::vector<Row> rows;
  std::vector<Range> ranges;
  std::vector<Int> values;
  /// Eliminated columns and what they equal, in the order of elimination.
  std::vector<std::pair<unsigned, Row>> eliminated;
  bool changed = false;
};

} // namespace mlir::tir

#endif // TIR_LIB_SOLVER_LINEARSYSTEM_H
