//===- Layout.h - Which values are printed where they are used --*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_LAYOUT_H
#define TIR_LIB_EXPORT_TVMSCRIPT_LAYOUT_H

#include "mlir/IR/Operation.h"

namespace mlir::tir::tvmscript {

/// Turns SSA values into trees. A value gets a line of its own if it is used
/// twice, or in another region, or if a store comes between a load and its use.
class Layout {
public:
  /// The ops in `hidden` are not printed, and use nothing.
  Layout(Block &body, const DenseSet<Operation *> &hidden);

  /// Whether `op` is a statement, or a value with a line of its own.
  bool hasLine(Operation *op) const { return lines.contains(op); }

private:
  struct Use {
    /// How often the value appears in the text: 0, 1, or 2 for more.
    unsigned count = 0;
    /// The op on whose line it appears, or the end of an arm of a conditional.
    Operation *line = nullptr;
    unsigned depth = 0;
  };

  void place(Block &block, bool isArm);

  const DenseSet<Operation *> &hidden;
  DenseMap<Value, Use> uses;
  DenseSet<Operation *> lines;
};

/// `a` and `b`, if `op` computes `a - a // b * b`.
std::optional<std::pair<Value, Value>> matchFloorMod(Operation *op);

} // namespace mlir::tir::tvmscript

#endif // TIR_LIB_EXPORT_TVMSCRIPT_LAYOUT_H
