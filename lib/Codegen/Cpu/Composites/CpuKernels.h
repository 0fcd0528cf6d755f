//===- CpuKernels.h - Scans and sorts on a CPU ------------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_CPU_COMPOSITES_CPUKERNELS_H
#define TIR_LIB_CODEGEN_CPU_COMPOSITES_CPUKERNELS_H

#include "Codegen/Common/Composites/Problems.h"
#include "tir/Target/Cpu.h"

namespace mlir::tir::emit {

// Each of these takes a problem that is not empty. It returns the name of its
// method, for a remark.

/// The plain loops that define the ops.
StringRef emitPlainLoops(const ScanProblem &scan);
StringRef emitPlainLoops(const SortProblem &sort);

StringRef emitKernel(const ScanProblem &scan, const Cpu &cpu);
StringRef emitKernel(const SortProblem &sort, const Cpu &cpu);

/// Elements that are worth a task of their own.
inline constexpr int64_t kTaskElements = 16384;

/// Shares rows among the threads, and has `task` do those from `first` up to
/// `end`. Few long rows are one task, which should have threads of its own.
void shareRows(Num rows, Num length,
               function_ref<void(Num first, Num end, bool hasThreads)> task);

/// How many of `element` fill a vector.
int64_t countLanes(Type element, const Cpu &cpu);

/// Keys in a temporary, and the means to sort them.
class KeySorter {
public:
  /// For up to `capacity` keys.
  KeySorter(Emitter &b, Type key, Num capacity, const Cpu &cpu,
            bool hasThreads);

  /// Writes the positions of the first `count` keys, in their stable order.
  void sort(Num count, FlatView order) const;
  /// The same for at most `kFewKeys`, with less code.
  void sortFew(Num count, FlatView order) const;

  static constexpr int64_t kFewKeys = 256;
  Scratch keys;

private:
  Emitter &b;
  Scratch ranks, taken;
  const Cpu &cpu;
  bool hasThreads;
};

/// `KeySorter::sort` for many keys.
void radixSort(FlatView keys, Num count, FlatView order, const Cpu &cpu,
               bool hasThreads);

/// Writes the first positions of the rows from `first` up to `end`.
void selectFirst(const SortProblem &sort, Num first, Num end, const Cpu &cpu,
                 bool hasThreads);

/// Has `body` take `begin` up to `end`, with `lanes` at a time and then with 1.
void forVectors(Num begin, Num end, int64_t lanes,
                function_ref<void(Num, int64_t)> body);

/// Stores the keys of the row at `start`.
void copyKeys(const SortProblem &sort, Num start, FlatView keys,
              const Cpu &cpu);

/// 0, 1, 2 and so on.
Num numberLanes(Emitter &b, Type element, int64_t lanes);

} // namespace mlir::tir::emit

#endif // TIR_LIB_CODEGEN_CPU_COMPOSITES_CPUKERNELS_H
