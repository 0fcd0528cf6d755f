//===- Limits.h - The documented limits on input ----------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_IR_LIMITS_H
#define TIR_DIALECT_TIR_IR_LIMITS_H

#include <cstdint>

namespace mlir::tir::limits {

/// Regions around one op.
inline constexpr unsigned kRegionDepth = 128;
/// Variables and operators in one index expression.
inline constexpr unsigned kExprSize = 1024;
/// Iterations of a vectorized loop whose extent is constant.
inline constexpr int64_t kVectorLanes = 256;
/// Ops that one unrolled loop expands to. A vector op counts once for every
/// `kLanesPerUnrolledOp` lanes, and a math function as that many ops.
inline constexpr int64_t kUnrolledOps = 8192;
inline constexpr int64_t kLanesPerUnrolledOp = 16;

} // namespace mlir::tir::limits

#endif // TIR_DIALECT_TIR_IR_LIMITS_H
