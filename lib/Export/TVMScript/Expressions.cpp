//===- Expressions.cpp - Values as Python expressions ---------------------===//
//
// The parser in python/tir_mlir/_front must read each form back as the ops that
// it came from. It keeps integers that are made of loop variables, sizes and
// parameters alone as indices, and computes any other in its own type.
//
//===----------------------------------------------------------------------===//

#include "Expressions.h"

#include "Layout.h"
#include "Spelling.h"

#include "Dialect/Tir/Analysis/Magnitude.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::tvmscript;

using P = Precedence;

/// Of one expression. Shared parts that cannot have a name are printed again
/// and again.
static constexpr size_t kMaxDepth = 180, kMaxWork = 100'000;

static std::string enclose(const Text &text, bool isNeeded) {
  return isNeeded ? "(" + text.code + ")" : text.code;
}

static Text infix(const Text &lhs, StringRef symbol, const Text &rhs, P level) {
  bool chains = level == P::Compare && lhs.precedence == level;
  return {enclose(lhs, lhs.precedence < level || chains) + " " + symbol.str() +
              " " + enclose(rhs, rhs.precedence <= level),
          level, lhs.mayFail || rhs.mayFail};
}

static Text prefix(StringRef symbol, const Text &operand, P level) {
  return {symbol.str() + enclose(operand, operand.precedence <= level), level,
          operand.mayFail};
}

static Text call(const Twine &function, ArrayRef<Text> arguments) {
  Text text = {("T." + function + "(").str()};
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    text.code += (i ? ", " : "") + argument.code;
    text.mayFail |= argument.mayFail;
  }
  text.code += ")";
  return text;
}

static Text number(int64_t value) {
  return {std::to_string(value), value < 0 ? P::Unary : P::Atom};
}

static Text castTo(StringRef dtype, const Text &value) {
  return call("Cast", {{quote(dtype)}, value});
}

static bool isConstant(Value value) {
  return matchPattern(value, m_Constant());
}

static std::pair<Value, unsigned> getKey(const Atom &leaf) {
  return {leaf.getValue(),
          leaf.getKind() == Atom::Kind::Dim ? leaf.getPosition() + 1 : 0};
}

void Expressions::setName(const Atom &leaf, std::string name) {
  names[getKey(leaf)] = std::move(name);
}

Text Expressions::refuse(Operation *op, const Twine &reason) {
  if (!std::exchange(hasFailed, true))
    emitError(op->getLoc()) << "'" << op->getName() << "' " << reason;
  return {};
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

/// Whether the parser would compute the integer `value` as an index, if it
/// stood where one is needed.
bool Expressions::isIndexLike(Value value, unsigned level) {
  Operation *op = value.getDefiningOp();
  if (!op || names.contains({value, 0}))
    return !op;
  if (isa<arith::IndexCastOp>(op))
    return value.getType().isInteger(64);
  constexpr unsigned kMaxLevel = 8;
  return level > kMaxLevel || isConstant(value) ||
         (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::FloorDivSIOp,
              arith::CeilDivSIOp, arith::MinSIOp, arith::MaxSIOp>(op) &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isIndexLike(operand, level + 1);
          }));
}

/// Whether `expr` has only sizes and constants, and subtracts nothing.
static bool isMadeOfSizes(const IndexExpr &expr) {
  return expr.getOffset() >= 0 &&
         llvm::all_of(expr.getTerms(), [](const Term &term) {
           const Atom &atom = term.atom;
           return term.coefficient > 0 &&
                  (atom.isLeaf() ? atom.getKind() == Atom::Kind::Dim
                                 : isMadeOfSizes(atom.getLhs()) &&
                                       isMadeOfSizes(atom.getRhs()));
         });
}

