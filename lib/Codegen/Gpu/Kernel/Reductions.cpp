//===- Reductions.cpp - Reductions across threads -------------------------===//

#include "Kernel.h"

#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/Utils/Complex.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Schedule/Combiner.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace mlir::tir;
using Kind = arith::AtomicRMWKind;

/// The load with which the recognised reduction `update` starts.
static LoadOp getOldValue(StoreOp update) {
  for (LoadOp load : update->getBlock()->getOps<LoadOp>())
    if (collectAccesses(load).front().reduction == update)
      return load;
  return nullptr;
}

static Kind getKind(StoreOp update) {
  return *getCombinerKind(update.getValue().getDefiningOp());
}

static Value createIdentity(ImplicitLocOpBuilder &b, Kind kind, Type type) {
  // Adding 0 would change the sign of -0.
  if (kind == Kind::addf)
    return createConstant(b, b.getLoc(), type,
                          b.getFloatAttr(getPartType(type), -0.0));
  if (!type.isIndex())
    return arith::getIdentityValue(kind, type, b, b.getLoc());
  return b.createOrFold<arith::IndexCastOp>(
      type, arith::getIdentityValue(kind, b.getI64Type(), b, b.getLoc()));
}

/// The conditions on which `update` runs where `variables` are 0, if it is
/// proved to run there whenever it runs at all.
static std::optional<SmallVector<Condition>>
getStartConditions(const Access &update, ArrayRef<Value> variables) {
  auto isGiven = [&](Value value) {
    return llvm::is_contained(variables, value);
  };
  if (llvm::any_of(update.indices, [&](const IndexExpr &index) {
        return index.anyValue(isGiven);
      }))
    return std::nullopt;
  SmallVector<Condition> facts = update.domain.getFacts(), conditions;
  for (const Condition &condition : update.domain.getConditions()) {
    conditions.push_back(
        condition.with(simplify(condition.expr.mapLeaves([&](const Atom &leaf) {
          return isGiven(leaf.getValue()) ? IndexExpr(0) : IndexExpr(leaf);
        }))));
    if (!(conditions.back() == condition) && !implies(facts, conditions.back()))
      return std::nullopt;
  }
  return conditions;
}

/// Whether the threads of `loops`, the outermost first, can join their terms
/// before the first of them updates the element.
static bool canJoin(Aliasing &aliasing, const Access &update,
                    ArrayRef<ForOp> loops) {
  ForOp outermost = loops.front();
  auto isOpaque = [&](const IndexExpr &expr) {
    return expr.anyValue([&](Value value) {
      return !ForOp::getOwner(value) && variesIn(value, outermost->getBlock());
    });
  };
  for (Operation *op = update.op; op != outermost; op = op->getParentOp())
    if (!isa<ForOp, IfOp>(op->getParentOp()) || op->hasAttr(kWarpTileMark) ||
        getAnnotation(op, Intrinsic::kKey) ||
        op->getParentRegion() == update.domain.uncertain)
      return false;
  if (!isa<StoreOp>(update.op) || llvm::any_of(update.indices, isOpaque) ||
      llvm::any_of(update.domain.getConditions(),
                   [&](const Condition &c) { return isOpaque(c.expr); }) ||
      !getStartConditions(update,
                          llvm::map_to_vector(loops, [](ForOp loop) -> Value {
                            return loop.getInductionVar();
                          })))
    return false;
  return llvm::none_of(collectKnownAccesses(outermost),
                       [&](const Access &other) {
                         return other.reduction != update.op &&
                                findOrderedDependence(aliasing, update, other,
                                                      outermost->getBlock());
                       });
}

SmallVector<ThreadReduction> tir::findThreadReductions(const Kernel &kernel) {
  Aliasing aliasing;
  Accesses accesses = collectKnownAccesses(kernel.threads[0]);
  SmallVector<std::pair<StoreOp, SmallVector<ForOp>>> found;
  for (const Access &update : accesses) {
    if (update.reduction != update.op)
      continue;
    SmallVector<ForOp> loops;
    for (const Domain::Loop &around : update.domain.loops)
      if (ForOp loop = around.op;
          getAxis(loop, "threadIdx") &&
          llvm::any_of(accesses, [&](const Access &write) {
            return write.isWrite && write.buffer == update.buffer &&
                   loop->isAncestor(write.op) &&
                   findCarriedDependence(aliasing, write, update, loop);
          }))
        loops.push_back(loop);
    if (!loops.empty() && canJoin(aliasing, update, loops)) {
      found.emplace_back(cast<StoreOp>(update.op), loops);
      continue;
    }
    for (ForOp loop : loops)
      unbind(loop, "its threads do not all reduce into one element of " +
                       getBufferName(update.buffer) + ", from the first on");
  }
  SmallVector<ThreadReduction> reductions;
  for (const auto &[update, loops] : found) {
    Axes axes = 0;
    for (ForOp loop : loops)
      if (std::optional<unsigned> axis = getAxis(loop, "threadIdx"))
        axes |= 1U << *axis;
    if (axes != 0)
      reductions.push_back({update, axes});
  }
  return reductions;
}

