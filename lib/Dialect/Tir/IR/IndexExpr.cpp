//===- IndexExpr.cpp - Index expressions over SSA values ------------------===//

#include "tir/Dialect/Tir/IR/IndexExpr.h"

#include "tir/Dialect/Tir/IR/Limits.h"

#include "llvm/Support/MathExtras.h"

#include <limits>
#include <numeric>

using namespace mlir;
using namespace mlir::tir;

/// Analyses combine several stored expressions, so they get more room.
static constexpr unsigned kMaxAtomSize = 16 * limits::kExprSize;

/// The one number that cannot be negated counts as an overflow.
static constexpr int64_t kNoInverse = std::numeric_limits<int64_t>::min();

static bool addOverflows(int64_t &sum, int64_t addend) {
  return llvm::AddOverflow(sum, addend, sum) || sum == kNoInverse;
}

static bool mulOverflows(int64_t &product, int64_t factor) {
  return llvm::MulOverflow(product, factor, product) || product == kNoInverse;
}

//===----------------------------------------------------------------------===//
// Atom
//===----------------------------------------------------------------------===//

struct Atom::Operands {
  IndexExpr lhs, rhs;
};

Atom::Atom(Kind kind, const IndexExpr &lhs, const IndexExpr &rhs)
    : kind(kind), size(1 + lhs.getSize() + rhs.getSize()),
      operands(std::make_shared<Operands>(Operands{lhs, rhs})) {}

Atom Atom::variable(Value value) {
  Atom atom;
  atom.value = value;
  return atom;
}

Atom Atom::dim(Value buffer, unsigned position) {
  Atom atom = variable(buffer);
  atom.kind = Kind::Dim;
  atom.position = position;
  return atom;
}

Atom Atom::inInstance(unsigned instance) const {
  Atom atom = *this;
  atom.instance = instance;
  return atom;
}

Atom Atom::withKind(Kind kind) const {
  Atom atom = *this;
  atom.kind = kind;
  return atom;
}

const IndexExpr &Atom::getLhs() const { return operands->lhs; }
const IndexExpr &Atom::getRhs() const { return operands->rhs; }

bool Atom::operator==(const Atom &other) const {
  if (kind != other.kind || size != other.size)
    return false;
  if (isLeaf())
    return value == other.value && position == other.position &&
           instance == other.instance;
  if (operands == other.operands ||
      (getLhs() == other.getLhs() && getRhs() == other.getRhs()))
    return true;
  return kind == Kind::Mul && getLhs() == other.getRhs() &&
         getRhs() == other.getLhs();
}

//===----------------------------------------------------------------------===//
// IndexExpr
//===----------------------------------------------------------------------===//

IndexExpr::IndexExpr(int64_t constant) {
  valid = constant != kNoInverse;
  offset = valid ? constant : 0;
}

IndexExpr::IndexExpr(const Atom &atom, int64_t coefficient) {
  valid = coefficient != kNoInverse;
  if (valid && coefficient != 0)
    terms.push_back({coefficient, atom});
}

IndexExpr IndexExpr::invalid() { return kNoInverse; }

int64_t IndexExpr::getCoefficient(const Atom &atom) const {
  for (const Term &term : terms)
    if (term.atom == atom)
      return term.coefficient;
  return 0;
}

unsigned IndexExpr::getSize() const {
  unsigned size = 0;
  for (const Term &term : terms)
    size += term.atom.getSize();
  return size;
}

std::optional<int64_t> IndexExpr::asConstant() const {
  if (!valid || !terms.empty())
    return std::nullopt;
  return offset;
}

const Atom *IndexExpr::asAtom() const {
  if (offset != 0 || terms.size() != 1 || terms.front().coefficient != 1)
    return nullptr;
  return &terms.front().atom;
}

Value IndexExpr::asVariable() const {
  const Atom *atom = asAtom();
  return atom && atom->getKind() == Atom::Kind::Variable ? atom->getValue()
                                                         : Value();
}

