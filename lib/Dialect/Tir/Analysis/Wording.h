//===- Wording.h - Solutions in the user's terms ----------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_WORDING_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_WORDING_H

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {

using Evaluator = function_ref<int64_t(const IndexExpr &)>;

/// The block that makes `access`, or else its op.
inline std::string describeActor(const Access &access) {
  auto block = access.op->getParentOfType<BlockOp>();
  return describe(block && access.isElement ? block : access.op);
}

/// `B[3, 0]`.
inline std::string describeElement(const Access &access, Evaluator evaluate) {
  SmallVector<std::string> indices;
  for (const IndexExpr &index : access.indices)
    indices.push_back(std::to_string(evaluate(index)));
  return getBufferName(access.buffer) + "[" + llvm::join(indices, ", ") + "]";
}

/// ` at i = 3, j = 0`, for the loops of `domain` inside `scope` (if given).
inline std::string describeIteration(const Domain &domain, Block *scope,
                                     Evaluator evaluate) {
  SmallVector<std::string> parts;
  for (Domain::Loop loop : domain.loops)
    if (!scope || scope->findAncestorOpInBlock(*loop.op))
      parts.push_back(loop.op.getLoopName().str() + " = " +
                      std::to_string(evaluate(IndexExpr(loop.variable))));
  return parts.empty() ? "" : " at " + llvm::join(parts, ", ");
}

/// ` at vi = 3, vj = 0`, for the iterators of `block`.
inline std::string describePoint(BlockOp block, Evaluator evaluate) {
  SmallVector<std::string> parts;
  for (auto [iterator, variable] :
       llvm::zip_equal(block.getIterators(), block.getBody()->getArguments()))
    parts.push_back(iterator.name + " = " +
                    std::to_string(evaluate(IndexExpr(variable))));
  return " at " + llvm::join(parts, ", ");
}

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_WORDING_H
