//===- Signature.h - Shapes of parameters, from their checks ----*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_SIGNATURE_H
#define TIR_LIB_EXPORT_TVMSCRIPT_SIGNATURE_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir::tvmscript {

/// TVMScript says `B: (n, m)` where tir checks that two sizes are equal. This
/// reads such checks back, from the start of a function.
class Signature {
public:
  explicit Signature(func::FuncOp function);

  /// `expr` over iterators, loop variables, opaque values, and the sizes that
  /// no check determines.
  IndexExpr normalize(const IndexExpr &expr) const;

  /// The checks that the shapes express.
  DenseSet<Operation *> absorbed;

private:
  bool absorb(Value condition);

  SmallVector<std::pair<Atom, IndexExpr>, 0> solved;
};

/// The integer parameter of which `value` is the index, or null.
Value getParameter(Value value);

} // namespace mlir::tir::tvmscript

#endif // TIR_LIB_EXPORT_TVMSCRIPT_SIGNATURE_H
