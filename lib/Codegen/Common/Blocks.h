//===- Blocks.h - Lowering blocks and what they hold ------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_BLOCKS_H
#define TIR_LIB_CODEGEN_COMMON_BLOCKS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// What --tir-lower-blocks does. It does nothing the second time, so passes
/// that need its output run it themselves.
void lowerBlocks(Operation *root, bool keepBindings = false);

/// Allows the additions into the accumulators of reductions under `root`, and
/// no others, to fuse with a multiply. The sign of that is
/// `fastmath<contract>`.
void allowFusedSums(Operation *root);

/// The operand of the addition or subtraction `op` that is a product to fuse
/// with, or null.
OpOperand *findFusedProduct(Operation *op);

/// What --tir-lower-intrinsics does.
void lowerIntrinsics(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_BLOCKS_H
