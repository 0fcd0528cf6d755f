//===- LinearSystem.cpp - Linear constraints over the integers ------------===//

#include "LinearSystem.h"

#include "mlir/Analysis/Presburger/Simplex.h"
#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::tir;

using Int = LinearSystem::Int;
using Answer = LinearSystem::Answer;

/// Bounds can creep toward each other without end; the search takes over.
static constexpr unsigned kPresolveRounds = 24;

void LinearSystem::Row::add(unsigned column, const Int &coefficient) {
  auto *like = llvm::find_if(
      entries, [&](const Entry &entry) { return entry.column == column; });
  if (like == entries.end())
    like = &entries.emplace_back(Entry{column, Int(0)});
  like->coefficient += coefficient;
  if (like->coefficient == 0)
    entries.erase(like);
}

void LinearSystem::Row::add(const Row &other, const Int &factor) {
  for (const Entry &entry : other.entries)
    add(entry.column, entry.coefficient * factor);
  constant += other.constant * factor;
}

unsigned LinearSystem::addColumn() {
  ranges.emplace_back();
  return ranges.size() - 1;
}

//===----------------------------------------------------------------------===//
// Presolve
//===----------------------------------------------------------------------===//

LinearSystem::Range LinearSystem::getRange(ArrayRef<Entry> entries,
                                           const Int &constant) const {
  Range sum = {constant, constant};
  for (const Entry &entry : entries) {
    auto accumulate = [&](std::optional<Int> &total,
                          const std::optional<Int> &bound) {
      if (total && bound)
        *total += *bound * entry.coefficient;
      else
        total.reset();
    };
    const Range &range = ranges[entry.column];
    accumulate(sum.min, entry.coefficient > 0 ? range.min : range.max);
    accumulate(sum.max, entry.coefficient > 0 ? range.max : range.min);
  }
  return sum;
}

bool LinearSystem::normalize(Row &row) {
  if (row.entries.empty())
    return row.isEquality ? row.constant == 0 : row.constant >= 0;
  Int divisor = abs(row.entries.front().coefficient);
  for (const Entry &entry : row.entries)
    divisor = gcd(divisor, abs(entry.coefficient));
  if (divisor == 1)
    return true;
  if (row.isEquality && row.constant % divisor != 0)
    return false;
  for (Entry &entry : row.entries)
    entry.coefficient /= divisor;
  row.constant = floorDiv(row.constant, divisor);
  return true;
}

/// Narrows the range of each column by `sign * row >= 0`.
bool LinearSystem::tighten(const Row &row, const Int &sign) {
  // The greatest value of the row, leaving out one unbounded entry at most.
  Int greatest = row.constant * sign;
  const Entry *unbounded = nullptr;
  auto getPeak = [&](const Entry &entry) -> const std::optional<Int> & {
    const Range &range = ranges[entry.column];
    return entry.coefficient * sign > 0 ? range.max : range.min;
  };
  for (const Entry &entry : row.entries) {
    if (const std::optional<Int> &peak = getPeak(entry))
      greatest += *peak * entry.coefficient * sign;
    else if (std::exchange(unbounded, &entry))
      return true;
  }

  for (const Entry &entry : row.entries) {
    if (unbounded && unbounded != &entry)
      continue;
    Int coefficient = entry.coefficient * sign;
    Int others = greatest - getPeak(entry).value_or(Int(0)) * coefficient;
    Range &range = ranges[entry.column];
    bool isLower = coefficient > 0;
    Int bound = isLower ? ceilDiv(-others, coefficient)
                        : floorDiv(others, -coefficient);
    std::optional<Int> &known = isLower ? range.min : range.max;
    if (known && (isLower ? *known >= bound : *known <= bound))
      continue;
    known = bound;
    changed = true;
    if (range.min && range.max && *range.min > *range.max)
      return false;
  }
  return true;
}

