//===- RadixSort.cpp - Sorting many keys by their digits ------------------===//
//
// An *item* has 32 bits of a key above its position, so a pass moves one word
// for each element. Longer keys are sorted by their low bits, and then by their
// high ones. The least key is first taken off all, and only the bits that are
// then left get passes.
//
//===----------------------------------------------------------------------===//

#include "CpuKernels.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

namespace {
class RadixSorter {
public:
  RadixSorter(Span keys, Num count, const Cpu &cpu, bool hasThreads)
      : b(*count.emitter), keys(keys), count(count),
        lanes(countLanes(keys.getElementType(), cpu)), hasThreads(hasThreads),
        chunks(hasThreads ? max(min(count / kChunkKeys, cpu.cores), 1)
                          : b.index(1)),
        digitBits(select(count < kManyKeys, kShortDigit, kLongDigit)),
        items(b, b.getI64Type(), count * 2),
        counts(b, b.getI32Type(), chunks << digitBits) {}

  void sort(Span order) {
    auto [least, range] = findRange();
    Num bits = countBits(range | 1);
    pack(least);
    Num passes = sortWords(b.index(0), min(bits, kWordBits));
    if (keys.getElementType().isInteger(64))
      passes = b.choose(
          bits > kWordBits,
          [&, least = least] {
            packHighBits(getHalf(passes), least);
            return sortWords(passes, bits - kWordBits);
          },
          passes);
    Span sorted = getHalf(passes);
    forChunks([&](Num, Num begin, Num end) {
      forVectors(begin, end, lanes, [&](Num at, int64_t some) {
        order.store(at, sorted.load(at, some).zeroExtend(b.getI32Type()));
      });
    });
  }

private:
  static constexpr int64_t kWordBits = 32, kChunkKeys = 32768;
  /// A longer digit saves a pass, and costs more counters.
  static constexpr int64_t kShortDigit = 8, kLongDigit = 11, kManyKeys = 4096;

  Span getHalf(Num pass) const { return items + (pass & 1) * count; }

  void forChunks(function_ref<void(Num chunk, Num begin, Num end)> body) {
    b.share(chunks, hasThreads, [&](Num chunk) {
      body(chunk, count * chunk / chunks, count * (chunk + 1) / chunks);
    });
  }

  /// The least key, and how far above it the greatest is.
  std::pair<Num, Num> findRange() {
    Num last = keys.load(count - lanes, lanes);
    Nums bounds = b.carry(
        0, count - lanes, lanes, {last, last}, [&](Num at, const Nums &known) {
          Num next = keys.load(at, lanes);
          return Nums{min(known[0], next), max(known[1], next)};
        });
    Num least = b.wrap(vector::ReductionOp::create(
        b, vector::CombiningKind::MINSI, bounds[0].value));
    Num most = b.wrap(vector::ReductionOp::create(
        b, vector::CombiningKind::MAXSI, bounds[1].value));
    return {least, most - least};
  }

  void pack(Num least) {
    Type word = b.getI64Type();
    forChunks([&](Num, Num begin, Num end) {
      forVectors(begin, end, lanes, [&](Num at, int64_t some) {
        Num key = (keys.load(at, some) - least).zeroExtend(word) << kWordBits;
        items.store(at,
                    key | (numberLanes(b, word, some) + at.zeroExtend(word)));
      });
    });
  }

  void packHighBits(Span sorted, Num least) {
    constexpr int64_t kLowBits = (int64_t(1) << kWordBits) - 1;
    forChunks([&](Num, Num begin, Num end) {
      b.loop(begin, end, 1, [&](Num at) {
        Num position = sorted.load(at) & kLowBits;
        Num key = keys.load(position.toIndex()) - least;
        sorted.store(at, (key & ~kLowBits) | position);
      });
    });
  }

  /// Sorts by `bits` of the items' keys. Returns how many passes there have
  /// been, with the `earlier` ones.
  Num sortWords(Num earlier, Num bits) {
    Num passes = ceilDiv(bits, digitBits), width = ceilDiv(bits, passes);
    b.loop(passes, [&](Num pass) {
      sortDigits(getHalf(earlier + pass), getHalf(earlier + pass + 1),
                 kWordBits + pass * width, 1 << width);
    });
    return earlier + passes;
  }

  void sortDigits(Span from, Span to, Num shift, Num digits) {
    Num mask = digits - 1;
    auto getDigit = [&](Num item) { return item.toIndex() >> shift & mask; };
    forChunks([&](Num chunk, Num begin, Num end) {
      Span own = counts + chunk * digits;
      b.loop(digits, [&](Num digit) { own.store(digit, 0); });
      b.loop(begin, end, 1, [&](Num at) {
        Num digit = getDigit(from.load(at));
        own.store(digit, own.load(digit) + 1);
      });
    });
    // Each count becomes the place of the first such item.
    b.fold(0, digits, 1, b.constant(b.getI32Type(), 0),
           [&](Num digit, Num sum) {
             return b.fold(0, chunks, 1, sum, [&](Num chunk, Num place) {
               Num at = chunk * digits + digit, size = counts.load(at);
               counts.store(at, place);
               return place + size;
             });
           });
    forChunks([&](Num chunk, Num begin, Num end) {
      Span places = counts + chunk * digits;
      b.loop(begin, end, 1, [&](Num at) {
        Num item = from.load(at), digit = getDigit(item);
        Num place = places.load(digit);
        places.store(digit, place + 1);
        to.store(place.toIndex(), item);
      });
    });
  }

  Emitter &b;
  Span keys;
  Num count;
  int64_t lanes;
  bool hasThreads;
  Num chunks, digitBits;
  Scratch items, counts;
};
} // namespace

void emit::radixSort(Span keys, Num count, Span order, const Cpu &cpu,
                     bool hasThreads) {
  RadixSorter(keys, count, cpu, hasThreads).sort(order);
}