/// Whether all that `loop` does to the buffer of `update`, beside that, is to
/// start it in its first iteration.
static bool onlyAccumulates(const Access &update, ForOp loop) {
  Aliasing aliasing;
  return llvm::all_of(collectKnownAccesses(loop), [&](const Access &other) {
    return other.reduction == update.op ||
           !aliasing.mayAlias(other.buffer, update.buffer) ||
           (other.isWrite && standsBefore(other.op, update.op) &&
            implies(other.domain.getFacts(),
                    Condition::equal(IndexExpr(loop.getInductionVar()), 0)));
  });
}

StoreOp tir::splitReduction(const Kernel &kernel, ThreadReduction &reduction) {
  StoreOp store = reduction.update;
  LoadOp load = getOldValue(store);
  Access update = collectAccesses(store).front();
  SmallVector<Value> variables;
  for (unsigned axis : llvm::seq(3U))
    if (reduction.axes & (1U << axis))
      variables.push_back(kernel.getThread(axis).asVariable());

  // The threads join as late as they can: after all the loops over the terms.
  Operation *place = store;
  SmallVector<Condition> conditions;
  for (Operation *next = store->getParentOp();
       next != kernel.threads[0] && isa<ForOp, IfOp>(next) &&
       place->getParentRegion() != update.domain.uncertain &&
       isAvailableAt(update.buffer, next);
       next = next->getParentOp()) {
    auto loop = dyn_cast<ForOp>(next);
    if (loop)
      variables.push_back(loop.getInductionVar());
    auto start = getStartConditions(update, variables);
    auto isKnown = [&](const IndexExpr &expr) {
      return !expr.anyValue(
          [&](Value value) { return !isAvailableAt(value, next); });
    };
    Aliasing aliasing;
    if (!start || !llvm::all_of(update.indices, isKnown) ||
        !llvm::all_of(*start,
                      [&](const Condition &c) { return isKnown(c.expr); }) ||
        (loop ? !onlyAccumulates(update, loop)
              : llvm::any_of(collectKnownAccesses(next), [&](auto &other) {
                  return standsBefore(store, other.op) &&
                         aliasing.mayAlias(other.buffer, update.buffer);
                })))
      break;
    place = next;
    conditions = *start;
  }

  Type type = load.getType();
  auto scalar = MemRefType::get({}, type);
  reduction.share = kernel.createBuffer("share", scalar, Scope::Local);
  reduction.total = kernel.createBuffer("total", scalar, Scope::Local);
  ImplicitLocOpBuilder b(store.getLoc(), store);
  b.setInsertionPointAfterValue(reduction.share);
  StoreOp::create(b, createIdentity(b, getKind(store), type), reduction.share,
                  ArrayRef<IndexExpr>());

  b.setInsertionPointAfter(place);
  reduction.join = gpu::BarrierOp::create(b);
  reduction.join->setAttr(kJoinMark, b.getUnitAttr());
  conditions = pruneImplied(conditions, Domain::of(place).getFacts());
  for (Condition &condition : conditions)
    condition.expr = toStorable(condition.expr, reduction.join);
  SmallVector<IndexExpr> element;
  for (const IndexExpr &index : update.indices)
    element.push_back(toStorable(index, reduction.join));
  if (!conditions.empty())
    b.setInsertionPointToStart(IfOp::create(b, conditions).getThenBlock());
  Value old = LoadOp::create(b, update.buffer, element);
  Value total = LoadOp::create(b, reduction.total, ArrayRef<IndexExpr>());
  auto result =
      StoreOp::create(b, combine(b, b.getLoc(), getKind(store), old, total),
                      update.buffer, element);

  for (Operation *half : {load.getOperation(), store.getOperation()}) {
    getBufferOperand(half)->set(reduction.share);
    cast<IndexedOpInterface>(half).setExprs({});
  }
  return result;
}

