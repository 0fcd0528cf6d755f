//===- Facts.cpp - What is known at a point of a program ------------------===//

#include "Facts.h"

#include "Search.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

/// What one question sees: in all, and of each list of one class.
static constexpr size_t kMaxFacts = 48, kMaxFactsOfClass = 12;
/// Keeps the sum of the offsets along any path of parents from overflowing.
static constexpr int64_t kMaxOffset = int64_t(1) << 56;

static ArrayRef<Formula> getLatest(ArrayRef<Formula> facts) {
  return facts.take_back(kMaxFactsOfClass);
}

Facts::Facts(Logic &logic, MLIRContext *context)
    : logic(logic), context(context), zero(logic.addSymbol(true)) {}

Facts::Member &Facts::getMember(Symbol symbol) {
  while (members.size() <= symbol)
    members.push_back({static_cast<Symbol>(members.size()), 0, 1, {}, {}, {}});
  return members[symbol];
}

Polynomial Facts::find(Symbol symbol) const {
  int64_t offset = 0;
  for (; symbol < members.size() && members[symbol].parent != symbol;
       symbol = members[symbol].parent)
    offset += members[symbol].offset;
  return symbol == zero ? offset : Polynomial::of(symbol) + offset;
}

Polynomial Facts::simplify(const Polynomial &polynomial) const {
  return polynomial.substitute([&](Symbol symbol) { return find(symbol); });
}

Formula Facts::simplify(Formula formula) {
  if (llvm::all_of(logic.getSymbols(formula), [&](Symbol symbol) {
        return getMember(symbol).parent == symbol;
      }))
    return formula;
  return logic.substitute(formula, [&](Symbol symbol) { return find(symbol); });
}

void Facts::forgetSince(size_t mark) {
  for (; undo.size() > mark; undo.pop_back())
    undo.back()();
}

void Facts::offerName(Member &root, Name name) {
  if (root.name.value && root.name.age <= name.age)
    return;
  undo.emplace_back([&root, old = root.name] { root.name = old; });
  root.name = name;
}

void Facts::name(const Polynomial &polynomial, Name name) {
  if (std::optional<Symbol> root = simplify(polynomial).asSymbol())
    offerName(getMember(*root), name);
}

Value Facts::getName(const Polynomial &polynomial) const {
  std::optional<Symbol> root = simplify(polynomial).asSymbol();
  return root && *root < members.size() ? members[*root].name.value : Value();
}

/// Joins two classes, if `difference == 0` says no more than that.
bool Facts::merge(const Polynomial &difference,
                  SmallVectorImpl<Formula> &consequences) {
  ArrayRef<Polynomial::Term> terms = difference.getTerms();
  if (terms.size() > 2 || difference.getOffset() > kMaxOffset ||
      difference.getOffset() < -kMaxOffset || terms[0].first.size() != 1 ||
      terms[0].second != 1 ||
      (terms.size() == 2 &&
       (terms[1].first.size() != 1 || terms[1].second != -1)))
    return false;
  Symbol child = terms[0].first[0];
  Symbol parent = terms.size() == 2 ? terms[1].first[0] : zero;
  int64_t offset = -difference.getOffset();
  // By size, which keeps paths short without changing them on a look-up.
  if (parent != zero &&
      getMember(child).classSize >= getMember(parent).classSize) {
    std::swap(child, parent);
    offset = -offset;
  }
  Member &lower = getMember(child), &upper = getMember(parent);
  undo.emplace_back([&lower, &upper, child, bounds = upper.bounds.size(),
                     ties = upper.ties.size()] {
    lower.parent = child;
    upper.classSize -= lower.classSize;
    upper.bounds.truncate(bounds);
    upper.ties.truncate(ties);
  });
  lower.parent = parent;
  lower.offset = offset;
  upper.classSize += lower.classSize;
  if (parent != zero) {
    llvm::append_range(upper.bounds, getLatest(lower.bounds));
    llvm::append_range(upper.ties, getLatest(lower.ties));
    if (offset == 0 && lower.name.value)
      offerName(upper, lower.name);
  }

  // Questions will no longer mention the child, so what it means is a fact.
  if (logic.isNonNegative(Monomial{child}))
    consequences.push_back(logic.lessEqual(0, find(child)));
  consequences.push_back(logic.getDefinition(child));
  return true;
}

void Facts::remember(Formula fact, Operation *source) {
  if (sources.try_emplace(fact, source).second)
    undo.emplace_back([this, fact] { sources.erase(fact); });
}

/// Lists `fact` under each of its symbols.
void Facts::file(Formula fact) {
  remember(fact, nullptr);
  SmallVector<Symbol> symbols = logic.getSymbols(fact);
  for (Symbol symbol : symbols) {
    Member &member = getMember(symbol);
    auto &list = symbols.size() == 1 ? member.bounds : member.ties;
    list.push_back(fact);
    undo.emplace_back([&list] { list.pop_back(); });
  }
}

void Facts::add(Formula fact, Operation *source) {
  if (sources.contains(fact))
    return;
  remember(fact, source);
  for (SmallVector<Formula> pending = {fact}; !pending.empty();) {
    // Only now: the one before may have merged classes.
    Formula next = simplify(pending.pop_back_val());
    const Logic::Node &node = logic.get(next);
    if (node.kind == Logic::Kind::And)
      pending.append(node.parts);
    else if (node.kind != Logic::Kind::Zero || !merge(node.subject, pending))
      file(next);
  }
}

/// `question`, and then the facts near to it, the nearest first.
SmallVector<Formula> Facts::gather(Formula question) {
  llvm::SmallSetVector<Formula, 16> found;
  llvm::SmallDenseSet<Symbol, 16> seen;
  found.insert(question);
  auto take = [&](ArrayRef<Formula> facts) {
    for (Formula fact : llvm::reverse(getLatest(facts)))
      if (found.size() < kMaxFacts)
        found.insert(simplify(fact));
  };
  for (size_t next = 0; next < found.size(); ++next) {
    SmallVector<Symbol> symbols = logic.getSymbols(found[next]);
    llvm::erase_if(symbols,
                   [&](Symbol symbol) { return !seen.insert(symbol).second; });
    for (Symbol symbol : symbols) {
      take(logic.getDefinition(symbol));
      take(getMember(symbol).bounds);
    }
    for (Symbol symbol : symbols)
      take(getMember(symbol).ties);
  }
  return SmallVector<Formula>(found.getArrayRef());
}

bool Facts::proves(Formula claim) {
  if (sources.contains(claim))
    return true;
  if (claim == Formula::False)
    return false;
  return llvm::all_of(logic.getConjuncts(simplify(claim)), [&](Formula part) {
    return sources.contains(part) ||
           !canAllHold(logic, gather(logic.negate(part)), context);
  });
}