/// A split makes `x = high * m + low`, so two runs agree on `x` exactly when
/// they agree on both digits. In general: if the large terms of an equality are
/// multiples of `m`, and the rest can be just one multiple of `m`, then the
/// equality is two.
bool LinearSystem::splitDigits(size_t index) {
  Row &row = rows[index];
  llvm::stable_sort(row.entries, [](const Entry &lhs, const Entry &rhs) {
    return abs(lhs.coefficient) > abs(rhs.coefficient);
  });
  Int radix(0);
  for (size_t count = 1; count < row.entries.size(); ++count) {
    radix = gcd(radix, abs(row.entries[count - 1].coefficient));
    if (radix == 1)
      break;
    ArrayRef<Entry> lowEntries = ArrayRef(row.entries).drop_front(count);
    Range range = getRange(lowEntries, row.constant);
    if (!range.min || !range.max)
      continue;
    Int first = ceilDiv(*range.min, radix), last = floorDiv(*range.max, radix);
    if (first > last)
      return false;
    if (first < last)
      continue;
    Row low = {SmallVector<Entry, 4>(lowEntries), row.constant - first * radix,
               true};
    row.entries.truncate(count);
    row.constant = first * radix;
    rows.push_back(std::move(low));
    changed = true;
    break;
  }
  return true;
}

/// A fuse makes `x = q * m + r` in both runs. Once they share `q` and `r`, the
/// difference of the two equalities is the shorter statement.
void LinearSystem::cancelSharedTerms() {
  for (Row &row : rows) {
    for (const Row &other : rows) {
      if (&row == &other || !row.isEquality || !other.isEquality ||
          other.entries.size() < 3)
        continue;
      for (int sign : {1, -1}) {
        Row sum = row;
        sum.add(other, Int(sign));
        if (sum.entries.size() >= row.entries.size())
          continue;
        row = std::move(sum);
        changed = true;
      }
    }
  }
}

void LinearSystem::eliminate(unsigned column, const Row &value) {
  Range range = std::exchange(ranges[column], Range());
  if (range.min)
    rows.push_back({value.entries, value.constant - *range.min, false});
  if (range.max) {
    Row slack = {{}, *range.max, false};
    slack.add(value, Int(-1));
    rows.push_back(std::move(slack));
  }
  for (Row &row : rows) {
    auto *use = llvm::find_if(row.entries, [&](const Entry &entry) {
      return entry.column == column;
    });
    if (use == row.entries.end())
      continue;
    Int coefficient = use->coefficient;
    row.entries.erase(use);
    row.add(value, coefficient);
  }
  eliminated.emplace_back(column, value);
  changed = true;
}

bool LinearSystem::presolve() {
  for (unsigned round = 0; round == 0 || changed; ++round) {
    changed = false;
    for (Row &row : rows)
      if (!normalize(row) || !tighten(row, Int(1)) ||
          (row.isEquality && !tighten(row, Int(-1))))
        return false;
    // The ranges now say all that short and slack rows do.
    llvm::erase_if(rows, [&](const Row &row) {
      return row.entries.size() < 2 ||
             (!row.isEquality &&
              getRange(row.entries, row.constant).min >= Int(0));
    });
    if (round == kPresolveRounds)
      break;

    for (unsigned column : llvm::seq<unsigned>(ranges.size()))
      if (Range range = ranges[column]; range.min && range.min == range.max)
        eliminate(column, {{}, *range.min});
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!rows[i].isEquality)
        continue;
      if (!normalize(rows[i]) || !splitDigits(i) || !normalize(rows[i]))
        return false;
      // Longer equalities stay: substituting them would blur the ranges.
      const Row &row = rows[i];
      if (row.entries.size() != 2 || abs(row.entries[1].coefficient) != 1)
        continue;
      Row value;
      value.add({{row.entries[0]}, row.constant}, -row.entries[1].coefficient);
      eliminate(row.entries[1].column, value);
    }
    if (!changed)
      cancelSharedTerms();
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Search
//===----------------------------------------------------------------------===//

namespace {

/// The least integer point in lexicographic order, by the dual simplex method
/// and Gomory cuts, as upstream's LexSimplex finds it, but with a budget. Every
/// variable must have a lower bound.
class BudgetedSimplex : public presburger::LexSimplexBase {
public:
  explicit BudgetedSimplex(unsigned numVariables)
      : LexSimplexBase(numVariables) {}

  Answer run(int64_t &budget) {
    while (!isEmpty()) {
      budget -= getStepCost();
      if (budget < 0)
        return Answer::GaveUp;
      if (std::optional<unsigned> row = findViolatedRow()) {
        if (failed(moveRowUnknownToColumn(*row)))
          break;
      } else if (std::optional<unsigned> row = findFractionalRow()) {
        if (failed(addCut(*row)))
          break;
      } else {
        return Answer::Point;
      }
    }
    return Answer::Empty;
  }

