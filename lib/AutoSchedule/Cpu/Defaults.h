//===- Defaults.h - The numbers that the rules start from -------*- C++ -*-===//

#ifndef TIR_LIB_AUTOSCHEDULE_CPU_DEFAULTS_H
#define TIR_LIB_AUTOSCHEDULE_CPU_DEFAULTS_H

#include "tir/Target/Cpu.h"

namespace mlir::tir {

/// Each follows from the description of the target.
struct Defaults {
  explicit Defaults(const Cpu &cpu)
      : vectorBytes(cpu.vectorBits / 8), registers(cpu.vectorRegisters),
        cores(cpu.cores), packedBytes(cpu.l2Bytes * 3 / 8),
        widePackedBytes(cpu.l2Bytes * 4), streamedBytes(cpu.l1Bytes / 8),
        directBytes(cpu.l1Bytes / 2), nearBytes(cpu.l1Bytes * 9 / 16),
        waitingBytes(cpu.l2Bytes / 2) {}

  int64_t vectorBytes, registers, cores;
  /// Of a packed block, which stays in the L2 cache while rows stream by.
  int64_t packedBytes;
  /// The same where that would be too narrow. It streams from the next cache.
  int64_t widePackedBytes;
  /// Of a stretch of accumulators, which stays in the L1 cache.
  int64_t streamedBytes;
  /// Of an operand that is too small to be worth packing.
  int64_t directBytes;
  /// Of a panel that stays in the L1 cache while windows slide by.
  int64_t nearBytes;
  /// Of the sums that then wait for the next block of K.
  int64_t waitingBytes;

  /// Independent vectors that keep the arithmetic units busy.
  int64_t accumulators = 8;
  /// Rows of a register tile. Each takes an address register and a cache way.
  int64_t tileRows = 8;
  /// Vectors in one step along a row.
  int64_t rowVectors = 4;
  /// Rows of a matrix that share each load of a vector.
  int64_t sharedRows = 4;
  /// Rows that go through a kernel with contractions together.
  int64_t bandRows = 64;
  /// Panels that share each fetch of a row, at least.
  int64_t sharedPanels = 3;
  /// Columns of a panel, and panels in a block, if the columns are dynamic.
  int64_t dynamicWidth = 32, dynamicPanels = 8;
  /// Rows that are few enough to stay in a cache between blocks of K.
  int64_t fewRows = 256;
  /// The K that hides the loading and storing of a register tile.
  int64_t minBlockK = 160;
  /// Elements of a window that is summed in registers.
  int64_t maxWindowK = 64;
  /// Elements that a thread takes at a time from one long row.
  int64_t chunk = 16384;
  /// Columns of a scatter that a thread takes from each row.
  int64_t scatterBand = 256;
  /// Vector instructions below which threads cost more than they save.
  int64_t threadedWork = 16384;
  /// Stands for a size that is not known, in estimates.
  int64_t typicalSize = 960;
};

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_CPU_DEFAULTS_H
