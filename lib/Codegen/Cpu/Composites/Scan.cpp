//===- Scan.cpp - Scans on a CPU ------------------------------------------===//

#include "CpuKernels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

namespace {
/// Scans along the last dimension, with neighbours in the lanes of a vector.
class RowScanner {
public:
  RowScanner(const ScanProblem &scan, const Cpu &cpu)
      : scan(scan), b(scan.b), lanes(countLanes(scan.wide, cpu)) {}

  void scanRow(Num row) const {
    walk(row, b.index(0), scan.length,
         [&](Num offset, Num sums) { scan.store(offset, sums); });
  }

  /// The threads first total their chunks, and then scan them. Both go in the
  /// same order, so a sum of positive terms never falls where two chunks meet.
  void scanLongRow(Num row) const {
    Num count = ceilDiv(scan.length, kTaskElements);
    Scratch before(b, scan.wide, count);
    b.share(count - 1, /*hasThreads=*/true, [&](Num chunk) {
      Num begin = chunk * kTaskElements;
      before.store(chunk + 1,
                   walk(row, begin, begin + kTaskElements, [](Num, Num) {}));
    });
    before.store(0, scan.getIdentity());
    b.fold(1, count, 1, scan.getIdentity(), [&](Num chunk, Num sum) {
      sum = scan.combine(sum, before.load(chunk));
      before.store(chunk, sum);
      return sum;
    });
    b.share(count, /*hasThreads=*/true, [&](Num chunk) {
      Num begin = chunk * kTaskElements, earlier = before.load(chunk);
      walk(row, begin, min(begin + kTaskElements, scan.length),
           [&](Num offset, Num sums) {
             Num start = b.wrap(b.materialize(earlier, sums.getType()));
             scan.store(offset, scan.combine(start, sums));
           });
    });
  }

private:
  /// The lane of the element that the scan takes at `step` of a vector, and
  /// the other way round.
  int64_t orient(int64_t step) const {
    return scan.isReverse ? lanes - 1 - step : step;
  }

  /// Sklansky's scan: each later half takes the total of the half before it.
  Num scanLanes(Num sums) const {
    Num identity = scan.getIdentity().broadcast(lanes);
    for (int64_t half = 1; half < lanes; half *= 2) {
      SmallVector<int64_t> mask;
      for (int64_t lane : llvm::seq(lanes)) {
        int64_t step = orient(lane);
        mask.push_back((step & half) != 0 ? orient((step & -half) - 1)
                                          : lanes + lane);
      }
      sums = scan.combine(b.wrap(vector::ShuffleOp::create(
                              b, sums.value, identity.value, mask)),
                          sums);
    }
    return sums;
  }

  /// Gives `use` the running sums of the steps from `begin` up to `end`, and
  /// returns the last.
  Num walk(Num row, Num begin, Num end,
           function_ref<void(Num offset, Num sums)> use) const {
    Num start = row * scan.length, whole = end - (end - begin) % lanes;
    Num identity = scan.getIdentity().broadcast(lanes);
    Num totals = b.fold(begin, whole, lanes, identity, [&](Num step, Num sum) {
      Num offset = start + scan.locate(step, lanes);
      Num sums = scanLanes(scan.load(offset, lanes));
      use(offset, scan.combine(sum, sums));
      // The next vector then waits for one op, and for no shuffle.
      Value last = vector::ShuffleOp::create(
          b, sums.value, sums.value,
          SmallVector<int64_t>(lanes, orient(lanes - 1)));
      return scan.combine(sum, b.wrap(last));
    });
    Num total = b.wrap(vector::ExtractOp::create(b, totals.value, 0));
    return b.fold(whole, end, 1, total, [&](Num step, Num sum) {
      Num offset = start + scan.locate(step);
      sum = scan.combine(sum, scan.load(offset));
      use(offset, sum);
      return sum;
    });
  }

  const ScanProblem &scan;
  Emitter &b;
  int64_t lanes;
};
} // namespace

static void scanAlongRows(const ScanProblem &scan, const Cpu &cpu) {
  Emitter &b = scan.b;
  RowScanner scanner(scan, cpu);
  shareRows(scan.outer, scan.length, [&](Num first, Num end, bool hasThreads) {
    b.loop(first, end, 1, [&](Num row) {
      if (!scan.isAssociative())
        scan.scanInOrder(row);
      else if (hasThreads)
        scanner.scanLongRow(row);
      else
        scanner.scanRow(row);
    });
  });
}

/// Each lane has a line of its own, so the terms stay in order. A task takes a
/// band of lines, whose sums stay in the L1 cache.
static void scanAcrossRows(const ScanProblem &scan, const Cpu &cpu) {
  constexpr int64_t kNarrowest = 256, kWidest = 2048, kEnoughTasks = 4;
  Emitter &b = scan.b;
  int64_t lanes =
      isElementwiseFunction(scan.combiner) ? countLanes(scan.wide, cpu) : 1;
  Num wanted = ceilDiv(scan.inner, ceilDiv(kEnoughTasks, scan.outer));
  Num width = min(min(roundUp(wanted, kNarrowest), kWidest), scan.inner);
  Num bands = ceilDiv(scan.inner, width), count = scan.outer * bands;
  auto scanBand = [&](Num number, FlatView sums) {
    Num left = number % bands * width;
    Num size = select(bands * width == scan.inner, width,
                      min(width, scan.inner - left));
    Num corner = number / bands * (scan.length * scan.inner) + left;
    auto take = [&](Num step, bool isFirst) {
      Num start = corner + scan.locate(step) * scan.inner;
      forVectors(0, size, lanes, [&](Num at, int64_t some) {
        Num sum = scan.load(start + at, some);
        if (!isFirst)
          sum = scan.combine(sums.load(at, some), sum);
        sums.store(at, sum);
        scan.store(start + at, sum);
      });
    };
    take(b.index(0), /*isFirst=*/true);
    b.loop(1, scan.length, 1, [&](Num step) { take(step, /*isFirst=*/false); });
  };
  Num share = ceilDiv(kTaskElements, scan.length * width);
  b.share(ceilDiv(count, share), /*hasThreads=*/true, [&](Num task) {
    Scratch sums(b, scan.wide, width);
    Num first = task * share;
    b.loop(first, min(first + share, count), 1,
           [&](Num number) { scanBand(number, sums); });
  });
}

StringRef emit::emitPlainLoops(const ScanProblem &scan) {
  scan.b.loop(scan.outer * scan.inner,
              [&](Num line) { scan.scanInOrder(line); });
  return "plain loops";
}

StringRef emit::emitKernel(const ScanProblem &scan, const Cpu &cpu) {
  scan.b.when(
      scan.inner == 1, [&] { scanAlongRows(scan, cpu); },
      [&] { scanAcrossRows(scan, cpu); });
  if (scan.inner.asConstant() != 1)
    return "a scan across rows";
  return scan.isAssociative() ? "a scan along rows, in vectors"
                              : "a scan along rows, in order";
}