  Int getValue(unsigned variable) const {
    const Unknown &unknown = var[variable];
    assert(unknown.orientation == Orientation::Row && "no lower bound");
    return tableau(unknown.pos, kConstant) / tableau(unknown.pos, kDenominator);
  }

private:
  /// The fixed columns of upstream's tableau.
  static constexpr unsigned kDenominator = 0, kConstant = 1, kBigM = 2;

  std::optional<unsigned> findViolatedRow() const {
    for (unsigned row : llvm::seq(getNumRows()))
      if (tableau(row, tableau(row, kBigM) != 0 ? kBigM : kConstant) < 0)
        return row;
    return std::nullopt;
  }

  std::optional<unsigned> findFractionalRow() const {
    for (const Unknown &unknown : var)
      if (unknown.orientation == Orientation::Row &&
          tableau(unknown.pos, kConstant) %
                  tableau(unknown.pos, kDenominator) !=
              0)
        return unknown.pos;
    return std::nullopt;
  }

  /// A pivot touches every cell, and a cell past 64 bits is far slower. Such a
  /// cell stays slow when it shrinks again, unless it is assigned anew.
  int64_t getStepCost() {
    constexpr int64_t kWord = int64_t(1) << 62, kHalfWord = int64_t(1) << 31;
    constexpr int64_t kWideCost = 64;
    int64_t cost = 0;
    for (unsigned row : llvm::seq(getNumRows())) {
      for (Int &cell : tableau.getRow(row)) {
        Int magnitude = abs(cell);
        cost += magnitude < kHalfWord ? 1 : kWideCost;
        if (magnitude < kWord)
          cell = Int(static_cast<int64_t>(cell));
        for (; magnitude >= kWord; magnitude /= kWord)
          cost += 4 * kWideCost;
      }
    }
    return cost;
  }
};

} // namespace

Answer LinearSystem::search(int64_t &budget) {
  // Variable 0 is a shift: a column with no lower bound is `variable - shift`.
  constexpr unsigned kShift = 0;
  std::vector<unsigned> variables(ranges.size(), kShift);
  for (const Row &row : rows)
    for (const Entry &entry : row.entries)
      variables[entry.column] = 1;
  unsigned count = 1;
  for (unsigned &variable : variables)
    if (variable != kShift)
      variable = count++;

  BudgetedSimplex simplex(count);
  auto addToSimplex = [&](const Row &row) {
    SmallVector<Int> dense(count + 1);
    dense.back() = row.constant;
    for (const Entry &entry : row.entries) {
      dense[variables[entry.column]] = entry.coefficient;
      if (const std::optional<Int> &min = ranges[entry.column].min)
        dense.back() += entry.coefficient * *min;
      else
        dense[kShift] -= entry.coefficient;
    }
    if (row.isEquality)
      simplex.addEquality(dense);
    else
      simplex.addInequality(dense);
  };
  for (unsigned variable : llvm::seq(count)) {
    SmallVector<Int> dense(count + 1);
    dense[variable] = 1;
    simplex.addInequality(dense);
  }
  for (auto [column, range] : llvm::enumerate(ranges))
    if (variables[column] != kShift && range.max)
      addToSimplex({{{static_cast<unsigned>(column), Int(-1)}}, *range.max});
  llvm::for_each(rows, addToSimplex);
  if (Answer answer = simplex.run(budget); answer != Answer::Point)
    return answer;

  for (auto [variable, range] : llvm::zip_equal(variables, ranges)) {
    if (variable == kShift)
      values.push_back(
          range.min.value_or(std::min(Int(0), range.max.value_or(Int(0)))));
    else
      values.push_back(simplex.getValue(variable) +
                       range.min.value_or(-simplex.getValue(kShift)));
  }
  return Answer::Point;
}

Answer LinearSystem::solve(int64_t &budget) {
  budget -= static_cast<int64_t>(rows.size() * ranges.size());
  if (budget < 0)
    return Answer::GaveUp;
  if (!presolve())
    return Answer::Empty;
  if (Answer answer = search(budget); answer != Answer::Point)
    return answer;
  for (const auto &[column, row] : llvm::reverse(eliminated)) {
    values[column] = row.constant;
    for (const Entry &entry : row.entries)
      values[column] += entry.coefficient * values[entry.column];
  }
  return Answer::Point;
}
