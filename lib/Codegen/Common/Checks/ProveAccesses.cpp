//===- ProveAccesses.cpp - Buffers that are too small for loops -----------===//

#include "tir/Codegen/Passes.h"

#include "Checks.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/Analysis/Stage.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Overflow.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tir {
#define GEN_PASS_DEF_PROVEACCESSESPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
/// Moves the bounds checks of one function to its start.
class Extents {
public:
  explicit Extents(func::FuncOp function) : point(&function.front().front()) {
    // The function's own checks speak first: they know more.
    while (point->getNextNode() && point->getNumRegions() == 0 &&
           (isPure(point) ||
            isa<CheckOp, AssumeOp, AllocBufferOp, cf::AssertOp>(point)))
      point = point->getNextNode();
  }

  /// If `access` runs in each iteration of its loops, it is out of bounds
  /// exactly when it is in the first or the last of them.
  void addChecks(const Access &access) {
    const Domain &domain = access.domain;
    if (domain.uncertain || !domain.guards.empty() ||
        domain.outermost->getBlock() != point->getBlock() ||
        !llvm::all_of(domain.loops, [&](const Domain::Loop &loop) {
          return isKnown(loop.extent);
        }))
      return;
    auto isLoop = [&](Value value) {
      return domain.findLoop(value) != nullptr;
    };
    SmallVector<IndexExpr> shape = getShape(access.buffer);
    for (auto [dim, index, size] : llvm::enumerate(access.indices, shape)) {
      IndexExpr rest = index.selectTerms([&](const Term &term) {
        return term.atom.getKind() != Atom::Kind::Variable ||
               !isLoop(term.atom.getValue());
      });
      if (!isKnown(rest) || !isKnown(size))
        continue;
      for (bool isGreatest : {false, true}) {
        IndexExpr bound = getExtreme(index, isGreatest, isLoop);
        Condition fits = isGreatest ? Condition::less(bound, size)
                                    : Condition::lessEqual(0, bound);
        if (fits.expr.isValid() && !implies(getFacts(domain), fits))
          addCheck(access, dim, fits, bound, size);
      }
    }
  }

  bool isSafe(Access access) const {
    access.domain.guards = llvm::to_vector<0>(getFacts(access.domain));
    return staysInBounds(access);
  }

private:
  struct Check {
    SmallVector<Condition> premises;
    Condition fits;
  };

  bool isKnown(const IndexExpr &expr) const {
    return !expr.anyValue([&](Value value) {
      return !isAvailableAt(value, point);
    }) && !expr.anyAtom([](const Atom &atom) {
      return atom.isDivision() && !atom.getRhs().asConstant();
    });
  }

  SmallVector<Condition> getFacts(const Domain &domain) const {
    SmallVector<Condition> facts = domain.getFacts();
    for (const Check &check : checks)
      if (llvm::all_of(check.premises, [&](const Condition &premise) {
            return implies(facts, premise);
          }))
        facts.push_back(check.fits);
    return facts;
  }

  void addCheck(const Access &access, size_t dim, const Condition &fits,
                const IndexExpr &bound, const IndexExpr &size) {
    ImplicitLocOpBuilder b(access.op->getLoc(), point);
    Value exact = toWide(bound, point);
    auto widen = [&](const IndexExpr &expr) -> Value {
      return arith::IndexCastOp::create(b, exact.getType(),
                                        toValue(expr, point));
    };
    Check &check = checks.emplace_back(Check{{}, fits});
    Value passes =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, exact, widen(size));
    for (const Domain::Loop &loop : access.domain.loops) {
      if (isNonNegative(loop.extent - 1))
        continue;
      check.premises.push_back(Condition::less(0, loop.extent));
      // A number of tiles is positive if that of the elements is.
      IndexExpr extent = loop.extent;
      while (extent.asAtom() &&
             extent.asAtom()->getKind() == Atom::Kind::FloorDiv)
        extent = extent.asAtom()->getLhs() - extent.asAtom()->getRhs() + 1;
      Value count = toWide(extent.isValid() ? extent : loop.extent, point);
      passes = arith::OrIOp::create(
          b, passes,
          arith::CmpIOp::create(
              b, arith::CmpIPredicate::sle, count,
              arith::ConstantIntOp::create(b, count.getType(), 0)));
    }
    Value most = widen(std::numeric_limits<int64_t>::max());
    SmallVector<Value> values = {
        toValue(size, point),
        arith::IndexCastOp::create(b, b.getIndexType(),
                                   arith::MinSIOp::create(b, exact, most))};
    CheckOp::create(
        b, passes,
        "dimension " + std::to_string(dim) + " of " +
            CheckOp::escape(getBufferName(access.buffer)) +
            " has the size {}, and the function would use the index {}",
        values);
  }

  Operation *point;
  std::vector<Check> checks;
};
} // namespace

/// Appends the accesses of `function` that are safe, and returns whether all of
/// it is.
static bool proveFunction(func::FuncOp function, bool checksExtents,
                          SmallVectorImpl<Operation *> &proved) {
  bool isSafe = true;
  Accesses unproved;
  function.walk([&](Operation *op) {
    if (getBufferOperand(op)) {
      if (Access access = collectAccesses(op).front(); staysInBounds(access))
        proved.push_back(op);
      else
        unproved.push_back(std::move(access));
      return;
    }
    // A structured op becomes loads and stores before they are checked.
    isSafe &= !isa<linalg::LinalgOp>(op) && !isHazard(op) && !isUncheckable(op);
    if (auto alloc = dyn_cast<AllocBufferOp>(op); alloc && !checksExtents)
      isSafe = isSafe && isWrittenBeforeRead(alloc);
  });
  if (unproved.empty() || !checksExtents)
    return isSafe && unproved.empty();
  Extents extents(function);
  for (const Access &access : unproved)
    extents.addChecks(access);
  for (const Access &access : unproved)
    if (extents.isSafe(access))
      proved.push_back(access.op);
    else
      isSafe = false;
  return isSafe;
}

bool tir::proveAccesses(ModuleOp module, bool checksExtents) {
  module.walk([](Operation *op) { op->removeAttr(kInBoundsMark); });
  bool isSafe = true;
  SmallVector<Operation *> proved;
  module.walk<WalkOrder::PreOrder>([&](FunctionOpInterface any) {
    if (auto function = dyn_cast<func::FuncOp>(*any))
      isSafe &= proveFunction(function, checksExtents, proved);
    else
      any.walk([&](Operation *op) {
        isSafe &= !getBufferOperand(op) && !isHazard(op);
      });
  });
  for (Operation *op : isSafe ? SmallVector<Operation *>{module} : proved)
    op->setAttr(kInBoundsMark, UnitAttr::get(op->getContext()));
  return isSafe;
}

namespace {
struct ProveAccesses : tir::impl::ProveAccessesPassBase<ProveAccesses> {
  using Base::Base;

  void runOnOperation() override {
    proveAccesses(getOperation(), checkExtents);
  }
};
} // namespace
