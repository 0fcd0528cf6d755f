//===- BitonicSort.cpp - Sorts and top-k on a GPU -------------------------===//
//
// A block sorts *runs* of a row with a bitonic network in shared memory. Each
// further launch merges pairs of runs, with a thread for each element. Of every
// run only the first k are kept, which is all that top-k needs.
//
//===----------------------------------------------------------------------===//

#include "GpuKernels.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

namespace {
/// An element on its way. With a comparator, its key is not used.
struct Entry {
  Num key, position;
};

struct Entries {
  Entries operator+(Num more) const { return {keys + more, positions + more}; }
  Entry load(Num at) const { return {keys.load(at), positions.load(at)}; }
  void store(Num at, Entry entry) const {
    keys.store(at, entry.key);
    positions.store(at, entry.position);
  }

  FlatView keys, positions;
};

class GpuSorter {
public:
  explicit GpuSorter(const SortProblem &sort)
      : sort(sort), b(sort.b), length(sort.length),
        runBits(chooseRunBits(sort)), run(1 << runBits),
        runs(ceilDiv(length, run)), passes(countBits(runs - 1)),
        stride(runs * min(run, sort.kept)),
        halfSize(select(passes > 0, sort.rows * stride, 1)),
        keys(b, sort.getKeyType(), halfSize * 2),
        positions(b, b.getI32Type(), halfSize * 2) {}

  void launchAll() {
    sortRuns();
    b.loop(passes, [&](Num pass) { merge(pass); });
  }

private:
  static constexpr int64_t kSlotBits = 10, kSlots = 1 << kSlotBits,
                           kThreads = 256;

  /// Most of a long run is sorted in vain if few of it are kept.
  static Num chooseRunBits(const SortProblem &sort) {
    constexpr int64_t kLeastBits = 7;
    Num enough = max(countBits(sort.kept - 1) + 1, kLeastBits);
    return select(sort.length <= kSlots, countBits(sort.length - 1),
                  min(enough, kSlotBits));
  }

  /// The runs of `row` that `pass` reads.
  Entries getRuns(Num pass, Num row) const {
    return Entries{keys, positions} + ((pass & 1) * halfSize + row * stride);
  }

  /// Hands an entry on to `pass`, or to the result if there is no such pass.
  void handOn(Num pass, Num row, Num at, Entry entry) {
    b.when(
        pass < passes, [&] { getRuns(pass, row).store(at, entry); },
        [&] { sort.positions.store(row * sort.kept + at, entry.position); });
  }

  Num precedes(Num row, Entry first, Entry second) const {
    if (!sort.comparator)
      return first.key < second.key;
    return sort.precedes(row * length + first.position.toIndex(),
                         row * length + second.position.toIndex());
  }

  /// A slot of shared memory, and the element that it starts with.
  struct Slot {
    Num row, run, offset, position, isUsed;
  };

  Slot findSlot(Num block, Num slot) const {
    Num number = (block * kSlots + slot) >> runBits, offset = slot & (run - 1);
    Num row = number / runs, position = number % runs * run + offset;
    return {row, number % runs, offset, position,
            (row < sort.rows) & (position < length)};
  }

  /// Orders a slot and a later one. Every step of this network moves the lesser
  /// entry down, so the unused slots at the end of a run take no part.
  void exchange(Entries shared, Num low, Num high, Num row) {
    Entry first = shared.load(low), second = shared.load(high);
    Num isSwapped =
        precedes(row, second, first) |
        ((second.position < first.position) & !precedes(row, first, second));
    b.when(isSwapped, [&] {
      shared.store(low, second);
      shared.store(high, first);
    });
  }

