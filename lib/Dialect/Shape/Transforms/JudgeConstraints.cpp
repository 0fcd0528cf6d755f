//===- JudgeConstraints.cpp - Whether each constraint holds ---------------===//
//
// The prover reads a lowered copy of the module. What it proves is then the
// very condition that would be checked, so the two cannot disagree on what an
// op means.
//
//===----------------------------------------------------------------------===//

#include "Constraints.h"

#include "Dialect/Shape/Analysis/Reasoner.h"
#include "Lowering.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;
using namespace mlir::tir;

using Kind = Verdict::Kind;

/// A broadcast of more shapes of unknown rank counts as a shape of its own.
static constexpr size_t kMaxBroadcastParts = 8;

bool tir::isConstraint(Operation *op) {
  return isa<shape::CstrBroadcastableOp, shape::CstrEqOp, shape::CstrRequireOp>(
      op);
}

namespace {

/// Formulas on shapes of unknown rank. Each shape is given a number, in which
/// shapes are equal exactly if they are equal.
class Relations {
public:
  Relations(SymbolicValues &symbolic, const Annotations &annotations)
      : symbolic(symbolic), annotations(annotations) {}

  void evaluate(Value result) {
    if (auto joined = annotations.broadcasts.find(result);
        joined != annotations.broadcasts.end()) {
      std::set<Polynomial> all = getParts(joined->second.first);
      all.merge(getParts(joined->second.second));
      if (all.size() <= kMaxBroadcastParts)
        broadcasts[result] = std::move(all);
    }
    if (auto relation = annotations.relations.find(result);
        relation != annotations.relations.end())
      symbolic.setFormula(result, getFormula(relation->second));
  }

private:
  /// The numbers of the shapes of which `shape` is the broadcast.
  std::set<Polynomial> getParts(const Extents &shape) {
    if (shape.isKnown())
      return {symbolic.integers.apply(
          "shape", llvm::map_to_vector<2>(shape.items, [&](Value item) {
            return symbolic.getPolynomial(item);
          }))};
    if (auto known = broadcasts.find(shape.source);
        known != broadcasts.end() && !shape.areSizes)
      return known->second;
    auto [place, isNew] =
        numbers.try_emplace({shape.source, unsigned(shape.areSizes)});
    if (isNew)
      place->second = symbolic.integers.addUnknown();
    return {place->second};
  }

  Polynomial getNumber(const std::set<Polynomial> &parts) {
    return parts.size() == 1 ? *parts.begin()
                             : symbolic.integers.apply(
                                   "broadcast", {parts.begin(), parts.end()});
  }

  Formula getFormula(const Relation &relation) {
    Logic &logic = symbolic.logic;
    std::set<Polynomial> lhs = getParts(relation.lhs);
    std::set<Polynomial> rhs = getParts(relation.rhs);
    if (relation.kind == Relation::Kind::Equal)
      return logic.equal(getNumber(lhs), getNumber(rhs));
    // To the search a product is an unknown, symmetric function of its factors,
    // which is all that is known of "can be broadcast with".
    SmallVector<Formula> pairs;
    for (const Polynomial &left : lhs)
      for (const Polynomial &right : rhs)
        pairs.push_back(logic.anyOf(
            {logic.equal(left, right), logic.isZero(left * right)}));
    return logic.allOf(pairs);
  }

  SymbolicValues &symbolic;
  const Annotations &annotations;
  DenseMap<Value, std::set<Polynomial>> broadcasts;
  DenseMap<std::pair<Value, unsigned>, Polynomial> numbers;
};

/// Prints polynomials with the symbols `s0`, `s1`, ... in order of appearance.
class Printer {
public:
  std::string print(const Polynomial &polynomial) {
    if (!polynomial.isValid())
      return "?";
    std::string text;
    auto addTerm = [&](int64_t coefficient, const Monomial &monomial) {
      SmallVector<std::string> factors;
      uint64_t magnitude = llvm::AbsoluteValue(coefficient);
      if (magnitude != 1 || monomial.empty())
        factors.push_back(std::to_string(magnitude));
      for (Symbol symbol : monomial)
        factors.push_back(
            "s" + std::to_string(
                      names.try_emplace(symbol, names.size()).first->second));
      if (!text.empty() || coefficient < 0)
        text += text.empty() ? "-" : coefficient < 0 ? " - " : " + ";
      text += llvm::join(factors, " * ");
    };
    for (const auto &[monomial, coefficient] : polynomial.getTerms())
      addTerm(coefficient, monomial);
    if (text.empty() || polynomial.getOffset() != 0)
      addTerm(polynomial.getOffset(), {});
    return text;
  }

private:
  DenseMap<Symbol, unsigned> names;
};

} // namespace

