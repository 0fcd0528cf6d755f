//===- Facts.h - What is known at a point of a program ----------*- C++ -*-===//
//
// A question costs about the same however many facts there are. Equalities of
// symbols are kept as classes, and so are followed to any length. Of the other
// facts, a question sees a bounded number, those nearest to its symbols.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_FACTS_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_FACTS_H

#include "Logic.h"

#include "mlir/IR/Operation.h"

namespace mlir::tir {

class Facts {
public:
  Facts(Logic &logic, MLIRContext *context);

  /// `source`, if not null, is the op that makes `fact` true.
  void add(Formula fact, Operation *source = nullptr);
  /// The source of a fact that has the very form of `formula`, or null.
  Operation *findSource(Formula formula) const {
    return sources.lookup(formula);
  }

  /// `forgetSince(getMark())` takes back what was added in between.
  size_t getMark() const { return undo.size(); }
  void forgetSince(size_t mark);

  bool proves(Formula claim);

  /// `polynomial`, over one symbol for each class.
  Polynomial simplify(const Polynomial &polynomial) const;

  /// A value that holds a symbol. Of two, the one of lower `age` is preferred.
  struct Name {
    unsigned age = 0;
    Value value;
  };
  /// Offers `name` for the class of `polynomial`, if that is a symbol.
  void name(const Polynomial &polynomial, Name name);
  /// The preferred name that is known to equal `polynomial`, or null.
  Value getName(const Polynomial &polynomial) const;

private:
  /// A symbol is its parent plus its offset. A root stands for its class.
  struct Member {
    Symbol parent;
    int64_t offset = 0;
    unsigned classSize = 1;
    /// In a root: the facts on this class alone, and those that tie it to
    /// others. The first kind is kept apart so that it is not crowded out.
    SmallVector<Formula, 0> bounds, ties;
    /// In a root: a value that equals it.
    Name name;
  };

  Member &getMember(Symbol symbol);
  Polynomial find(Symbol symbol) const;
  Formula simplify(Formula formula);
  bool merge(const Polynomial &difference,
             SmallVectorImpl<Formula> &consequences);
  void offerName(Member &root, Name name);
  void file(Formula fact);
  void remember(Formula fact, Operation *source);
  SmallVector<Formula> gather(Formula question);

  Logic &logic;
  MLIRContext *context;
  /// The root of the symbols that are known to be constant.
  Symbol zero;
  std::deque<Member> members;
  DenseMap<Formula, Operation *> sources;
  std::vector<std::function<void()>> undo;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_FACTS_H