IndexExpr tir::operator+(IndexExpr lhs, const IndexExpr &rhs) {
  if (!lhs.valid || !rhs.valid || addOverflows(lhs.offset, rhs.offset))
    return IndexExpr::invalid();
  for (const Term &term : rhs.terms) {
    auto *like = llvm::find_if(
        lhs.terms, [&](const Term &other) { return other.atom == term.atom; });
    if (like == lhs.terms.end())
      lhs.terms.push_back(term);
    else if (addOverflows(like->coefficient, term.coefficient))
      return IndexExpr::invalid();
    else if (like->coefficient == 0)
      lhs.terms.erase(like);
  }
  return lhs;
}

IndexExpr IndexExpr::scale(int64_t factor) const {
  if (valid && factor == 0)
    return 0;
  IndexExpr result = *this;
  if (mulOverflows(result.offset, factor))
    return invalid();
  for (Term &term : result.terms)
    if (mulOverflows(term.coefficient, factor))
      return invalid();
  return result;
}

IndexExpr IndexExpr::makeAtom(Atom::Kind kind, const IndexExpr &lhs,
                              const IndexExpr &rhs) {
  if (!lhs.valid || !rhs.valid || lhs.getSize() + rhs.getSize() > kMaxAtomSize)
    return invalid();
  return Atom(kind, lhs, rhs);
}

IndexExpr IndexExpr::multiply(const IndexExpr &other) const {
  if (!valid || !other.valid)
    return invalid();
  if (std::optional<int64_t> factor = other.asConstant())
    return scale(*factor);
  if (std::optional<int64_t> factor = asConstant())
    return other.scale(*factor);
  // Sums are not multiplied out: the solver reasons about shared factors.
  int64_t left = std::gcd(getTermGcd(), offset);
  int64_t right = std::gcd(other.getTermGcd(), other.offset);
  return makeAtom(Atom::Kind::Mul, floorDiv(left), other.floorDiv(right))
      .scale(left)
      .scale(right);
}

IndexExpr IndexExpr::floorDiv(const IndexExpr &divisor) const {
  std::optional<int64_t> constant = divisor.asConstant();
  if (!constant || !valid)
    return makeAtom(Atom::Kind::FloorDiv, *this, divisor);
  int64_t by = std::max<int64_t>(*constant, 1);
  if (getTermGcd() % by == 0) {
    IndexExpr result = *this;
    result.offset = llvm::divideFloorSigned(offset, by);
    for (Term &term : result.terms)
      term.coefficient /= by;
    return result;
  }
  const Atom *inner = asAtom();
  if (inner && inner->getKind() == Atom::Kind::FloorDiv &&
      inner->getRhs().asConstant())
    if (IndexExpr both = inner->getRhs() * by; both.valid)
      return inner->getLhs().floorDiv(both);
  return makeAtom(Atom::Kind::FloorDiv, *this, by);
}

IndexExpr IndexExpr::ceilDiv(const IndexExpr &divisor) const {
  if (std::optional<int64_t> by = divisor.asConstant())
    return (*this + (std::max<int64_t>(*by, 1) - 1)).floorDiv(divisor);
  return (*this - 1).floorDiv(divisor) + 1;
}

IndexExpr IndexExpr::mod(const IndexExpr &divisor) const {
  std::optional<int64_t> constant = divisor.asConstant();
  if (!constant || !valid)
    return makeAtom(Atom::Kind::Mod, *this, divisor);
  int64_t by = std::max<int64_t>(*constant, 1);
  if (getTermGcd() % by == 0)
    return llvm::mod(offset, by);
  return makeAtom(Atom::Kind::Mod, *this, by);
}

IndexExpr IndexExpr::combine(Atom::Kind kind, const IndexExpr &lhs,
                             const IndexExpr &rhs) {
  if (kind == Atom::Kind::Mul)
    return lhs * rhs;
  return kind == Atom::Kind::Mod ? lhs.mod(rhs) : lhs.floorDiv(rhs);
}

int64_t IndexExpr::getTermGcd() const {
  int64_t gcd = 0;
  for (const Term &term : terms)
    gcd = std::gcd(gcd, term.coefficient);
  return gcd;
}

IndexExpr IndexExpr::selectTerms(function_ref<bool(const Term &)> keep) const {
  IndexExpr result;
  result.valid = valid;
  llvm::copy_if(terms, std::back_inserter(result.terms), keep);
  return result;
}

