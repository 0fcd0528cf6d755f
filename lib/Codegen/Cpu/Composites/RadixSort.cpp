//===- RadixSort.cpp - Sorting many keys by their digits ------------------===//
//
// An *item* has 32 bits of a key above its position, so a pass moves one word
// for each element. The least key is first taken off all, and only the bits
// that are then left count.
//
// The leading bits tell most keys apart. So only they get passes, and an
// insertion sort does the rest. If that has much to do it gives up, and all the
// bits get passes.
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
  RadixSorter(FlatView keys, Num count, const Cpu &cpu, bool hasThreads)
      : b(*count.emitter), keys(keys), count(count),
        lanes(countLanes(keys.getElementType(), cpu)), hasThreads(hasThreads),
        chunks(hasThreads ? max(min(count / kChunkKeys, cpu.cores), 1)
                          : b.index(1)),
        digitBits(min(max(countBits(count - 1), kShortDigit), kLongDigit)),
        items(b, b.getI64Type(), count * 2),
        counts(b, b.getI32Type(), chunks << digitBits) {}

  void sort(FlatView order) {
    Num range;
    std::tie(least, range) = findRange();
    Num bits = countBits(range | 1), held = min(bits, kWordBits);
    Num wanted = countBits(count - 1) + kSpareBits;
    Num leading = min(roundUp(wanted, digitBits), held);
    pack(bits - held);
    Num first = sortBits(b.index(0), held - leading, leading);
    Num isDone = b.choose(
        leading < bits, [&] { return insertEach(getHalf(first)); },
        b.constant(b.getI1Type(), 1));
    Num passes = b.choose(
        !isDone,
        [&] {
          return b.fold(0, bits, kWordBits, first, [&](Num low, Num earlier) {
            repack(getHalf(earlier), low);
            return sortBits(earlier, 0, min(bits - low, kWordBits));
          });
        },
        first);
    FlatView sorted = getHalf(passes);
    forChunks([&](Num, Num begin, Num end) {
      forVectors(begin, end, lanes, [&](Num at, int64_t some) {
        order.store(at, sorted.load(at, some).zeroExtend(b.getI32Type()));
      });
    });
  }

private:
  static constexpr int64_t kWordBits = 32, kChunkKeys = 32768;
  static constexpr int64_t kLowBits = (int64_t(1) << kWordBits) - 1;
  /// A longer digit saves a pass, and costs more counters.
  static constexpr int64_t kShortDigit = 9, kLongDigit = 11;
  /// Beyond those that number the keys. A float's exponent wastes most of them.
  static constexpr int64_t kSpareBits = 9;

  FlatView getHalf(Num pass) const { return items + (pass & 1) * count; }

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

  /// The bits of some keys from `low` on, where an item has them.
  Num toItems(Num some, Num low) const {
    Num bits = (some - least) >> low.zeroExtend(keys.getElementType());
    return bits.zeroExtend(b.getI64Type()) << kWordBits;
  }

  void pack(Num low) {
    Type word = b.getI64Type();
    forChunks([&](Num, Num begin, Num end) {
      forVectors(begin, end, lanes, [&](Num at, int64_t some) {
        Num positions = numberLanes(b, word, some) + at.zeroExtend(word);
        items.store(at, toItems(keys.load(at, some), low) | positions);
      });
    });
  }

  Num getKey(Num item) const { return keys.load((item & kLowBits).toIndex()); }

  /// Gives each item other bits of its key.
  void repack(FlatView sorted, Num low) {
    b.loop(count, [&](Num at) {
      Num item = sorted.load(at);
      sorted.store(at, toItems(getKey(item), low) | (item & kLowBits));
    });
  }

  Num isGreater(Num item, Num other) const {
    Num bits = item >> kWordBits, others = other >> kWordBits;
    if (keys.getElementType().isInteger(kWordBits))
      return bits > others;
    return b.choose(
        bits == others,
        [&] {
          Num key = getKey(item);
          return key > getKey(other);
        },
        bits > others);
  }

  /// Moves the item at `from` down to its place, and returns that.
  Num insert(FlatView sorted, Num from) {
    Num item = sorted.load(from);
    Num place = b.repeat(
        {from},
        [&](const Nums &at) {
          return b.choose(
              at[0] > 0,
              [&] { return isGreater(sorted.load(at[0] - 1), item); },
              b.constant(b.getI1Type(), 0));
        },
        [&](const Nums &at) {
          sorted.store(at[0], sorted.load(at[0] - 1));
          return Nums{at[0] - 1};
        })[0];
    sorted.store(place, item);
    return place;
  }

  /// Returns whether it has got to the end, with about one move for each item.
  Num insertEach(FlatView sorted) {
    Nums last = b.repeat(
        {b.index(1), count},
        [&](const Nums &now) { return (now[0] < count) & (now[1] > 0); },
        [&](const Nums &now) {
          Num at = now[0], before = sorted.load(at - 1);
          Num movesLeft = b.choose(
              isGreater(before, sorted.load(at)),
              [&] { return insert(sorted, at) - at + now[1]; }, now[1]);
          return Nums{at + 1, movesLeft};
        });
    return last[0] == count;
  }

  /// Sorts the items by `bits` of their keys, from `low` on. Returns how many
  /// passes there have been, with the `earlier` ones.
  Num sortBits(Num earlier, Num low, Num bits) {
    Num passes = ceilDiv(bits, digitBits), width = ceilDiv(bits, passes);
    b.loop(passes, [&](Num pass) {
      sortDigits(getHalf(earlier + pass), getHalf(earlier + pass + 1),
                 pass * width + low + kWordBits, 1 << width);
    });
    return earlier + passes;
  }

  void sortDigits(FlatView from, FlatView to, Num shift, Num digits) {
    Num mask = digits - 1;
    auto getDigit = [&](Num item) { return item.toIndex() >> shift & mask; };
    forChunks([&](Num chunk, Num begin, Num end) {
      FlatView own = counts + chunk * digits;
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
      FlatView places = counts + chunk * digits;
      b.loop(begin, end, 1, [&](Num at) {
        Num item = from.load(at), digit = getDigit(item);
        Num place = places.load(digit);
        places.store(digit, place + 1);
        to.store(place.toIndex(), item);
      });
    });
  }

  Emitter &b;
  FlatView keys;
  Num count;
  int64_t lanes;
  bool hasThreads;
  Num chunks, digitBits, least;
  Scratch items, counts;
};
} // namespace

void emit::radixSort(FlatView keys, Num count, FlatView order, const Cpu &cpu,
                     bool hasThreads) {
  RadixSorter(keys, count, cpu, hasThreads).sort(order);
}
