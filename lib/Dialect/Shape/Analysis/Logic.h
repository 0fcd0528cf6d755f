//===- Logic.h - Formulas over polynomials ----------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_LOGIC_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_LOGIC_H

#include "Polynomial.h"

#include <deque>
#include <map>
#include <unordered_map>

namespace mlir::tir {

/// The number of a formula in its Logic. Formulas of one form have one number.
// NOLINTNEXTLINE(performance-enum-size): only the first two have names.
enum class Formula : unsigned { True, False };

/// Makes and owns symbols and formulas. Arithmetic is that of the integers.
class Logic {
public:
  enum class Kind : uint8_t { And, Or, Zero, NonZero, NonNegative };

  struct Node {
    Kind kind;
    /// What the kinds other than And and Or speak of.
    Polynomial subject;
    SmallVector<Formula, 2> parts;

    bool operator==(const Node &other) const {
      return std::tie(kind, subject, parts) ==
             std::tie(other.kind, other.subject, other.parts);
    }
  };

  Logic();

  Symbol addSymbol(bool isNonNegative = false);
  /// States what `symbol` stands for. Whatever the older symbols are, some
  /// value of it must make `definition` true.
  void define(Symbol symbol, Formula definition) {
    symbols[symbol].definition = definition;
  }
  Formula getDefinition(Symbol symbol) const {
    return symbols[symbol].definition;
  }
  bool isNonNegative(const Monomial &monomial) const;
  /// Whether the signs of its parts show that `polynomial` is not negative.
  bool isNonNegative(const Polynomial &polynomial) const;

  /// A new formula of which nothing is known.
  Formula addUnknown();
  Formula isZero(const Polynomial &subject);
  Formula equal(const Polynomial &lhs, const Polynomial &rhs) {
    return isZero(lhs - rhs);
  }
  Formula lessEqual(const Polynomial &lhs, const Polynomial &rhs);
  Formula less(const Polynomial &lhs, const Polynomial &rhs) {
    return lessEqual(lhs + 1, rhs);
  }
  Formula allOf(ArrayRef<Formula> parts) { return join(Kind::And, parts); }
  Formula anyOf(ArrayRef<Formula> parts) { return join(Kind::Or, parts); }
  Formula negate(Formula formula);
  Formula choose(Formula condition, Formula ifTrue, Formula ifFalse);

  const Node &get(Formula formula) const { return *getEntry(formula).node; }
  /// The formulas whose conjunction is `formula`.
  SmallVector<Formula> getConjuncts(Formula formula) const;
  /// The symbols in `formula`, each once.
  SmallVector<Symbol> getSymbols(Formula formula) const;
  /// `formula` with each symbol replaced by something that equals it.
  Formula substitute(Formula formula, function_ref<Polynomial(Symbol)> replace);

private:
  struct Entry {
    const Node *node;
    /// Nodes, counting a shared one each time. It bounds all recursion.
    unsigned size;
    std::optional<Formula> negation;
  };
  struct NodeHash {
    size_t operator()(const Node &node) const {
      return llvm::hash_combine(node.kind, node.subject.getHash(),
                                ArrayRef(node.parts));
    }
  };
  struct SymbolInfo {
    bool isNonNegative;
    Formula definition = Formula::True;
  };

  const Entry &getEntry(Formula formula) const {
    return entries[llvm::to_underlying(formula)];
  }
  Formula intern(Node node, unsigned size = 1);
  Formula join(Kind kind, ArrayRef<Formula> parts);

  std::unordered_map<Node, Formula, NodeHash> numbers;
  std::deque<Entry> entries;
  std::vector<SymbolInfo> symbols;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_LOGIC_H
