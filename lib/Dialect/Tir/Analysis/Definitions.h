//===- Definitions.h - From an index value to its operands ------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_DEFINITIONS_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_DEFINITIONS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Definitions that one query follows. Chains of ops can share operands, so
/// without a bound the work could be exponential.
inline constexpr unsigned kMaxDefinitions = 256;

/// What `value` would be if nothing wrapped: one step of `resolve`.
std::optional<IndexExpr> getDefinition(Value value, Block *within);

/// Whether `value` may be taken for `resolved`, of which it holds the low 64
/// bits. That is so if it cannot wrap; and also for a count, and for what wraps
/// only with sizes that are absurd together, since `boundIndices` has the call
/// fail then.
bool isExact(Value value, const IndexExpr &resolved);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_DEFINITIONS_H