/// `isWhole` says that the atom is all of a subscript or an extent.
Text Expressions::printAtom(const Atom &atom, bool isWhole) {
  if (!atom.isLeaf()) {
    Text lhs = printSum(atom.getLhs()), rhs = printSum(atom.getRhs());
    if (atom.isDivision()) {
      rhs.mayFail |= !atom.getRhs().asConstant();
      bool isMod = atom.getKind() == Atom::Kind::Mod;
      // Python's operators would differ from tir's for a negative divisor.
      if (!isMadeOfSizes(atom.getRhs()))
        return call(isMod ? "indexmod" : "indexdiv", {lhs, rhs});
      return infix(lhs, isMod ? "%" : "//", rhs, P::Product);
    }
    if (isCanonical && rhs.code < lhs.code)
      std::swap(lhs, rhs);
    return infix(lhs, "*", rhs, P::Product);
  }

  Value value = atom.getValue();
  if (atom.getKind() == Atom::Kind::Variable && getParameter(value)) {
    Text name = {names.lookup({getParameter(value), 0})};
    return widensParameters ? castTo("index", name) : name;
  }
  Operation *op = value.getDefiningOp();
  auto known = names.find(getKey(atom));
  if (known != names.end() && !op)
    return {known->second};
  if (atom.getKind() == Atom::Kind::Dim)
    return refuse(op ? op : value.getParentBlock()->getParentOp());
  // The rest are computed in a type of their own.
  bool isCast = isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
                !op->getOperand(0).getType().isInteger(1);
  Text text = known != names.end() ? Text{known->second}
              : isCast ? print(op->getOperand(0), getOperandSign(op))
                       : printDefinition(op, Sign::Any);
  if (!isCast && known == names.end() && !getBufferOperand(op))
    return text;
  return isWhole && !(isCast && isIndexLike(op->getOperand(0)))
             ? text
             : castTo("index", text);
}

Text Expressions::printSum(const IndexExpr &expr, bool isWhole) {
  if (const Atom *atom = expr.asAtom())
    return printAtom(*atom, isWhole);
  SmallVector<std::pair<Text, bool>> terms;
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    Text text = printAtom(atom, /*isWhole=*/false);
    if (std::abs(coefficient) != 1)
      text = infix(text, "*", number(std::abs(coefficient)), P::Product);
    terms.emplace_back(text, coefficient < 0);
  }
  if (isCanonical)
    llvm::sort(terms, [](const auto &lhs, const auto &rhs) {
      return lhs.first.code < rhs.first.code;
    });
  // Start with something that is added, so that no minus sign leads.
  int64_t offset = expr.getOffset();
  auto *first = llvm::find_if(terms, [](auto &term) { return !term.second; });
  Text sum =
      first == terms.end() ? number(std::exchange(offset, 0)) : first->first;
  for (auto &term : terms)
    if (&term != first)
      sum = infix(sum, term.second ? "-" : "+", term.first, P::Sum);
  if (offset == 0)
    return sum;
  bool subtracts = offset < 0 && offset != std::numeric_limits<int64_t>::min();
  return infix(sum, subtracts ? "-" : "+", number(subtracts ? -offset : offset),
               P::Sum);
}

/// `expr` where it is no subscript or extent. The parser would compute it in
/// the type of its parameters, if it has nothing else.
Text Expressions::printComputed(const IndexExpr &expr) {
  bool isName = expr.asAtom() && expr.asAtom()->isLeaf();
  llvm::SaveAndRestore widens(
      widensParameters, !isName && !expr.anyAtom([](const Atom &atom) {
        return atom.isLeaf() && (atom.getKind() == Atom::Kind::Dim ||
                                 !getParameter(atom.getValue()));
      }));
  return printSum(expr);
}

Text Expressions::print(const IndexExpr &expr) {
  IndexExpr normal = signature.normalize(expr);
  return printSum(normal.isValid() ? normal : expr, /*isWhole=*/true);
}