bool IndexExpr::anyAtom(function_ref<bool(const Atom &)> test) const {
  return llvm::any_of(terms, [&](const Term &term) {
    const Atom &atom = term.atom;
    return test(atom) || (!atom.isLeaf() && (atom.getLhs().anyAtom(test) ||
                                             atom.getRhs().anyAtom(test)));
  });
}

bool IndexExpr::anyValue(function_ref<bool(Value)> test) const {
  return anyAtom(
      [&](const Atom &atom) { return atom.isLeaf() && test(atom.getValue()); });
}

bool IndexExpr::uses(Value value) const {
  return anyValue([&](Value other) { return other == value; });
}

IndexExpr
IndexExpr::mapLeaves(function_ref<IndexExpr(const Atom &)> replace) const {
  if (!valid)
    return invalid();
  IndexExpr result = offset;
  for (const auto &[coefficient, atom] : terms) {
    IndexExpr mapped =
        atom.isLeaf()
            ? replace(atom)
            : combine(atom.getKind(), atom.getLhs().mapLeaves(replace),
                      atom.getRhs().mapLeaves(replace));
    result = std::move(result) + mapped.scale(coefficient);
  }
  return result;
}

IndexExpr IndexExpr::substitute(Value variable,
                                const IndexExpr &replacement) const {
  Atom wanted = Atom::variable(variable);
  return mapLeaves([&](const Atom &leaf) {
    return leaf == wanted ? replacement : IndexExpr(leaf);
  });
}

bool IndexExpr::operator==(const IndexExpr &other) const {
  return valid && other.valid && offset == other.offset &&
         terms.size() == other.terms.size() &&
         llvm::all_of(terms, [&](const Term &term) {
           return other.getCoefficient(term.atom) == term.coefficient;
         });
}

SmallVector<Condition, 2> Condition::negate() const {
  SmallVector<Condition, 2> cases = {less(expr, 0)};
  if (isEquality)
    cases.push_back(less(0, expr));
  return cases;
}

//===----------------------------------------------------------------------===//
// Affine maps
//===----------------------------------------------------------------------===//

static IndexExpr fromAffineExpr(AffineExpr expr, ValueRange dims,
                                ValueRange symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return IndexExpr(dims[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return IndexExpr(symbols[symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expr);
  IndexExpr lhs = fromAffineExpr(binary.getLHS(), dims, symbols);
  IndexExpr rhs = fromAffineExpr(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs.mod(rhs);
  case AffineExprKind::FloorDiv:
    return lhs.floorDiv(rhs);
  default:
    return lhs.ceilDiv(rhs);
  }
}

SmallVector<IndexExpr> tir::fromAffineMap(AffineMap map, ValueRange symbols) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return fromAffineExpr(expr, symbols.take_front(map.getNumDims()),
                          symbols.drop_front(map.getNumDims()));
  });
}

static AffineExpr toAffineExpr(MLIRContext *context, const IndexExpr &expr,
                               SmallVectorImpl<Value> &symbols) {
  assert(expr.isValid() && "cannot store an expression that overflowed");
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    assert(atom.getKind() != Atom::Kind::Dim && "a size needs a memref.dim");
    AffineExpr term;
    if (atom.isLeaf()) {
      auto position = llvm::find(symbols, atom.getValue()) - symbols.begin();
      if (position == static_cast<ptrdiff_t>(symbols.size()))
        symbols.push_back(atom.getValue());
      term = getAffineSymbolExpr(position, context);
    } else {
      AffineExpr lhs = toAffineExpr(context, atom.getLhs(), symbols);
      AffineExpr rhs = toAffineExpr(context, atom.getRhs(), symbols);
      if (atom.getKind() == Atom::Kind::Mul)
        term = lhs * rhs;
      else
        term =
            atom.getKind() == Atom::Kind::Mod ? lhs % rhs : lhs.floorDiv(rhs);
    }
    sum = sum + term * coefficient;
  }
  return sum + expr.getOffset();
}

std::pair<AffineMap, SmallVector<Value>>
tir::toAffineMap(MLIRContext *context, ArrayRef<IndexExpr> exprs) {
  SmallVector<Value> symbols;
  SmallVector<AffineExpr> results;
  for (const IndexExpr &expr : exprs)
    results.push_back(toAffineExpr(context, expr, symbols));
  return {AffineMap::get(0, symbols.size(), results, context), symbols};
}
