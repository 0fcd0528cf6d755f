//===- ExprSyntax.cpp - The syntax of index expressions -------------------===//

#include "ExprSyntax.h"

#include "tir/Dialect/Tir/IR/Limits.h"

using namespace mlir;
using namespace mlir::tir;

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

ParseResult ExprParser::parseFactor(IndexExpr &result) {
  SMLoc loc = parser.getCurrentLocation();
  // Also bounds the recursion. Text spells out coefficients and parentheses.
  if (++factorsParsed > 4 * limits::kExprSize)
    return parser.emitError(loc) << "index expression has more than "
                                 << limits::kExprSize << " parts";

  if (succeeded(parser.parseOptionalMinus())) {
    if (parseFactor(result))
      return failure();
    result = -result;
    return success();
  }
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(result) || parser.parseRParen());

  APInt integer;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(integer);
      parsed.has_value()) {
    if (failed(*parsed))
      return failure();
    if (integer.getActiveBits() > 63)
      return parser.emitError(loc, "integer does not fit in a 64-bit index");
    result = static_cast<int64_t>(integer.getZExtValue());
    return success();
  }

  OpAsmParser::UnresolvedOperand operand;
  OptionalParseResult parsed = parser.parseOptionalOperand(operand);
  if (!parsed.has_value())
    return parser.emitError(
        loc, "expected an integer, a value or '(' in an index expression");
  SmallVector<Value, 1> value;
  if (failed(*parsed) ||
      parser.resolveOperand(operand, parser.getBuilder().getIndexType(), value))
    return failure();
  result = IndexExpr(value.front());
  return success();
}

ParseResult ExprParser::parseProduct(IndexExpr &result) {
  if (parseFactor(result))
    return failure();
  while (true) {
    StringRef division;
    if (failed(parser.parseOptionalKeyword(&division,
                                           {"floordiv", "ceildiv", "mod"})) &&
        failed(parser.parseOptionalStar()))
      return success();
    SMLoc loc = parser.getCurrentLocation();
    IndexExpr rhs;
    if (parseFactor(rhs))
      return failure();
    if (division.empty())
      result = result * rhs;
    else if (rhs.asConstant().value_or(1) < 1)
      return parser.emitError(loc, "a constant divisor must be positive");
    else if (division == "mod")
      result = result.mod(rhs);
    else
      result =
          division == "floordiv" ? result.floorDiv(rhs) : result.ceilDiv(rhs);
  }
}

ParseResult ExprParser::parseSum(IndexExpr &result) {
  if (parseProduct(result))
    return failure();
  while (true) {
    bool isMinus = succeeded(parser.parseOptionalMinus());
    if (!isMinus && failed(parser.parseOptionalPlus()))
      return success();
    IndexExpr rhs;
    if (parseProduct(rhs))
      return failure();
    result = isMinus ? result - rhs : result + rhs;
  }
}

ParseResult ExprParser::parseExpr(SmallVectorImpl<IndexExpr> &exprs) {
  factorsParsed = 0;
  return parseSum(exprs.emplace_back());
}

ParseResult ExprParser::parseConditions(SmallVectorImpl<IndexExpr> &exprs,
                                        SmallVectorImpl<bool> &equalities) {
  auto parseCondition = [&]() -> ParseResult {
    SmallVector<IndexExpr, 2> sides;
    if (parseExpr(sides))
      return failure();
    SMLoc loc = parser.getCurrentLocation();
    bool isLess = succeeded(parser.parseOptionalLess());
    bool isGreater = !isLess && succeeded(parser.parseOptionalGreater());
    bool orEqual = succeeded(parser.parseOptionalEqual());
    bool isEquality = !isLess && !isGreater;
    if (isEquality && (!orEqual || failed(parser.parseOptionalEqual())))
      return parser.emitError(loc, "expected '<', '<=', '==', '>=' or '>'");
    if (parseExpr(sides))
      return failure();
    IndexExpr slack = isGreater ? sides[0] - sides[1] : sides[1] - sides[0];
    exprs.push_back(orEqual ? slack : slack - 1);
    equalities.push_back(isEquality);
    return success();
  };
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                        parseCondition);
}

ParseResult ExprParser::finish(ArrayRef<IndexExpr> exprs, OperationState &state,
                               AffineMapAttr &map) {
  if (!llvm::all_of(exprs, std::mem_fn(&IndexExpr::isValid)))
    return parser.emitError(parser.getNameLoc(),
                            "has an index expression that overflows 64 bits");
  auto [stored, symbols] = toAffineMap(parser.getContext(), exprs);
  map = AffineMapAttr::get(stored);
  state.addOperands(symbols);
  return success();
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

/// Prints one side of `*`, `floordiv` or `mod`.
static void printFactor(OpAsmPrinter &printer, const IndexExpr &expr) {
  bool isPlain = expr.asVariable() || expr.asConstant().value_or(-1) >= 0;
  printer << (isPlain ? "" : "(");
  printExpr(printer, expr);
  printer << (isPlain ? "" : ")");
}

static void printAtom(OpAsmPrinter &printer, const Atom &atom) {
  if (atom.isLeaf()) {
    printer << atom.getValue();
    return;
  }
  printFactor(printer, atom.getLhs());
  if (atom.getKind() == Atom::Kind::Mul)
    printer << " * ";
  else
    printer << (atom.getKind() == Atom::Kind::Mod ? " mod " : " floordiv ");
  printFactor(printer, atom.getRhs());
}

void tir::printExpr(OpAsmPrinter &printer, const IndexExpr &expr) {
  bool isFirst = true;
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    if (isFirst)
      printer << (coefficient < 0 ? "-" : "");
    else
      printer << (coefficient < 0 ? " - " : " + ");
    if (std::abs(coefficient) != 1 || (isFirst && coefficient < 0))
      printFactor(printer, atom);
    else
      printAtom(printer, atom);
    if (std::abs(coefficient) != 1)
      printer << " * " << std::abs(coefficient);
    isFirst = false;
  }
  int64_t offset = expr.getOffset();
  if (isFirst)
    printer << offset;
  else if (offset != 0)
    printer << (offset < 0 ? " - " : " + ") << std::abs(offset);
}

static void printCondition(OpAsmPrinter &printer, const Condition &condition) {
  const IndexExpr &expr = condition.expr;
  IndexExpr left =
      -expr.selectTerms([](const Term &term) { return term.coefficient < 0; });
  IndexExpr right = expr + left;
  StringRef relation = condition.isEquality ? " == " : " <= ";
  if (!condition.isEquality && left.asConstant() && !right.asConstant()) {
    left = right - expr.getOffset();
    right = -expr.getOffset();
    relation = " >= ";
  } else if (!condition.isEquality && (right + 1).isValid()) {
    right = right + 1;
    relation = " < ";
  }
  printExpr(printer, left);
  printer << relation;
  printExpr(printer, right);
}

void tir::printConditions(OpAsmPrinter &printer,
                          ArrayRef<Condition> conditions) {
  printer << '(';
  llvm::interleaveComma(conditions, printer, [&](const Condition &condition) {
    printCondition(printer, condition);
  });
  printer << ')';
}