Text Expressions::print(const Condition &condition, StringRef equality) {
  IndexExpr expr = signature.normalize(condition.expr);
  if (!expr.isValid())
    expr = condition.expr;
  if (std::optional<int64_t> constant = expr.asConstant()) {
    bool holds = condition.isEquality ? (*constant == 0) == (equality == "==")
                                      : *constant >= 0;
    return call("bool", {{holds ? "True" : "False"}});
  }
  // The parser puts any other condition into a predicate as `flag == 1`.
  if (Value flag = (1 - expr).asVariable(); flag && condition.isEquality)
    if (auto cast = flag.getDefiningOp<arith::IndexCastUIOp>();
        cast && cast.getIn().getType().isInteger(1) && equality == "==")
      return print(cast.getIn());

  auto getSides = [](const IndexExpr &difference) {
    IndexExpr left = -difference.selectTerms(
        [](const Term &term) { return term.coefficient < 0; });
    return std::pair(left, difference + left);
  };
  auto [left, right] = getSides(expr);
  // The parser lets each side wrap, so nothing is added to what may be huge.
  IndexExpr huge = expr.selectTerms([](const Term &term) {
    return getMagnitude(term.atom, Scale::unit()) >= kOverflow;
  });
  if (huge.asVariable() || (-huge).asVariable()) {
    bool isAbove = huge.asVariable() != nullptr;
    IndexExpr other = isAbove ? huge - expr : expr - huge;
    bool isStrict = !condition.isEquality &&
                    (isAbove ? other.getOffset() > 0 : other.getOffset() < 0);
    Text near = printComputed(other + (isAbove ? -isStrict : isStrict));
    // Against a constant, the parser would compare in the parameter's type.
    llvm::SaveAndRestore widens(widensParameters,
                                other.asConstant().has_value());
    Text far = printSum(isAbove ? huge : -huge);
    if (condition.isEquality)
      return infix(near, equality, far, P::Compare);
    return infix(isAbove ? near : far,
                 isStrict ? "<" : "<=", isAbove ? far : near, P::Compare);
  }
  if (condition.isEquality) {
    auto [otherLeft, otherRight] = getSides(-expr);
    if (left.asConstant() || (isCanonical && !otherLeft.asConstant() &&
                              printSum(otherLeft).code < printSum(left).code))
      std::tie(left, right) = std::pair(otherLeft, otherRight);
    return infix(printComputed(left), equality, printComputed(right),
                 P::Compare);
  }
  if (left.asConstant())
    return infix(printSum(-IndexExpr(expr.getOffset())),
                 "<=", printComputed(right - expr.getOffset()), P::Compare);
  bool isStrict = (right + 1).isValid() &&
                  (expr.getOffset() != 0 || right.asConstant().has_value());
  return infix(printComputed(left),
               isStrict ? "<" : "<=", printComputed(right + isStrict),
               P::Compare);
}

Text Expressions::print(ArrayRef<Condition> conditions) {
  if (conditions.empty())
    return print(Condition{0});
  Text all = print(conditions.front());
  for (const Condition &condition : conditions.drop_front())
    all = infix(all, "and", print(condition), P::And);
  return all;
}

