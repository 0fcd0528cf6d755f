//===- ExprSyntax.h - The syntax of index expressions -----------*- C++ -*-===//
//
// Upstream's syntax wants `symbol(%n)` and has no comparisons.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_TIR_IR_EXPRSYNTAX_H
#define TIR_LIB_DIALECT_TIR_IR_EXPRSYNTAX_H

#include "tir/Dialect/Tir/IR/IndexExpr.h"

#include "mlir/IR/OpImplementation.h"

namespace mlir::tir {

/// Parses the expressions of one op.
class ExprParser {
public:
  explicit ExprParser(OpAsmParser &parser) : parser(parser) {}

  /// Parses an expression and appends it to `exprs`.
  ParseResult parseExpr(SmallVectorImpl<IndexExpr> &exprs);
  /// Parses `(condition, ...)`.
  ParseResult parseConditions(SmallVectorImpl<IndexExpr> &exprs,
                              SmallVectorImpl<bool> &equalities);
  /// Adds the operands to `state`, and makes the map of `exprs` over them.
  ParseResult finish(ArrayRef<IndexExpr> exprs, OperationState &state,
                     AffineMapAttr &map);

private:
  ParseResult parseSum(IndexExpr &result);
  ParseResult parseProduct(IndexExpr &result);
  ParseResult parseFactor(IndexExpr &result);

  OpAsmParser &parser;
  unsigned factorsParsed = 0;
};

void printExpr(OpAsmPrinter &printer, const IndexExpr &expr);
/// Prints `(condition, ...)`.
void printConditions(OpAsmPrinter &printer, ArrayRef<Condition> conditions);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_EXPRSYNTAX_H
