//===- CpuKernels.cpp - Vectors and threads for scans and sorts -----------===//

#include "CpuKernels.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

void emit::shareRows(Num rows, Num length,
                     function_ref<void(Num, Num, bool)> task) {
  // Not by the number of cores, since the rounding of a scan follows from it.
  constexpr int64_t kFewRows = 4, kLongRow = 8 * kTaskElements;
  Emitter &b = *rows.emitter;
  b.when((rows < kFewRows) & (length >= kLongRow),
         [&] { task(b.index(0), rows, /*hasThreads=*/true); },
         [&] {
           Num share = ceilDiv(kTaskElements, length);
           b.share(ceilDiv(rows, share), /*hasThreads=*/true, [&](Num number) {
             Num first = number * share;
             task(first, min(first + share, rows), /*hasThreads=*/false);
           });
         });
}

int64_t emit::countLanes(Type element, const Cpu &cpu) {
  constexpr int64_t kMostLanes = 16;
  return std::clamp<int64_t>(cpu.vectorBits / 8 / *getStorageBytes(element), 2,
                             kMostLanes);
}

void emit::forVectors(Num begin, Num end, int64_t lanes,
                      function_ref<void(Num, int64_t)> body) {
  Emitter &b = *end.emitter;
  Num whole = end - (end - begin) % lanes;
  b.loop(begin, whole, lanes, [&](Num at) { body(at, lanes); });
  if (lanes > 1)
    b.loop(whole, end, 1, [&](Num at) { body(at, 1); });
}

void emit::copyKeys(const SortProblem &sort, Num start, FlatView keys,
                    const Cpu &cpu) {
  forVectors(0, sort.length, countLanes(sort.getKeyType(), cpu),
             [&](Num at, int64_t lanes) {
               keys.store(at, sort.loadKeys(start + at, lanes));
             });
}

Num emit::numberLanes(Emitter &b, Type element, int64_t lanes) {
  if (lanes == 1)
    return b.constant(element, 0);
  SmallVector<Attribute> numbers;
  for (int64_t lane : llvm::seq(lanes))
    numbers.push_back(b.getIntegerAttr(element, lane));
  return b.wrap(arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), numbers)));
}
