//===- FullTiles.h - Kernels for tiles that may be cut short ----*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_FUSION_FULLTILES_H
#define TIR_LIB_SCHEDULE_FUSION_FULLTILES_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

// A tile size is a value such as `min(n - i, 32)`, as tiling leaves it. A full
// tile has the constant. `operands` are those of a kernel's call.

/// Tells the kernel with these `arguments` the bound of each tile size.
void assumeTileSizes(ImplicitLocOpBuilder &b, ValueRange operands,
                     ValueRange arguments);

/// The bound that a kernel has been told of `extent`.
std::optional<int64_t> getAssumedBound(const IndexExpr &extent);

/// What holds where each tile size among `operands` is the full one.
SmallVector<Condition> getFullTileConditions(ValueRange operands);

/// A copy of `kernel` for such `operands`. It has constants for the tile sizes,
/// in its types too, and no arguments for them.
OwningOpRef<func::FuncOp> specializeForFullTiles(func::FuncOp kernel,
                                                 ValueRange operands);

/// Calls that copy, with what it still takes of `operands`.
void callForFullTiles(OpBuilder &builder, Location loc, func::FuncOp kernel,
                      ValueRange operands);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_FUSION_FULLTILES_H
