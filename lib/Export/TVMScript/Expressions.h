//===- Expressions.h - Values as Python expressions -------------*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_EXPRESSIONS_H
#define TIR_LIB_EXPORT_TVMSCRIPT_EXPRESSIONS_H

#include "Signature.h"
#include "Signs.h"

namespace mlir::tir::tvmscript {

/// Python's, from the loosest.
enum class Precedence : uint8_t {
  Or,
  And,
  Not,
  Compare,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Unary,
  Atom
};

struct Text {
  std::string code;
  Precedence precedence = Precedence::Atom;
  /// Whether it loads or divides, so that `and` before it would be lazy.
  bool mayFail = false;
};

class Expressions {
public:
  Expressions(const Signature &signature, bool isCanonical)
      : signature(signature), isCanonical(isCanonical) {}

  /// Gives a parameter, a variable, a buffer or a size its name.
  void setName(const Atom &leaf, std::string name);
  void setName(Value value, std::string name) {
    setName(Atom::variable(value), std::move(name));
  }

  /// An integer is printed with the sign `wanted`.
  Text print(Value value, Sign wanted = Sign::Any);
  /// What `op` computes, where its result gets a name.
  Text printNamed(Operation *op) {
    return printDefinition(op, signs.settle(op->getResult(0)));
  }
  /// `value` where it is stored to `buffer`, which casts it.
  Text printStored(Value value, Value buffer);
  Text print(const IndexExpr &expr);
  Text print(ArrayRef<Condition> conditions);
  /// `A[i, j]` for a load or store.
  Text printElement(Operation *op);

  /// Reports, once, that `op` has no form.
  Text refuse(Operation *op, const Twine &reason = "has no TVMScript form");
  bool hasFailed = false;

private:
  /// What `op` computes, even if its result has a name. Here and below, `sign`
  /// is the one that the result must have, and can have with no cast.
  Text printDefinition(Operation *op, Sign sign);
  Text printOperand(Value value, Value other, Sign sign);
  Text printConstant(Operation *op, bool isBare, Sign sign);
  Text printCast(Operation *op, Sign sign);
  Text printComparison(Operation *op);
  Text printLogic(Operation *op, Sign sign);
  Text printConditional(Operation *op, Sign sign);
  Text printArithmetic(Operation *op, Sign sign);
  Text printSum(const IndexExpr &expr, bool isWhole = false);
  Text printComputed(const IndexExpr &expr);
  Text printAtom(const Atom &atom, bool isWhole);
  Text print(const Condition &condition, StringRef equality = "==");
  bool isIndexLike(Value value, unsigned depth = 0);

  const Signature &signature;
  bool isCanonical;
  Signs signs;
  /// A size is at its position plus 1.
  DenseMap<std::pair<Value, unsigned>, std::string> names;
  size_t depth = 0, work = 0;
  bool widensParameters = false;
};

} // namespace mlir::tir::tvmscript

#endif // TIR_LIB_EXPORT_TVMSCRIPT_EXPRESSIONS_H
