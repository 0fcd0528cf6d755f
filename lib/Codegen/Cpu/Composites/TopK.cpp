//===- TopK.cpp - The first k of a row, without sorting it ----------------===//
//
// A row is dealt into about 2k groups, and each finds its least key. Then k
// elements are at most the k-th of those keys, which is the *threshold*. Few
// others are, so only those *candidates* are sorted. No order of the row makes
// this worse than a sort.
//
//===----------------------------------------------------------------------===//

#include "CpuKernels.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

/// A word with a bit for each lane of `flags`.
static Num packFlags(Num flags) {
  Emitter &b = *flags.emitter;
  int64_t lanes = cast<VectorType>(flags.getType()).getNumElements();
  Value bits = vector::BitCastOp::create(
      b, VectorType::get(1, b.getIntegerType(lanes)), flags.value);
  return b.wrap(vector::ExtractOp::create(b, bits, 0))
      .zeroExtend(b.getI64Type());
}

namespace {
class Selector {
public:
  Selector(const SortProblem &sort, const Cpu &cpu, bool hasThreads)
      : sort(sort), b(sort.b), cpu(cpu), hasThreads(hasThreads),
        lanes(countLanes(sort.getKeyType(), cpu)),
        groups(roundUp(sort.kept * 2, lanes * 2)),
        sorter(b, sort.getKeyType(), sort.length, cpu, hasThreads),
        candidates(b, b.getI32Type(), sort.length),
        order(b, b.getI32Type(), sort.length),
        minima(b, sort.getKeyType(), sort.length / 2) {}

  void selectIn(Num row) {
    constexpr int64_t kShortestRow = 64, kMaskBits = 64;
    start = row * sort.length;
    auto tryBlocks = [&](int64_t vectors, function_ref<Num()> otherwise) {
      return b.choose(
          sort.length >= max(groups * vectors, kShortestRow),
          [&] { return filter(vectors); }, otherwise, b.getIndexType());
    };
    Num count = tryBlocks(std::min<int64_t>(8, kMaskBits / lanes), [&] {
      return tryBlocks(2, [&] { return takeAll(); });
    });
    if (sort.length.asConstant() <= KeySorter::kFewKeys &&
        sort.length.asConstant())
      sorter.sortFew(count, order);
    else
      sorter.sort(count, order);
    FlatView positions = sort.positions + row * sort.kept;
    b.loop(sort.kept, [&](Num at) {
      positions.store(at, candidates.load(order.load(at).toIndex()));
    });
  }

private:
  Num takeAll() {
    copyKeys(sort, start, sorter.keys, cpu);
    b.loop(sort.length, [&](Num at) {
      candidates.store(at, at.zeroExtend(b.getI32Type()));
    });
    return sort.length;
  }

  /// The one pass over the whole row. It keeps the least key of each lane in
  /// each block of `vectors`.
  void findMinima(Num blocks, int64_t vectors) {
    b.share(blocks, hasThreads, [&](Num block) {
      Num at = start + block * (lanes * vectors);
      Num least = sort.loadKeys(at, lanes);
      for (int64_t next : llvm::seq<int64_t>(1, vectors))
        least = min(least, sort.loadKeys(at + next * lanes, lanes));
      minima.store(block * lanes, least);
    });
  }

  Num findThreshold(Num blocks) {
    b.loop(0, groups, lanes, [&](Num group) {
      sorter.keys.store(
          group, b.fold(group + groups, blocks * lanes, groups,
                        minima.load(group, lanes), [&](Num at, Num least) {
                          return min(least, minima.load(at, lanes));
                        }));
    });
    sorter.sort(groups, order);
    return sorter.keys.load(order.load(sort.kept - 1).toIndex());
  }

  /// Appends the elements from `first` on whose bits are set.
  Num append(Num count, Num first, Num bits) {
    return b.repeat(
        {count, bits}, [](const Nums &state) { return !(state[1] == 0); },
        [&](const Nums &state) {
          Num lane =
              b.wrap(math::CountTrailingZerosOp::create(b, state[1].value));
          Num at = first + lane.toIndex();
          sorter.keys.store(state[0], sort.loadKeys(start + at));
          candidates.store(state[0], at.zeroExtend(b.getI32Type()));
          return Nums{state[0] + 1, state[1] & (state[1] - 1)};
        })[0];
  }

  /// Collects the candidates in their order, and returns their number.
  Num filter(int64_t vectors) {
    int64_t size = lanes * vectors;
    Num blocks = sort.length / size;
    findMinima(blocks, vectors);
    Num threshold = findThreshold(blocks);
    // After k candidates, a key that only equals the threshold comes too late.
    Num below = max(threshold, -sort.getGreatestKey()) - 1;
    auto test = [&](Num first, Num limit) {
      return packFlags(sort.loadKeys(start + first, size) <= limit);
    };
    Nums found = b.carry(
        0, blocks, 1, {b.index(0), threshold}, [&](Num block, const Nums &now) {
          Num isHit =
              !(packFlags(minima.load(block * lanes, lanes) <= now[1]) == 0);
          Num count = b.choose(
              isHit,
              [&] {
                return append(now[0], block * size, test(block * size, now[1]));
              },
              now[0]);
          return Nums{count, select(count < sort.kept, threshold, below)};
        });
    Num rest = sort.length % size;
    return b.choose(
        rest > 0,
        [&] {
          Num bits = test(sort.length - size, found[1]);
          return append(found[0], sort.length - rest,
                        bits >> (size - rest).zeroExtend(b.getI64Type()));
        },
        found[0]);
  }

  const SortProblem &sort;
  Emitter &b;
  const Cpu &cpu;
  bool hasThreads;
  int64_t lanes;
  /// `start` is the offset of the row at hand.
  Num groups, start;
  KeySorter sorter;
  Scratch candidates, order, minima;
};
} // namespace

void emit::selectFirst(const SortProblem &sort, Num first, Num end,
                       const Cpu &cpu, bool hasThreads) {
  Selector selector(sort, cpu, hasThreads);
  sort.b.loop(first, end, 1, [&](Num row) { selector.selectIn(row); });
}
