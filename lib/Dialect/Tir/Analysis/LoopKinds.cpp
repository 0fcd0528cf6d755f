//===- LoopKinds.cpp - Whether loops may run as their kinds say -----------===//

#include "Claims.h"
#include "IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/IR/Limits.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

/// Names a loop near `loop` that could take its kind, if there is one.
static Refusal suggestLoop(Aliasing &aliasing, ForOp loop, Refusal refusal) {
  constexpr size_t kMaxAlternatives = 8;
  SmallVector<ForOp> others;
  for (const Domain::Loop &outer : Domain::of(loop).loops)
    others.push_back(outer.op);
  loop.getBody()->walk<WalkOrder::PreOrder>(
      [&](ForOp inner) { others.push_back(inner); });
  if (loop.getKind() == LoopKind::Vectorized)
    std::reverse(others.begin(), others.end());
  for (ForOp other : ArrayRef(others).take_front(kMaxAlternatives))
    if (other.getKind() == LoopKind::Serial &&
        !findCarriedDependence(aliasing, other))
      return std::move(refusal)
             << Note{other.getLoc(),
                     describe(other) + " has independent iterations"};
  return refusal;
}

/// Refuses `loop` if its iterations depend on each other.
static Outcome<> checkIndependence(Aliasing &aliasing, ForOp loop,
                                   StringRef complaint) {
  if (Dependence dependence = findCarriedDependence(aliasing, loop))
    return suggestLoop(aliasing, loop,
                       refuse(loop) << complaint << *dependence);
  return accepted();
}

//===----------------------------------------------------------------------===//
// Vectorized loops
//===----------------------------------------------------------------------===//

bool tir::differsByLane(const IndexExpr &expr, ForOp loop) {
  SetVector<Value> sources;
  expr.anyValue([&](Value value) {
    sources.insert(value);
    return false;
  });
  for (size_t next = 0; next < sources.size(); ++next) {
    Value value = sources[next];
    ForOp owner = ForOp::getOwner(value);
    if (!isDefinedIn(value, loop.getBody()) || (owner && owner != loop))
      continue;
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return true;
    sources.insert_range(op->getOperands());
  }
  return false;
}

/// Why `op`, inside `loop`, has no vector form; empty if it has one.
static StringRef findObstacle(Operation *op, ForOp loop) {
  auto varies = [&](Value value) { return variesIn(value, loop->getBlock()); };
  auto isScalar = [](Type type) {
    return type.isIntOrIndexOrFloat() || isElementType(type);
  };

  if (auto inner = dyn_cast<ForOp>(op)) {
    if (inner.getKind() == LoopKind::Parallel)
      return "is parallel";
    if (inner.getKind() == LoopKind::Bound)
      return "is bound to threads";
    if (inner.getKind() == LoopKind::Vectorized)
      return "is vectorized too; fuse the two, or unroll the outer one";
    return differsByLane(resolve(inner.getExtent()), loop)
               ? "has an extent that may differ between lanes"
               : "";
  }
  if (auto alloc = dyn_cast<AllocBufferOp>(op))
    return isPlainTemporary(alloc) &&
                   llvm::none_of(alloc.getDynamicSizes(), varies)
               ? ""
               : "has a view, or a size that may differ between lanes";
  if (OpOperand *operand = getBufferOperand(op)) {
    auto type = cast<MemRefType>(operand->get().getType());
    return type.isStrided() && isElementType(type.getElementType())
               ? ""
               : "uses a buffer that is not a strided array of tir's element "
                 "types";
  }
  if (isa_and_nonnull<TirDialect>(op->getDialect()) ||
      isa<affine::AffineApplyOp, cf::AssertOp, scf::YieldOp>(op))
    return "";
  if (isa<scf::IfOp>(op) || OpTrait::hasElementwiseMappableTraits(op) ||
      op->getName().getDialectNamespace() == "complex")
    if (llvm::all_of(op->getOperandTypes(), isScalar) &&
        llvm::all_of(op->getResultTypes(), isScalar))
      return "";
  if (auto dim = dyn_cast<memref::DimOp>(op); dim && dim.getConstantIndex())
    return "";
  bool isUniform = op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
                   llvm::none_of(op->getOperands(), [&](Value value) {
                     return differsByLane(IndexExpr(value), loop);
                   });
  return isUniform ? "" : "has no vector form";
}

static Outcome<> checkVectorized(ForOp loop) {
  StringRef complaint = "cannot be vectorized";
  int64_t lanes = resolve(loop.getExtent()).asConstant().value_or(0);
  if (lanes > limits::kVectorLanes)
    return refuse(loop) << complaint << ": its " << lanes
                        << " lanes are more than the limit of "
                        << limits::kVectorLanes << "; split it first";
  Outcome<> outcome = accepted();
  loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    StringRef obstacle = findObstacle(op, loop);
    if (obstacle.empty())
      return WalkResult::advance();
    outcome = refuse(loop) << complaint
                           << Note{op->getLoc(), describe(op) + " inside it " +
                                                     obstacle.str()};
    return WalkResult::interrupt();
  });
  return outcome;
}

