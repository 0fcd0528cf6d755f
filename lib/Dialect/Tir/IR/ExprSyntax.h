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

/// Parses the expressions of one op, and gathers the operands that they share.
class ExprParser {
public:
  explicit ExprParser(OpAsmParser &parser) : parser(parser) {}

  /// Parses an expression and appends it to `exprs`.
  ParseResult parseExpr(SmallVectorImpl<AffineExpr> &exprs);
  /// Parses `(condition, ...)`.
  ParseResult parseConditions(SmallVectorImpl<AffineExpr> &exprs,
                              SmallVectorImpl<bool> &equalities);
  /// Adds the operands to `state`, and makes the map of `exprs` over them.
  ParseResult finish(ArrayRef<AffineExpr> exprs, OperationState &state,
                     AffineMapAttr &map);

private:
  ParseResult parseSum(AffineExpr &result);
  ParseResult parseProduct(AffineExpr &result);
  ParseResult parseFactor(AffineExpr &result);

  OpAsmParser &parser;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  unsigned factorsParsed = 0;
};

void printExpr(OpAsmPrinter &printer, const IndexExpr &expr);
/// Prints `(condition, ...)`.
void printConditions(OpAsmPrinter &printer, ArrayRef<Condition> conditions);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_EXPRSYNTAX_H