Text Expressions::printElement(Operation *op) {
  auto known = names.find({getBufferOperand(op)->get(), 0});
  if (known == names.end())
    return refuse(op, "uses a buffer that is no parameter or tir.alloc_buffer");
  std::string name = known->second;
  SmallVector<std::string> indices;
  for (const IndexExpr &index : getSubscripts(op))
    indices.push_back(print(index).code);
  return {name + "[" + (indices.empty() ? "()" : llvm::join(indices, ", ")) +
              "]",
          P::Atom, /*mayFail=*/true};
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Text Expressions::printConstant(Operation *op, bool isBare, Sign sign) {
  Attribute value;
  matchPattern(op, m_Constant(&value));
  Type type = op->getResultTypes()[0];
  if (auto real = dyn_cast<FloatAttr>(value))
    return call(getDtypeName(type, sign), {{spellFloat(real)}});
  auto integer = dyn_cast<IntegerAttr>(value);
  if (!integer)
    return refuse(op);
  if (type.isInteger(1))
    return call("bool", {{integer.getValue().isZero() ? "False" : "True"}});
  Text text = sign == Sign::Unsigned && !type.isIndex()
                  ? Text{std::to_string(integer.getValue().getZExtValue())}
                  : number(integer.getValue().getSExtValue());
  return isBare && (type.isInteger(32) || type.isIndex())
             ? text
             : call(getDtypeName(type, sign), {text});
}

/// A plain number takes its type from `other`, unless that is a constant too.
Text Expressions::printOperand(Value value, Value other, Sign sign) {
  if (isConstant(value))
    return printConstant(value.getDefiningOp(), !isConstant(other), sign);
  return print(value, sign);
}

Text Expressions::printStored(Value value, Value buffer) {
  Sign sign = getDeclaredSign(buffer);
  if (isConstant(value))
    return printConstant(value.getDefiningOp(), /*isBare=*/true, sign);
  auto cast = value.getDefiningOp<arith::IndexCastOp>();
  if (cast && !names.contains({value, 0}) && cast.getType().isInteger(32) &&
      !isConstant(cast.getIn()))
    return print(cast.getIn());
  return print(value, sign);
}

Text Expressions::print(Value value, Sign wanted) {
  if (value.getType().isIndex())
    return printComputed(signature.normalize(IndexExpr(value)));
  Sign own = signs.get(value);
  Operation *op = value.getDefiningOp();
  auto known = names.find({value, 0});
  Text text = known != names.end() ? Text{known->second}
              : op ? printDefinition(op, own == Sign::Any ? wanted : own)
                   : refuse(value.getParentBlock()->getParentOp());
  if (own == Sign::Any || wanted == Sign::Any || own == wanted || hasFailed)
    return text;
  return castTo(getDtypeName(value.getType(), wanted), text);
}

Text Expressions::printCast(Operation *op, Sign sign) {
  Value in = op->getOperand(0);
  Type to = op->getResultTypes()[0];
  Sign inner = getOperandSign(op);
  if ((in.getType().isInteger(1) && inner != Sign::Unsigned) || to.isInteger(1))
    return refuse(op);
  // An index becomes a float by way of an int64.
  if (auto cast = in.getDefiningOp<arith::IndexCastOp>();
      cast && isa<arith::SIToFPOp>(op) && in.getType().isInteger(64) &&
      !names.contains({in, 0}))
    in = cast.getIn();
  Text text = print(in, inner);
  if (in.getType().isIndex() && signature.normalize(IndexExpr(in)).asConstant())
    text = castTo("index", text);
  return castTo(to.isIndex() ? "index" : getDtypeName(to, sign), text);
}

Text Expressions::printComparison(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  auto integers = dyn_cast<arith::CmpIOp>(op);
  StringRef predicate =
      integers ? stringifyEnum(integers.getPredicate())
               : stringifyEnum(cast<arith::CmpFOp>(op).getPredicate());
  if (predicate == "uno" && lhs == rhs)
    return call("isnan", {print(lhs)});
  Sign sign = getOperandSign(op);
  bool isUnsigned = sign == Sign::Unsigned && !lhs.getType().isIndex();
  StringRef symbol = llvm::StringSwitch<StringRef>(
                         isUnsigned ? predicate.drop_front() : predicate)
                         .Cases({"eq", "oeq"}, "==")
                         .Cases({"ne", "une"}, "!=")
                         .Cases({"lt", "slt", "olt"}, "<")
                         .Cases({"le", "sle", "ole"}, "<=")
                         .Cases({"gt", "sgt", "ogt"}, ">")
                         .Cases({"ge", "sge", "oge"}, ">=")
                         .Default("");
  bool isOrder = !symbol.contains('=') || symbol == "<=" || symbol == ">=";
  if (symbol.empty() || (isOrder && lhs.getType().isInteger(1)))
    return refuse(op, "has no TVMScript form with the predicate " + predicate);
  if (sign == Sign::Any)
    sign = signs.get(op->getOperands());
  if (!lhs.getType().isIndex())
    return infix(printOperand(lhs, rhs, sign), symbol,
                 printOperand(rhs, lhs, sign), P::Compare);
  IndexExpr low(lhs), high(rhs);
  if (symbol.starts_with(">"))
    std::swap(low, high);
  if (!isOrder)
    return print(Condition::equal(low, high), symbol);
  return print(symbol.ends_with("=") ? Condition::lessEqual(low, high)
                                     : Condition::less(low, high));
}

Text Expressions::printLogic(Operation *op, Sign sign) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  bool isFlag = lhs.getType().isInteger(1);
  if (isFlag && isa<arith::XOrIOp>(op) && matchPattern(rhs, m_One()))
    return prefix("not ", print(lhs), P::Not);
  Text left = printOperand(lhs, rhs, sign);
  Text right = printOperand(rhs, lhs, sign);
  if (isa<arith::XOrIOp>(op))
    return infix(left, "^", right, P::BitXor);
  bool isAnd = isa<arith::AndIOp>(op);
  if (isFlag && !right.mayFail)
    return infix(left, isAnd ? "and" : "or", right, isAnd ? P::And : P::Or);
  return infix(left, isAnd ? "&" : "|", right, isAnd ? P::BitAnd : P::BitOr);
}