//===----------------------------------------------------------------------===//
// Unrolled loops
//===----------------------------------------------------------------------===//

/// How many times its body counts toward the unrolled size of `op`.
static uint64_t getCopies(Operation *op) {
  auto loop = dyn_cast<ForOp>(op);
  if (!loop)
    return 1;
  uint64_t extent =
      std::max<int64_t>(resolve(loop.getExtent()).asConstant().value_or(1), 1);
  if (loop.getKind() == LoopKind::Vectorized)
    return llvm::divideCeil(extent, limits::kLanesPerUnrolledOp);
  return loop.getKind() == LoopKind::Unrolled ? extent : 1;
}

static uint64_t getUnrolledSize(Operation *op) {
  uint64_t size = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (!isa<YieldOp>(inner))
        size = llvm::SaturatingAdd(size, getUnrolledSize(&inner));
  // Most of these become a call for each lane.
  if (isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
      !isa<math::FmaOp, math::AbsFOp, math::SqrtOp>(op))
    return limits::kLanesPerUnrolledOp;
  return llvm::SaturatingMultiply(std::max<uint64_t>(size, 1), getCopies(op));
}

static Outcome<> checkUnrolled(ForOp loop) {
  if (!resolve(loop.getExtent()).asConstant())
    return refuse(loop)
           << "cannot be unrolled: its extent is not constant; split it first";
  uint64_t size = getUnrolledSize(loop);
  for (Operation *op = loop->getParentOp(); op; op = op->getParentOp())
    size = llvm::SaturatingMultiply(size, getCopies(op));
  if (size > limits::kUnrolledOps)
    return refuse(loop) << "cannot be unrolled: that makes " << size
                        << " ops, more than the limit of "
                        << limits::kUnrolledOps << "; split it first";
  return accepted();
}

//===----------------------------------------------------------------------===//
// Bound loops
//===----------------------------------------------------------------------===//

/// Whether what `inner` does depends on the variable of `outer`.
static bool dependsOn(ForOp inner, ForOp outer) {
  return inner
      .walk([&](Operation *op) {
        return llvm::any_of(
                   op->getOperands(),
                   [&](Value operand) {
                     return operand.getType().isIndex()
                                ? resolve(IndexExpr(operand))
                                      .anyValue([&](Value value) {
                                        return value == outer.getInductionVar();
                                      })
                                : !isa<BaseMemRefType>(operand.getType()) &&
                                      !isDefinedIn(operand, inner.getBody()) &&
                                      differsByLane(IndexExpr(operand), outer);
                   })
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static Outcome<> checkBound(Aliasing &aliasing, ForOp loop) {
  StringRef thread = *loop.getThread();
  std::string complaint = ("cannot be bound to " + thread).str();
  for (const Domain::Loop &around : Domain::of(loop).loops)
    if (ForOp outer = around.op;
        outer.getThread() == thread && dependsOn(loop, outer))
      return refuse(loop) << complaint
                          << Note{outer.getLoc(),
                                  describe(outer) +
                                      " around it has that index already, and "
                                      "is used inside it"};
  if (!thread.starts_with("threadIdx"))
    return checkIndependence(aliasing, loop, complaint);
  if (Dependence dependence = findThreadDependence(aliasing, loop))
    return suggestLoop(aliasing, loop,
                       refuse(loop) << complaint << *dependence);
  return accepted();
}

Outcome<> tir::checkLoopForm(ForOp loop) {
  if (loop.getKind() == LoopKind::Vectorized)
    return checkVectorized(loop);
  return loop.getKind() == LoopKind::Unrolled ? checkUnrolled(loop)
                                              : accepted();
}

Outcome<> tir::checkLoopKinds(Aliasing &aliasing, Operation *root) {
  Outcome<> outcome = accepted();
  root->walk<WalkOrder::PreOrder>([&](ForOp loop) {
    outcome = checkLoopForm(loop);
    if (outcome.isRefused())
      return WalkResult::interrupt();
    if (loop.getKind() == LoopKind::Parallel)
      outcome = checkIndependence(aliasing, loop, "cannot run in parallel");
    else if (loop.getKind() == LoopKind::Vectorized)
      outcome = checkIndependence(aliasing, loop, "cannot be vectorized");
    else if (loop.getKind() == LoopKind::Bound)
      outcome = checkBound(aliasing, loop);
    return outcome.isRefused() ? WalkResult::interrupt()
                               : WalkResult::advance();
  });
  return outcome;
}
