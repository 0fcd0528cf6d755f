//===- Sort.cpp - Choosing a sort on a CPU, and those that compare --------===//

#include "CpuKernels.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

//===----------------------------------------------------------------------===//
// Counting ranks
//===----------------------------------------------------------------------===//

/// The most keys that are ranked together, and so the padding after them.
static constexpr int64_t kMostRanked = 32;

KeySorter::KeySorter(Emitter &b, Type key, Num capacity, const Cpu &cpu,
                     bool hasThreads)
    : keys(b, key, capacity + kMostRanked), b(b),
      ranks(b, key, kFewKeys + kMostRanked),
      taken(b, key, kFewKeys + kMostRanked), cpu(cpu), hasThreads(hasThreads) {}

/// The rank of a key is how many are less. To count them is quadratic, but has
/// no branch, no shuffle and hardly a store.
void KeySorter::sortFew(Num count, FlatView order) const {
  constexpr int64_t kUnrolled = 4;
  Type type = keys.getElementType();
  // Several vectors share each key that is loaded.
  int64_t lanes = std::max(countLanes(type, cpu), kUnrolled);
  int64_t most = std::min(4 * lanes, kMostRanked);
  while (lanes < most && lanes < count.asConstant().value_or(most / 2))
    lanes *= 2;
  Num greatest = b.constant(type, llvm::maxIntN(type.getIntOrFloatBitWidth()));
  Num zeros = b.constant(type, 0).broadcast(lanes);
  keys.store(count, greatest.broadcast(lanes));
  b.loop(0, count, lanes, [&](Num first) {
    Num own = keys.load(first, lanes);
    ranks.store(first, b.fold(0, count, kUnrolled, zeros, [&](Num at, Num sum) {
      for (int64_t next : llvm::seq(kUnrolled))
        sum = sum - (keys.load(at + next) < own).signExtend(type);
      return sum;
    }));
    taken.store(first, zeros);
  });
  // Equal keys have one rank, and take the places from there on.
  b.loop(count, [&](Num at) {
    Num rank = ranks.load(at).toIndex(), earlier = taken.load(rank);
    taken.store(rank, earlier + 1);
    order.store(rank + earlier.toIndex(), at.zeroExtend(b.getI32Type()));
  });
}

void KeySorter::sort(Num count, FlatView order) const {
  b.when(
      count <= kFewKeys, [&] { sortFew(count, order); },
      [&] { radixSort(keys, count, order, cpu, hasThreads); });
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

/// Merges the positions from `begin` and from `middle`, in the row at `start`.
static void mergeRuns(const SortProblem &sort, Num start, FlatView from,
                      FlatView to, Num begin, Num middle, Num end) {
  Emitter &b = sort.b;
  Nums rest = b.repeat(
      {begin, middle},
      [&](const Nums &at) { return (at[0] < middle) & (at[1] < end); },
      [&](const Nums &at) {
        Num left = from.load(at[0]), right = from.load(at[1]);
        Num isRight =
            sort.precedes(start + right.toIndex(), start + left.toIndex());
        to.store(at[0] + at[1] - middle, select(isRight, right, left));
        return Nums{at[0] + (!isRight).toIndex(), at[1] + isRight.toIndex()};
      });
  b.loop(rest[0], middle, 1,
         [&](Num at) { to.store(at + end - middle, from.load(at)); });
  b.loop(rest[1], end, 1, [&](Num at) { to.store(at, from.load(at)); });
}

static void mergeSort(const SortProblem &sort, Num first, Num end,
                      bool hasThreads) {
  Emitter &b = sort.b;
  Num length = sort.length, passes = countBits(length - 1);
  Scratch halves(b, b.getI32Type(), length * 2);
  auto getHalf = [&](Num pass) { return halves + (pass & 1) * length; };
  b.loop(first, end, 1, [&](Num row) {
    b.loop(length,
           [&](Num at) { halves.store(at, at.zeroExtend(b.getI32Type())); });
    b.loop(passes, [&](Num pass) {
      Num run = 1 << pass;
      FlatView from = getHalf(pass), to = getHalf(pass + 1);
      b.share(ceilDiv(length, run * 2), hasThreads, [&](Num pair) {
        Num begin = pair * run * 2;
        mergeRuns(sort, row * length, from, to, begin, min(begin + run, length),
                  min(begin + run * 2, length));
      });
    });
    FlatView sorted = getHalf(passes),
             positions = sort.positions + row * sort.kept;
    b.loop(sort.kept, [&](Num at) { positions.store(at, sorted.load(at)); });
  });
}

StringRef emit::emitPlainLoops(const SortProblem &sort) {
  mergeSort(sort, sort.b.index(0), sort.rows, /*hasThreads=*/false);
  return "plain loops";
}

StringRef emit::emitKernel(const SortProblem &sort, const Cpu &cpu) {
  Emitter &b = sort.b;
  shareRows(sort.rows, sort.length, [&](Num first, Num end, bool hasThreads) {
    if (sort.comparator)
      return mergeSort(sort, first, end, hasThreads);
    if (sort.isPartial)
      return selectFirst(sort, first, end, cpu, hasThreads);
    KeySorter sorter(b, sort.getKeyType(), sort.length, cpu, hasThreads);
    b.loop(first, end, 1, [&](Num row) {
      copyKeys(sort, row * sort.length, sorter.keys, cpu);
      sorter.sort(sort.length, sort.positions + row * sort.length);
    });
  });
  if (sort.comparator)
    return "a merge sort";
  if (sort.isPartial)
    return "a selection by threshold";
  std::optional<int64_t> length = sort.length.asConstant();
  if (!length)
    return "a rank sort for short rows, and a radix sort for long ones";
  return *length <= KeySorter::kFewKeys ? "a rank sort" : "a radix sort";
}