Text Expressions::printConditional(Operation *op, Sign sign) {
  auto branch = cast<scf::IfOp>(op);
  bool hasEffects = op->walk([](Operation *inner) {
                        return isa<scf::IfOp>(inner) ||
                                       isMemoryEffectFree(inner) ||
                                       (getBufferOperand(inner) &&
                                        inner->getNumResults() == 1)
                                   ? WalkResult::advance()
                                   : WalkResult::interrupt();
                      }).wasInterrupted();
  if (hasEffects)
    return refuse(op, "has no TVMScript form with both a result and effects");
  Value first = branch.thenYield().getOperand(0);
  Value second = branch.elseYield().getOperand(0);
  Text condition = print(branch.getCondition());
  Text ifTrue = printOperand(first, second, sign);
  Text ifFalse = printOperand(second, first, sign);
  if (first.getType().isInteger(1)) {
    if (ifTrue.mayFail && matchPattern(second, m_Zero()))
      return infix(condition, "and", ifTrue, P::And);
    if (ifFalse.mayFail && matchPattern(first, m_One()))
      return infix(condition, "or", ifFalse, P::Or);
  }
  return call("if_then_else", {condition, ifTrue, ifFalse});
}

/// The operator of Python that `name` is.
static std::optional<std::pair<StringRef, P>> getOperator(StringRef name) {
  using Result = std::optional<std::pair<StringRef, P>>;
  return llvm::StringSwitch<Result>(name)
      .Cases({"arith.addi", "arith.addf"}, {{"+", P::Sum}})
      .Cases({"arith.subi", "arith.subf"}, {{"-", P::Sum}})
      .Cases({"arith.muli", "arith.mulf"}, {{"*", P::Product}})
      .Case("arith.divf", {{"/", P::Product}})
      .Cases({"arith.floordivsi", "arith.divui"}, {{"//", P::Product}})
      .Case("arith.remui", {{"%", P::Product}})
      .Case("arith.shli", {{"<<", P::Shift}})
      .Cases({"arith.shrsi", "arith.shrui"}, {{">>", P::Shift}})
      .Default(std::nullopt);
}