/// What the lane `lane ^ distance` has as `value`. A shuffle moves 32 bits.
static Value exchange(ImplicitLocOpBuilder &b, Value value, int64_t distance,
                      int64_t lanes) {
  auto shuffle = [&](Value word) {
    return gpu::ShuffleOp::create(b, word, static_cast<int32_t>(distance),
                                  static_cast<int32_t>(lanes),
                                  gpu::ShuffleMode::XOR)
        .getShuffleResult();
  };
  Type type = value.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
  auto through = [&](Value other) {
    return exchange(b, other, distance, lanes);
  };
  if (type.isF32() || type == i32)
    return shuffle(value);
  if (isa<ComplexType>(type)) {
    Value real = through(complex::ReOp::create(b, value));
    return complex::CreateOp::create(b, type, real,
                                     through(complex::ImOp::create(b, value)));
  }
  if (type.isIndex())
    return arith::IndexCastOp::create(
        b, type, through(arith::IndexCastOp::create(b, i64, value)));
  if (type.isFloat())
    return arith::BitcastOp::create(
        b, type,
        through(arith::BitcastOp::create(
            b, b.getIntegerType(type.getIntOrFloatBitWidth()), value)));
  if (type != i64)
    return arith::TruncIOp::create(
        b, type, shuffle(arith::ExtUIOp::create(b, i32, value)));
  auto half = [&](Value wide) -> Value {
    return arith::ExtUIOp::create(
        b, i64, shuffle(arith::TruncIOp::create(b, i32, wide)));
  };
  Value shift = arith::ConstantIntOp::create(b, i64, 32);
  Value low = half(value), high = half(arith::ShRUIOp::create(b, value, shift));
  return arith::OrIOp::create(b, low, arith::ShLIOp::create(b, high, shift));
}

void tir::emitJoin(const Kernel &kernel, const ThreadReduction &reduction) {
  ImplicitLocOpBuilder b(reduction.join->getLoc(), reduction.join);
  Kind kind = getKind(reduction.update);
  ArrayRef<IndexExpr> none;
  auto combine = [&](Value lhs, Value rhs) {
    return tir::combine(b, b.getLoc(), kind, lhs, rhs);
  };
  Value value = LoadOp::create(b, reduction.share, none);
  Value identity = createIdentity(b, kind, value.getType());
  StoreOp::create(b, identity, reduction.share, none);

  // Neighbours along x are lanes of one warp.
  int64_t threads =
      kernel.countThreads(0) * kernel.countThreads(1) * kernel.countThreads(2);
  int64_t lanes = 1;
  if ((reduction.axes & 1) &&
      (threads < Gpu::kWarpSize || threads % Gpu::kWarpSize == 0))
    lanes = std::gcd(kernel.countThreads(0), Gpu::kWarpSize);
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2)
    value = combine(
        value, exchange(b, value, distance, std::min(threads, Gpu::kWarpSize)));

  // What is left goes through shared memory: `parts` values for each result.
  IndexExpr part, result;
  int64_t parts = 1, results = 1;
  for (unsigned axis : llvm::seq(3U)) {
    bool isReduced = (reduction.axes & (1U << axis)) != 0;
    int64_t step = axis == 0 ? lanes : 1, &count = isReduced ? parts : results;
    IndexExpr &index = isReduced ? part : result;
    index = index + kernel.getThread(axis).floorDiv(step) * count;
    count *= kernel.countThreads(axis) / step;
  }
  StoreOp::create(b, parts == 1 ? value : identity, reduction.total, none);
  if (parts > 1) {
    Value table = kernel.createBuffer(
        "parts", MemRefType::get({parts, results}, value.getType()),
        Scope::Shared);
    auto whenZero = [&](const IndexExpr &index) {
      auto branch = IfOp::create(b, Condition::equal(index, 0));
      b.setInsertionPointToStart(branch.getThenBlock());
    };
    whenZero(kernel.getThread(0).mod(lanes));
    StoreOp::create(b, value, table, ArrayRef<IndexExpr>{part, result});
    b.setInsertionPoint(reduction.join);
    gpu::BarrierOp::create(b);
    whenZero(part + kernel.getThread(0).mod(lanes));
    auto loop = ForOp::create(b, "part", parts);
    b.setInsertionPointToStart(loop.getBody());
    Value sum = LoadOp::create(b, reduction.total, none);
    Value next = LoadOp::create(
        b, table,
        ArrayRef<IndexExpr>{IndexExpr(loop.getInductionVar()), result});
    StoreOp::create(b, combine(sum, next), reduction.total, none);
    // The next iteration of a loop around this fills the table again.
    b.setInsertionPoint(reduction.join);
    if (reduction.join->getBlock() != kernel.getBody())
      gpu::BarrierOp::create(b);
  }
  reduction.join->erase();
}