  void sortRuns() {
    Launch launch(b, ceilDiv(sort.rows * runs * run, kSlots), kThreads);
    Entries shared = {launch.createShared(sort.getKeyType(), kSlots),
                      launch.createShared(b.getI32Type(), kSlots)};
    auto forSlots = [&](function_ref<void(Num, const Slot &)> body) {
      b.loop(launch.thread, kSlots, kThreads, [&](Num at) {
        Slot slot = findSlot(launch.block, at);
        b.when(slot.isUsed, [&] { body(at, slot); });
      });
    };
    forSlots([&](Num at, const Slot &slot) {
      Num key = sort.comparator
                    ? 0
                    : sort.loadKeys(slot.row * length + slot.position);
      shared.store(at, {key, slot.position.zeroExtend(b.getI32Type())});
    });
    runNetwork(launch, shared);
    forSlots([&](Num at, const Slot &slot) {
      b.when(slot.offset < sort.kept, [&] {
        handOn(b.index(0), slot.row,
               slot.run * min(run, sort.kept) + slot.offset, shared.load(at));
      });
    });
  }

  void runNetwork(Launch &launch, Entries shared) {
    // A thread's pairs stay in the same runs, so it divides only once for each.
    SmallVector<std::pair<Num, Slot>> pairs;
    for (int64_t turn = 0; turn < kSlots / 2; turn += kThreads)
      pairs.emplace_back(launch.thread + turn,
                         findSlot(launch.block, (launch.thread + turn) * 2));
    b.loop(runBits, [&](Num stage) {
      b.loop(stage + 1, [&](Num step) {
        launch.synchronize();
        Num gap = 1 << (stage - step);
        // The first step of a stage compares a slot with its mirror image.
        Num flip = select(step == 0, gap * 2 - 1, gap);
        for (const std::pair<Num, Slot> &pair : pairs) {
          const Slot &slot = pair.second;
          Num low = pair.first * 2 - (pair.first & (gap - 1)),
              high = low ^ flip;
          Num position = slot.run * run + (high & (run - 1));
          b.when((slot.row < sort.rows) & (position < length),
                 [&] { exchange(shared, low, high, slot.row); });
        }
      });
    });
    launch.synchronize();
  }

  /// The entry at `rank` in the merge of two runs, by a binary search for how
  /// many of those before it come from the left one.
  Entry findMerged(Num row, Entries left, Num leftSize, Entries right,
                   Num rightSize, Num rank) {
    Num taken = b.repeat(
        {max(rank - rightSize, 0), min(rank, leftSize)},
        [](const Nums &range) { return range[0] < range[1]; },
        [&](const Nums &range) {
          Num middle = (range[0] + range[1]) >> 1;
          Entry other = right.load(rank - 1 - middle);
          Num isEnough = precedes(row, other, left.load(middle));
          return Nums{select(isEnough, range[0], middle + 1),
                      select(isEnough, middle, range[1])};
        })[0];
    Num isRight = b.choose((taken < leftSize) & (rank - taken < rightSize),
                           [&] {
                             Entry other = right.load(rank - taken);
                             return precedes(row, other, left.load(taken));
                           },
                           taken >= leftSize);
    return left.load(select(
        isRight, right.keys.offset - left.keys.offset + rank - taken, taken));
  }

  void merge(Num pass) {
    Num covered = run << pass, pairs = ceilDiv(length, covered * 2);
    Num size = min(covered, sort.kept), merged = min(covered * 2, sort.kept);
    launchEach(sort.rows * pairs * merged, [&](Num number) {
      Num rank = number % merged, all = number / merged;
      Num pair = all % pairs, row = all / pairs;
      Num rest = length - pair * covered * 2, leftSize = min(rest, size);
      Num rightSize = min(max(rest - covered, 0), size);
      b.when(rank < leftSize + rightSize, [&] {
        Entries left = getRuns(pass, row) + pair * size * 2;
        handOn(pass + 1, row, pair * merged + rank,
               findMerged(row, left, leftSize, left + size, rightSize, rank));
      });
    });
  }

  const SortProblem &sort;
  Emitter &b;
  /// `stride` is the entries of a row, and `halfSize` those of a pass.
  Num length, runBits, run, runs, passes, stride, halfSize;
  Scratch keys, positions;
};
} // namespace

StringRef emit::emitLaunches(const SortProblem &sort) {
  GpuSorter(sort).launchAll();
  return "a bitonic sort, with merges for long rows";
}