/// The message of `check`, with what is known of its values.
static std::string describeFailure(Reasoner &reasoner, CheckOp check) {
  Printer printer;
  SmallVector<std::string> pieces = check.getMessagePieces();
  std::string text;
  for (auto [piece, value] : llvm::zip(pieces, check.getValues()))
    text +=
        piece + (isa<VectorType>(value.getType())
                     ? "[*]"
                     : printer.print(reasoner.facts.simplify(
                           reasoner.symbolic.getInteger(value).polynomial)));
  return text + pieces.back();
}

/// Judges the checks in `function`. A constraint may have made several, or
/// none, and gets the worst of their verdicts.
static void judge(FunctionOpInterface function, const Annotations &annotations,
                  MutableArrayRef<Verdict> verdicts) {
  Reasoner reasoner(function.getContext());
  Relations relations(reasoner.symbolic, annotations);
  reasoner.walk(function.getFunctionBody(), [&](Operation *op) {
    for (Value result : op->getResults())
      relations.evaluate(result);
    Value condition = getAssertedCondition(op);
    auto tag = op->getAttrOfType<IntegerAttr>(annotations.tag);
    if (!condition || !tag)
      return;
    Formula claim = reasoner.symbolic.getFormula(condition);
    if (tag.getInt() < 0)
      return reasoner.facts.add(claim);

    Verdict &verdict = verdicts[tag.getInt()];
    Operation *original = reasoner.facts.findSource(claim);
    Kind kind = Kind::Open;
    if (original && original != verdict.op && claim != Formula::True)
      kind = Kind::Repeated;
    else if (reasoner.proves(claim) || reasoner.isDead())
      kind = Kind::Proved;
    else if (reasoner.refutes(claim))
      kind = Kind::False;
    if (kind > verdict.kind)
      verdict = {verdict.op, kind, original,
                 kind < Kind::Open
                     ? ""
                     : describeFailure(reasoner, cast<CheckOp>(op))};
    if (kind == Kind::Open)
      reasoner.facts.add(claim,
                         isConstraint(verdict.op) ? verdict.op : nullptr);
  });
}

FailureOr<SmallVector<Verdict, 0>> tir::judgeConstraints(ModuleOp module,
                                                         bool mayRaise) {
  SmallVector<Verdict, 0> verdicts;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isConstraint(op) || isa<shape::AssumingOp>(op))
      verdicts.push_back({op});
    return isa<shape::FunctionLibraryOp>(op) ? WalkResult::skip()
                                             : WalkResult::advance();
  });
  if (verdicts.empty())
    return verdicts;

  // The checks of pure ops get no tag, and teach nothing: such an op may yet be
  // removed, if its result goes unused.
  Builder builder(module);
  Annotations annotations;
  annotations.tag = builder.getStringAttr("tir.verdict");
  IRMapping mapping;
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(mapping));
  copy->walk([&](Operation *op) {
    op->removeAttr(annotations.tag);
    if (getAssertedCondition(op))
      op->setAttr(annotations.tag, builder.getI64IntegerAttr(-1));
  });
  for (auto [position, verdict] : llvm::enumerate(verdicts))
    mapping.lookup(verdict.op)
        ->setAttr(annotations.tag,
                  builder.getI64IntegerAttr(static_cast<int64_t>(position)));
  if (failed(lowerShapes(*copy, &annotations)))
    return failure();
  copy->walk([&](FunctionOpInterface function) {
    judge(function, annotations, verdicts);
  });

  bool isAnyFalse = false;
  for (Verdict &verdict : verdicts) {
    if (verdict.kind != Kind::False)
      continue;
    if (mayRaise && !alwaysRuns(verdict.op)) {
      verdict.kind = Kind::Open;
      emitWarning(verdict.op->getLoc())
          << "this fails whenever it runs: " << verdict.message;
      continue;
    }
    isAnyFalse = true;
    emitError(verdict.op->getLoc())
        << (isConstraint(verdict.op) ? "this constraint can never hold: " : "")
        << verdict.message;
  }
  if (isAnyFalse)
    return failure();
  llvm::erase_if(verdicts, [](const Verdict &verdict) {
    return !isConstraint(verdict.op);
  });
  return verdicts;
}
