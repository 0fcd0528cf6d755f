//===- BlockedScan.cpp - Scans on a GPU -----------------------------------===//
//
// Many lines get a thread each. Else a block takes a *chunk* of a line, a
// *tile* at a time. If a line has several chunks, a first launch totals them.
//
//===----------------------------------------------------------------------===//

#include "GpuKernels.h"

#include "tir/Target/Gpu.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

namespace {
class BlockedScan {
public:
  explicit BlockedScan(const ScanProblem &scan) : scan(scan), b(scan.b) {
    int64_t length = scan.length.asConstant().value_or(kEach * kThreads);
    threads = std::clamp<int64_t>(
        static_cast<int64_t>(llvm::bit_ceil<uint64_t>(length / kEach)),
        Gpu::kWarpSize, kThreads);
    lines = scan.outer * scan.inner;
    Num wanted = min(ceilDiv(kEnoughBlocks, lines), kMostChunks);
    chunkLength = roundUp(ceilDiv(scan.length, wanted), threads * kEach);
    chunks = ceilDiv(scan.length, chunkLength);
  }

  void run() {
    Scratch totals(b, scan.wide, lines * chunks);
    b.when(chunks > 1, [&] { launch(totals, /*isFinal=*/false); });
    launch(totals, /*isFinal=*/true);
  }

private:
  /// A thread takes so many neighbours. As it is odd, the threads of a warp
  /// then use different banks.
  static constexpr int64_t kEach = 7;
  static constexpr int64_t kThreads = 256, kEnoughBlocks = 1024,
                           kMostChunks = 256;

  void launch(FlatView totals, bool isFinal) {
    Launch launch(b, lines * chunks, threads);
    FlatView tile = launch.createShared(scan.wide, threads * kEach);
    FlatView sums = launch.createShared(scan.wide, threads);
    Num chunk = launch.block % chunks, begin = chunk * chunkLength;
    Num start = scan.findLine(launch.block / chunks);
    Num end = min(begin + chunkLength, scan.length),
        carried = scan.getIdentity();
    if (isFinal)
      carried = b.fold(
          launch.block - chunk, launch.block, 1, carried,
          [&](Num at, Num sum) { return scan.combine(sum, totals.load(at)); });
    carried =
        b.fold(begin, end, threads * kEach, carried, [&](Num first, Num sum) {
          // In these turns, neighbouring threads touch neighbouring elements.
          auto inTurns = [&](function_ref<void(Num, Num, Num)> body) {
            for (int64_t turn : llvm::seq(kEach)) {
              Num slot = launch.thread + turn * threads;
              body(slot, first + slot < end,
                   start + scan.locate(first + slot) * scan.inner);
            }
          };
          inTurns([&](Num slot, Num isInside, Num offset) {
            tile.store(slot, b.choose(
                                 isInside, [&] { return scan.load(offset); },
                                 scan.getIdentity()));
          });
          launch.synchronize();
          Num total = scanTile(launch, tile, sums, sum);
          launch.synchronize();
          if (isFinal)
            inTurns([&](Num slot, Num isInside, Num offset) {
              b.when(isInside, [&] { scan.store(offset, tile.load(slot)); });
            });
          return total;
        });
    if (!isFinal)
      b.when(launch.thread == 0, [&] { totals.store(launch.block, carried); });
  }

  /// Scans `tile` in place, after `carried`, and returns the last sum.
  Num scanTile(Launch &launch, FlatView tile, FlatView sums, Num carried) {
    Num thread = launch.thread;
    FlatView own = tile + thread * kEach;
    SmallVector<Num> running = {own.load(0)};
    for (int64_t next : llvm::seq<int64_t>(1, kEach))
      running.push_back(scan.combine(running.back(), own.load(next)));
    Num sum = running.back();
    sums.store(thread, sum);
    // Sklansky's scan, whose steps write nothing that they read.
    for (int64_t half = 1; half < threads; half *= 2) {
      launch.synchronize();
      sum = b.choose((thread & half) > 0,
                     [&] {
                       Num more =
                           scan.combine(sums.load((thread & -half) - 1), sum);
                       sums.store(thread, more);
                       return more;
                     },
                     sum);
    }
    launch.synchronize();
    Num before = b.choose(
        thread > 0,
        [&] { return scan.combine(carried, sums.load(thread - 1)); }, carried);
    for (int64_t next : llvm::seq(kEach))
      own.store(next, scan.combine(before, running[next]));
    return scan.combine(carried, sums.load(threads - 1));
  }

  const ScanProblem &scan;
  Emitter &b;
  int64_t threads;
  Num lines, chunkLength, chunks;
};
} // namespace

StringRef emit::emitLaunches(const ScanProblem &scan) {
  constexpr int64_t kShortLine = 32, kManyLines = 4096;
  Emitter &b = scan.b;
  Num lines = scan.outer * scan.inner;
  // Threads on neighbouring lines read neighbours only if there are inner ones.
  Num isInOrder =
      scan.isAssociative()
          ? (scan.length <= kShortLine) |
                ((scan.inner >= Gpu::kWarpSize) & (lines >= kManyLines))
          : Num(1);
  b.when(
      isInOrder,
      [&] { launchEach(lines, [&](Num line) { scan.scanInOrder(line); }); },
      [&] { BlockedScan(scan).run(); });
  return isInOrder.asConstant().value_or(0) != 0
             ? "a scan with a thread for each line"
             : "a blocked scan";
}
