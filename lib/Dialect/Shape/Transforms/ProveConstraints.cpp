//===- ProveConstraints.cpp - Dropping constraints that hold --------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "Constraints.h"
#include "Lowering.h"

#include "Dialect/Tir/Utils/Remarks.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/IR/Dominance.h"

namespace mlir::tir {
#define GEN_PASS_DEF_PROVESHAPECONSTRAINTSPASS
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

using Kind = Verdict::Kind;

static void report(Reporter &reporter, const Verdict &verdict, bool hasMoved) {
  Operation *op = verdict.op;
  Refusal text(op->getLoc());
  if (verdict.kind == Kind::Proved)
    reporter.passed("Proved", op,
                    std::move(text) << "constraint proved, and dropped");
  else if (verdict.kind == Kind::Open)
    reporter.missed("NotProved", op,
                    std::move(text) << "constraint not proved, and "
                                    << (hasMoved ? "hoisted" : "kept"));
  else
    reporter.passed("Merged", op,
                    std::move(text)
                        << "constraint merged with an earlier one"
                        << Note{verdict.original->getLoc(), "the earlier one"});
}

/// Replaces the constraints that need no check.
static void drop(ModuleOp module, ArrayRef<Verdict> verdicts) {
  // Before any change, which would make each question of dominance slow.
  DominanceInfo dominance(module);
  SmallVector<std::pair<Operation *, Operation *>> replacements;
  for (const Verdict &verdict : verdicts) {
    bool canReuse = verdict.kind == Kind::Repeated &&
                    dominance.properlyDominates(verdict.original, verdict.op);
    if (verdict.kind != Kind::Open)
      replacements.emplace_back(verdict.op,
                                canReuse ? verdict.original : nullptr);
  }
  IRRewriter rewriter(module);
  for (auto [op, original] : replacements) {
    rewriter.setInsertionPoint(op);
    if (original)
      rewriter.replaceOp(op, original);
    else if (op->use_empty())
      rewriter.eraseOp(op);
    else
      rewriter.replaceOpWithNewOp<shape::ConstWitnessOp>(op, true);
  }
}

namespace {
struct ProveConstraints
    : tir::impl::ProveShapeConstraintsPassBase<ProveConstraints> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!usesShapeDialect(module))
      return markAllAnalysesPreserved();
    // First, so that a constraint is also a fact for those that it overtakes.
    DenseSet<Operation *> moved = hoistConstraints(module);
    FailureOr<SmallVector<Verdict, 0>> verdicts =
        judgeConstraints(module, /*mayRaise=*/!requireProof);
    if (failed(verdicts))
      return signalPassFailure();
    Reporter reporter(&getContext(), kShapeRemarks, remarks);
    for (const Verdict &verdict : *verdicts) {
      if (requireProof && verdict.kind == Kind::Open) {
        emitError(verdict.op->getLoc())
            << "this constraint is not proved; it could fail with: "
            << verdict.message;
        signalPassFailure();
      } else if (reporter) {
        report(reporter, verdict, moved.contains(verdict.op));
      }
    }
    drop(module, *verdicts);
  }
};
} // namespace
