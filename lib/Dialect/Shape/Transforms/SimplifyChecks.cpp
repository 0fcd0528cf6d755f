//===- SimplifyChecks.cpp - Using what checks establish -------------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "Dialect/Shape/Analysis/Reasoner.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SIMPLIFYCHECKSPASS
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
class Simplifier {
public:
  explicit Simplifier(FunctionOpInterface function)
      : function(function), reasoner(function.getContext()) {}

  void run() {
    for (Value argument : function.getArguments())
      if (argument.getType().isIndex())
        addSize(argument);
    reasoner.walk(function.getFunctionBody(),
                  [&](Operation *op) { visit(op); });
    replaceSizes();
    eraseChecks();
  }

private:
  void addSize(Value size) {
    ages.try_emplace(size, ages.size());
    Polynomial meaning = reasoner.symbolic.getPolynomial(size);
    reasoner.facts.name(meaning, {ages[size], size});
  }

  void visit(Operation *op) {
    // The affine dialect has rules of its own on which values it takes.
    if (!isa_and_nonnull<affine::AffineDialect>(op->getDialect()))
      for (OpOperand &operand : op->getOpOperands())
        if (ages.contains(operand.get()))
          planReplacement(operand);
    if (isa<tensor::DimOp, memref::DimOp>(op))
      addSize(op->getResult(0));

    Value condition = getAssertedCondition(op);
    if (!condition)
      return;
    Formula claim = reasoner.symbolic.getFormula(condition);
    bool isProved = reasoner.proves(claim);
    if (!isProved)
      reasoner.facts.add(claim);
    if (isProved || (isa<AssumeOp>(op) && op->getParentOp() != function))
      needless.push_back(op);
  }

  void planReplacement(OpOperand &operand) {
    Polynomial meaning = reasoner.symbolic.getPolynomial(operand.get());
    Builder builder(function);
    if (std::optional<int64_t> constant =
            reasoner.facts.simplify(meaning).asConstant())
      replacements.emplace_back(&operand, builder.getIndexAttr(*constant));
    else if (Value oldest = reasoner.facts.getName(meaning);
             oldest && oldest != operand.get())
      replacements.emplace_back(&operand, oldest);
  }

  void replaceSizes() {
    for (auto [operand, replacement] : replacements) {
      OpBuilder builder(operand->getOwner());
      Value size = dyn_cast<Value>(replacement);
      if (!size)
        size =
            arith::ConstantIndexOp::create(builder, operand->get().getLoc(),
                                           *getConstantIntValue(replacement));
      orphans.insert(operand->get().getDefiningOp());
      operand->set(size);
    }
  }

  /// Erases the needless checks, and what only they used.
  void eraseChecks() {
    DenseSet<Operation *> doomed(llvm::from_range, needless);
    function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (!doomed.contains(op) &&
          !(orphans.contains(op) && isPure(op) && op->use_empty()))
        return;
      op->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          orphans.insert(operand.getDefiningOp());
      });
      op->erase();
    });
  }

  FunctionOpInterface function;
  Reasoner reasoner;
  /// The sizes seen so far, numbered from the oldest.
  DenseMap<Value, unsigned> ages;
  SmallVector<std::pair<OpOperand *, OpFoldResult>> replacements;
  SmallVector<Operation *> needless;
  DenseSet<Operation *> orphans;
};

struct SimplifyChecks : tir::impl::SimplifyChecksPassBase<SimplifyChecks> {
  void runOnOperation() override {
    getOperation().walk([](FunctionOpInterface function) {
      auto findCheck = [](Operation *op) {
        return getAssertedCondition(op) ? WalkResult::interrupt()
                                        : WalkResult::advance();
      };
      if (function->walk(findCheck).wasInterrupted())
        Simplifier(function).run();
    });
  }
};
} // namespace
