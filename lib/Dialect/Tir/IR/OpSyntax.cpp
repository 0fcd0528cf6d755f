//===- OpSyntax.cpp - Parsers and printers of the ops ---------------------===//

#include "ExprSyntax.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::tir;

//===----------------------------------------------------------------------===//
// Shared pieces
//===----------------------------------------------------------------------===//

/// Parses `%i` or `%i_0 named "i"`.
static ParseResult parseVariable(OpAsmParser &parser,
                                 OpAsmParser::Argument &variable,
                                 std::string &name) {
  if (parser.parseArgument(variable))
    return failure();
  variable.type = parser.getBuilder().getIndexType();
  if (succeeded(parser.parseOptionalKeyword("named")))
    return parser.parseString(&name);
  name = variable.ssaName.name.drop_front().str();
  return success();
}

/// The printer renames a value whose name is taken or is no identifier.
static void printVariable(OpAsmPrinter &printer, Value variable,
                          StringRef name) {
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  printer.printOperand(variable, stream);
  printer << printed;
  if (StringRef(printed).drop_front() == name)
    return;
  printer << " named ";
  printer.printString(name);
}

static ParseResult parseBody(OpAsmParser &parser, Region &region, Location loc,
                             ArrayRef<OpAsmParser::Argument> arguments = {}) {
  if (parser.parseRegion(region, arguments))
    return failure();
  ForOp::ensureTerminator(region, parser.getBuilder(), loc);
  return success();
}

static void printBody(OpAsmPrinter &printer, Region &region) {
  printer << ' ';
  printer.printRegion(region, /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/false);
}

static void printAttributes(OpAsmPrinter &printer, Operation *op) {
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
}

//===----------------------------------------------------------------------===//
// ForOp
//===----------------------------------------------------------------------===//

ParseResult ForOp::parse(OpAsmParser &parser, OperationState &result) {
  auto &properties = result.getOrAddProperties<Properties>();
  SMLoc loc = parser.getCurrentLocation();
  StringRef keyword = "serial";
  (void)parser.parseOptionalKeyword(&keyword);
  std::optional<LoopKind> kind = symbolizeLoopKind(keyword);
  if (!kind)
    return parser.emitError(loc)
           << "unknown loop kind '" << keyword
           << "'; expected serial, parallel, vectorized, unrolled or bound";
  properties.kind = LoopKindAttr::get(parser.getContext(), *kind);
  if (kind == LoopKind::Bound) {
    std::string thread;
    if (parser.parseString(&thread))
      return failure();
    properties.thread = parser.getBuilder().getStringAttr(thread);
  }

  OpAsmParser::Argument variable;
  std::string name;
  ExprParser exprParser(parser);
  SmallVector<IndexExpr> extent;
  if (parseVariable(parser, variable, name) || parser.parseKeyword("in") ||
      exprParser.parseExpr(extent) ||
      exprParser.finish(extent, result, properties.map) ||
      parseBody(parser, *result.addRegion(), result.location, variable))
    return failure();
  properties.loop_name = parser.getBuilder().getStringAttr(name);
  return parser.parseOptionalAttrDict(result.attributes);
}

void ForOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  if (getKind() != LoopKind::Serial)
    printer << stringifyLoopKind(getKind()) << ' ';
  if (getThread())
    printer << getThreadAttr() << ' ';
  printVariable(printer, getInductionVar(), getLoopName());
  printer << " in ";
  printExpr(printer, getExtent());
  printBody(printer, getRegion());
  printAttributes(printer, *this);
}

void ForOp::getAsmBlockArgumentNames(Region &, OpAsmSetValueNameFn setName) {
  setName(getInductionVar(), getLoopName());
}

//===----------------------------------------------------------------------===//
// BlockOp
//===----------------------------------------------------------------------===//

ParseResult BlockOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();
  ExprParser exprParser(parser);
  SmallVector<OpAsmParser::Argument> variables;
  SmallVector<Attribute> names;
  SmallVector<bool> reduces, equalities;
  SmallVector<IndexExpr> exprs, bindings;
  auto parseIterator = [&]() -> ParseResult {
    StringRef kind;
    if (parser.parseOptionalKeyword(&kind, {"spatial", "reduce"}))
      return parser.emitError(parser.getCurrentLocation(),
                              "expected 'spatial' or 'reduce'");
    std::string name;
    if (parseVariable(parser, variables.emplace_back(), name))
      return failure();
    reduces.push_back(kind == "reduce");
    names.push_back(builder.getStringAttr(name));
    return failure(parser.parseKeyword("in") || exprParser.parseExpr(exprs) ||
                   parser.parseEqual() || exprParser.parseExpr(bindings));
  };

  std::string name;
  if (parser.parseString(&name) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     parseIterator))
    return failure();
  exprs.append(bindings);
  if (succeeded(parser.parseOptionalKeyword("where")) &&
      exprParser.parseConditions(exprs, equalities))
    return failure();

  auto &properties = result.getOrAddProperties<Properties>();
  properties.block_name = builder.getStringAttr(name);
  properties.iterator_names = builder.getArrayAttr(names);
  properties.reduces = builder.getDenseBoolArrayAttr(reduces);
  properties.equalities = builder.getDenseBoolArrayAttr(equalities);
  return failure(
      exprParser.finish(exprs, result, properties.map) ||
      parseBody(parser, *result.addRegion(), result.location, variables) ||
      parser.parseOptionalAttrDict(result.attributes));
}

void BlockOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getBlockNameAttr() << " (";
  for (auto [i, iterator] : llvm::enumerate(getIterators())) {
    printer << (i ? ", " : "") << (iterator.isReduce ? "reduce " : "spatial ");
    printVariable(printer, getBody()->getArgument(i), iterator.name);
    printer << " in ";
    printExpr(printer, iterator.extent);
    printer << " = ";
    printExpr(printer, iterator.binding);
  }
  printer << ')';
  if (!getEqualities().empty()) {
    printer << " where ";
    printConditions(printer, getPredicate());
  }
  printBody(printer, getRegion());
  printAttributes(printer, *this);
}

void BlockOp::getAsmBlockArgumentNames(Region &region,
                                       OpAsmSetValueNameFn setName) {
  for (auto [iterator, name] :
       llvm::zip(region.getArguments(),
                 getIteratorNames().getAsValueRange<StringAttr>()))
    setName(iterator, name);
}

//===----------------------------------------------------------------------===//
// IfOp
//===----------------------------------------------------------------------===//

ParseResult IfOp::parse(OpAsmParser &parser, OperationState &result) {
  auto &properties = result.getOrAddProperties<Properties>();
  ExprParser exprParser(parser);
  SmallVector<IndexExpr> exprs;
  SmallVector<bool> equalities;
  if (exprParser.parseConditions(exprs, equalities) ||
      exprParser.finish(exprs, result, properties.map) ||
      parseBody(parser, *result.addRegion(), result.location))
    return failure();
  properties.equalities = parser.getBuilder().getDenseBoolArrayAttr(equalities);
  Region &elseRegion = *result.addRegion();
  if (succeeded(parser.parseOptionalKeyword("else")) &&
      parseBody(parser, elseRegion, result.location))
    return failure();
  return parser.parseOptionalAttrDict(result.attributes);
}

void IfOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printConditions(printer, getConditions());
  printBody(printer, getThenRegion());
  if (getElseBlock()) {
    printer << " else";
    printBody(printer, getElseRegion());
  }
  printAttributes(printer, *this);
}

//===----------------------------------------------------------------------===//
// Buffers and indices
//===----------------------------------------------------------------------===//

void AllocBufferOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getBuffer(), getBufferName());
}

/// Parses `%buffer[index, ...] : type`. `value`, if given, is the operand that
/// a store writes.
static ParseResult parseAccess(OpAsmParser &parser, OperationState &result,
                               AffineMapAttr &map,
                               const OpAsmParser::UnresolvedOperand *value) {
  OpAsmParser::UnresolvedOperand buffer;
  ExprParser exprParser(parser);
  SmallVector<IndexExpr> indices;
  MemRefType type;
  if (parser.parseOperand(buffer) ||
      parser.parseCommaSeparatedList(
          AsmParser::Delimiter::Square,
          [&] { return exprParser.parseExpr(indices); }) ||
      parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseColonType(type))
    return failure();
  if (!value)
    result.addTypes(type.getElementType());
  else if (parser.resolveOperand(*value, type.getElementType(),
                                 result.operands))
    return failure();
  if (parser.resolveOperand(buffer, type, result.operands))
    return failure();

  // MLIR forgets what arguments were called, but messages should not.
  auto argument = dyn_cast<BlockArgument>(result.operands.back());
  if (argument && !isa<NameLoc>(argument.getLoc()))
    argument.setLoc(NameLoc::get(
        parser.getBuilder().getStringAttr(buffer.name.drop_front()),
        argument.getLoc()));
  return exprParser.finish(indices, result, map);
}

static void printAccess(OpAsmPrinter &printer, IndexedOpInterface op,
                        Value buffer) {
  printer << ' ' << buffer << '[';
  llvm::interleaveComma(op.getExprs(), printer, [&](const IndexExpr &index) {
    printExpr(printer, index);
  });
  printer << ']';
  printAttributes(printer, op);
  printer << " : " << buffer.getType();
}

ParseResult LoadOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseAccess(parser, result,
                     result.getOrAddProperties<Properties>().map, nullptr);
}

void LoadOp::print(OpAsmPrinter &printer) {
  printAccess(printer, *this, getBuffer());
}

ParseResult StoreOp::parse(OpAsmParser &parser, OperationState &result) {
  OpAsmParser::UnresolvedOperand value;
  if (parser.parseOperand(value) || parser.parseComma())
    return failure();
  return parseAccess(parser, result,
                     result.getOrAddProperties<Properties>().map, &value);
}

void StoreOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getValue() << ',';
  printAccess(printer, *this, getBuffer());
}

ParseResult IndexOp::parse(OpAsmParser &parser, OperationState &result) {
  ExprParser exprParser(parser);
  SmallVector<IndexExpr> expr;
  result.addTypes(parser.getBuilder().getIndexType());
  return failure(
      exprParser.parseExpr(expr) ||
      exprParser.finish(expr, result,
                        result.getOrAddProperties<Properties>().map) ||
      parser.parseOptionalAttrDict(result.attributes));
}

void IndexOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printExpr(printer, getExpr());
  printAttributes(printer, *this);
}