/// The function of `T` that `name` is, or nothing.
static StringRef getFunction(StringRef name) {
  static constexpr StringLiteral kSameName =
      " acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf exp "
      "exp2 expm1 floor fma log log10 log1p log2 rsqrt sin sinh sqrt tan "
      "tanh trunc ";
  if (StringRef function = name;
      function.consume_front("math.") &&
      kSameName.contains((" " + function + " ").str()))
    return function;
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"arith.maxsi", "arith.maxui", "arith.maximumf"}, "max")
      .Cases({"arith.minsi", "arith.minui", "arith.minimumf"}, "min")
      .Case("arith.maxnumf", "fmax")
      .Case("arith.minnumf", "fmin")
      .Case("arith.divsi", "truncdiv")
      .Case("arith.remsi", "truncmod")
      .Cases({"arith.ceildivsi", "arith.ceildivui"}, "ceildiv")
      .Case("arith.remf", "fmod")
      .Cases({"math.absf", "math.absi"}, "abs")
      .Case("math.powf", "pow")
      .Case("math.roundeven", "round")
      .Case("math.round", "round_away")
      .Case("math.ctpop", "popcount")
      .Case("math.ctlz", "clz")
      .Default("");
}

Text Expressions::printDefinition(Operation *op, Sign sign) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  work = depth == 1 ? 0 : work + 1;
  if (depth > kMaxDepth || work > kMaxWork)
    return refuse(op, "is part of an expression that is too large to print");
  if (hasFailed || op->getNumResults() != 1 ||
      !isElementType(op->getResultTypes()[0]) ||
      isa<ComplexType>(op->getResultTypes()[0]))
    return refuse(op);
  if (op->hasTrait<OpTrait::ConstantLike>())
    return printConstant(op, /*isBare=*/false, sign);
  if (getBufferOperand(op))
    return printElement(op);
  if (isa<scf::IfOp>(op))
    return printConditional(op, sign);
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    return printComparison(op);
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return printLogic(op, sign);
  if (isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::ExtUIOp,
          arith::TruncIOp, arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp,
          arith::FPToUIOp, arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return printCast(op, sign);
  if (isa<arith::BitcastOp>(op))
    return call("reinterpret",
                {{quote(getDtypeName(op->getResultTypes()[0], sign))},
                 print(op->getOperand(0))});
  if (isa<arith::NegFOp>(op))
    return prefix("-", print(op->getOperand(0)), P::Unary);
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return call(
        "Select",
        {print(select.getCondition()),
         printOperand(select.getTrueValue(), select.getFalseValue(), sign),
         printOperand(select.getFalseValue(), select.getTrueValue(), sign)});
  if (auto index = dyn_cast<IndexOp>(op)) {
    IndexExpr normal = signature.normalize(index.getExpr());
    return printComputed(normal.isValid() ? normal : index.getExpr());
  }
  return printArithmetic(op, sign);
}

Text Expressions::printArithmetic(Operation *op, Sign sign) {
  StringRef name = op->getName().getStringRef(), function = getFunction(name);
  std::optional<std::pair<StringRef, P>> symbol = getOperator(name);
  Type type = op->getResultTypes()[0];
  if ((function.empty() && !symbol) || type.isInteger(1) ||
      (type.isIndex() && getOperandSign(op) == Sign::Unsigned))
    return refuse(op);
  SmallVector<Value> operands(op->getOperands());
  if (auto mod = matchFloorMod(op)) {
    operands = {mod->first, mod->second};
    symbol = {"%", P::Product};
  }
  SmallVector<Text> texts;
  for (auto [i, operand] : llvm::enumerate(operands))
    texts.push_back(
        printOperand(operand, operands[(i + 1) % operands.size()], sign));
  bool divides =
      isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp, arith::DivUIOp, arith::CeilDivUIOp>(op) ||
      (symbol && symbol->first == "%");
  texts.back().mayFail |= divides && !isConstant(operands.back());
  // Arithmetic that is left on indices may wrap, so it must be done as int64.
  if (type.isIndex() && isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
      !divides)
    return castTo("index", infix(castTo("int64", texts[0]), symbol->first,
                                 castTo("int64", texts[1]), symbol->second));
  return symbol ? infix(texts[0], symbol->first, texts[1], symbol->second)
                : call(function, texts);
}
