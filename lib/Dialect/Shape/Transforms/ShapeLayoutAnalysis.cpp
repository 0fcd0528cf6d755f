//===- ShapeLayoutAnalysis.cpp - Shapes across control flow ---------------===//
//
// Upstream's data-flow framework is no use here: it runs constant propagation,
// and so the shape dialect's folders.
//
//===----------------------------------------------------------------------===//

#include "ShapeLayoutAnalysis.h"

#include "ExtentBuilder.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

bool tir::isShapeDialectType(Type type) {
  return isa<shape::ShapeDialect>(type.getDialect());
}

bool tir::isExtentTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 1 && tensor.getElementType().isIndex();
}

static bool holdsExtents(Type type) {
  return isa<shape::ShapeType, shape::ValueShapeType>(type) ||
         isExtentTensor(type);
}

bool tir::isShapeOp(Operation *op) {
  return op && isa_and_nonnull<shape::ShapeDialect>(op->getDialect());
}

//===----------------------------------------------------------------------===//
// Join points
//===----------------------------------------------------------------------===//

namespace {

/// How far the type at a join point may change.
enum class Retyping : uint8_t {
  /// Its ops cannot take more values than they have.
  SameCount,
  /// It is in a signature that others rely on.
  AnyRank,
  Full,
};

/// Values and operands that must have one type.
struct JoinPoint {
  SmallVector<Value> targets;
  SmallVector<OpOperand *> feeds;
  Retyping retyping = Retyping::Full;
  /// The type in which someone wants the value of a `!shape.value_shape`.
  Type wanted;
};

class JoinPoints {
public:
  explicit JoinPoints(ModuleOp module);

  std::deque<JoinPoint> all;
  DenseMap<void *, JoinPoint *> owners;

private:
  using Member = llvm::PointerUnion<Value, OpOperand *>;

  static Type getType(Member member) {
    auto *feed = dyn_cast<OpOperand *>(member);
    return (feed ? feed->get() : cast<Value>(member)).getType();
  }
  void link(Member first, Member second, Retyping retyping = Retyping::Full);
  void linkFunction(func::FuncOp function, ArrayRef<Operation *> users);
  void linkControlFlow(Operation *op);

  llvm::EquivalenceClasses<Member> classes;
  DenseMap<Member, Retyping> retypings;
};

} // namespace

void JoinPoints::link(Member first, Member second, Retyping retyping) {
  if (!holdsExtents(getType(first)))
    return;
  classes.unionSets(first, second);
  Retyping &least = retypings.try_emplace(first, retyping).first->second;
  least = std::min(least, retyping);
}

void JoinPoints::linkFunction(func::FuncOp function,
                              ArrayRef<Operation *> users) {
  Retyping retyping = function.isPublic() ? Retyping::AnyRank : Retyping::Full;
  SmallVector<func::ReturnOp> returns(function.getOps<func::ReturnOp>());
  if (!llvm::all_of(users, llvm::IsaPred<func::CallOp>))
    retyping = Retyping::SameCount;
  if (returns.empty() && function.getNumResults() > 0)
    retyping = Retyping::SameCount;

  for (Value argument : function.getArguments())
    link(argument, argument, users.empty() ? Retyping::AnyRank : retyping);
  for (func::ReturnOp exit : returns)
    for (OpOperand &result : exit->getOpOperands())
      link(&result, &returns[0]->getOpOperand(result.getOperandNumber()),
           retyping);
  for (Operation *call :
       llvm::make_filter_range(users, llvm::IsaPred<func::CallOp>)) {
    for (auto [operand, argument] :
         llvm::zip_equal(call->getOpOperands(), function.getArguments()))
      link(&operand, Value(argument));
    if (!returns.empty())
      for (auto [result, operand] :
           llvm::zip_equal(call->getResults(), returns[0]->getOpOperands()))
        link(Value(result), &operand);
  }
}

void JoinPoints::linkControlFlow(Operation *op) {
  // The ops that upstream's structural conversions can give more values.
  Retyping retyping =
      isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp, cf::BranchOp,
          cf::CondBranchOp, shape::AssumingOp>(op)
          ? Retyping::Full
          : Retyping::SameCount;
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<BlockArgument> argument =
              branch.getSuccessorBlockArgument(operand.getOperandNumber()))
        link(&operand, Value(*argument), retyping);

  if (auto reduce = dyn_cast<shape::ReduceOp>(op)) {
    Block &body = reduce.getRegion().front();
    for (auto [result, start, argument, next] : llvm::zip(
             op->getResults(), op->getOpOperands().drop_front(),
             body.getArguments().drop_front(2), body.back().getOpOperands()))
      for (Member member :
           std::initializer_list<Member>{&start, Value(argument), &next})
        link(Value(result), member);
    return;
  }
  if (!isa<RegionBranchOpInterface>(op))
    return;
  // By position, not by the interface: that leaves out the edges which
  // constant operands rule out, though their types must match all the same.
  auto linkAll = [&](MutableArrayRef<OpOperand> feeds, ValueRange targets) {
    for (auto [feed, target] :
         llvm::zip(feeds.take_back(targets.size()), targets))
      link(&feed, target, retyping);
  };
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    linkAll(op->getOpOperands(), loop.getBeforeArguments());
    linkAll(loop.getYieldOp()->getOpOperands(), loop.getBeforeArguments());
    linkAll(loop.getConditionOp()->getOpOperands(), loop.getAfterArguments());
    linkAll(loop.getConditionOp()->getOpOperands(), op->getResults());
  } else if (auto counted = dyn_cast<scf::ForOp>(op)) {
    linkAll(op->getOpOperands(), counted.getRegionIterArgs());
    linkAll(op->getOpOperands(), op->getResults());
    linkAll(counted.getBody()->back().getOpOperands(), op->getResults());
  } else if (retyping == Retyping::Full) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        linkAll(region.front().back().getOpOperands(), op->getResults());
  }
}

JoinPoints::JoinPoints(ModuleOp module) {
  SymbolTableCollection tables;
  SymbolUserMap symbolUsers(tables, module);
  module.walk([&](Operation *op) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (function && !function.isExternal())
      linkFunction(function, symbolUsers.getUsers(function));
    linkControlFlow(op);
  });
  for (const auto *leader : classes) {
    if (!leader->isLeader())
      continue;
    JoinPoint &point = all.emplace_back();
    for (Member member : classes.members(*leader)) {
      point.retyping =
          std::min(point.retyping, retypings.lookup_or(member, Retyping::Full));
      if (auto *feed = dyn_cast<OpOperand *>(member))
        owners[point.feeds.emplace_back(feed)] = &point;
      else
        owners[point.targets.emplace_back(cast<Value>(member))
                   .getAsOpaquePointer()] = &point;
    }
  }
}

//===----------------------------------------------------------------------===//
// Inference
//===----------------------------------------------------------------------===//

namespace {
/// What is known of a value that has been reached. `NoneType` as the payload
/// stands for types that do not mix.
struct ShapeLattice {
  int64_t rank = ShapedType::kDynamic;
  Type payload;

  bool hasRank() const { return ShapedType::isStatic(rank); }
  bool operator==(const ShapeLattice &other) const {
    return rank == other.rank && payload == other.payload;
  }
};
using Reached = DenseMap<Value, ShapeLattice>;
} // namespace

Type tir::joinPayloadTypes(Type first, Type second) {
  if (!first || !second || first == second)
    return first ? first : second;
  auto erase = [](Type type) -> Type {
    if (auto tensor = dyn_cast<TensorType>(type))
      return UnrankedTensorType::get(tensor.getElementType());
    if (auto buffer = dyn_cast<BaseMemRefType>(type))
      return UnrankedMemRefType::get(buffer.getElementType(),
                                     buffer.getMemorySpace());
    return type;
  };
  return erase(first) == erase(second) ? erase(first)
                                       : NoneType::get(first.getContext());
}

static ShapeLattice join(const ShapeLattice &first,
                         const ShapeLattice &second) {
  return {first.rank == second.rank ? first.rank : ShapedType::kDynamic,
          joinPayloadTypes(first.payload, second.payload)};
}

/// Passes the wish for the value of a `!shape.value_shape` back to its sources.
static void markWanted(ModuleOp module, JoinPoints &points) {
  SmallVector<std::pair<Value, Type>> pending;
  module.walk([&](Operation *op) {
    if (isa<shape::ValueOfOp>(op))
      pending.emplace_back(op->getOperand(0), op->getResult(0).getType());
    else if (isa<shape::ValueAsShapeOp>(op))
      pending.emplace_back(op->getOperand(0),
                           shape::getExtentTensorType(op->getContext()));
  });
  for (DenseSet<std::pair<Value, Type>> seen; !pending.empty();) {
    auto [value, type] = pending.pop_back_val();
    if (!isa<shape::ValueShapeType>(value.getType()) ||
        !seen.insert({value, type}).second)
      continue;
    if (JoinPoint *point = points.owners.lookup(value.getAsOpaquePointer())) {
      point->wanted = joinPayloadTypes(point->wanted, type);
      for (OpOperand *feed : point->feeds)
        pending.emplace_back(feed->get(), type);
    } else if (Operation *op = value.getDefiningOp()) {
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, type);
    }
  }
}

/// What the lowering of the op of `result` will know of it. Nothing while an
/// operand has not been reached.
static std::optional<ShapeLattice> infer(OpResult result,
                                         const Reached &reached) {
  Operation *op = result.getOwner();
  SmallVector<ShapeLattice> inputs;
  for (Value operand : op->getOperands()) {
    if (!holdsExtents(operand.getType()))
      continue;
    auto known = reached.find(operand);
    if (known == reached.end())
      return std::nullopt;
    inputs.push_back(known->second);
  }
  constexpr int64_t kUnknown = ShapedType::kDynamic;
  auto combine = [&](auto operation) {
    int64_t rank = 0;
    for (const ShapeLattice &input : inputs) {
      if (!input.hasRank())
        return kUnknown;
      rank = operation(rank, input.rank);
    }
    return rank;
  };
  auto ofFirstOperand = [&]() -> ShapeLattice {
    auto type = dyn_cast<ShapedType>(skipCasts(op->getOperand(0)).getType());
    if (!type)
      return inputs[0];
    return {type.hasRank() ? type.getRank() : kUnknown,
            op->getOperand(0).getType()};
  };
  if (isa<shape::WithOp>(op))
    return ofFirstOperand();
  if (isa<arith::SelectOp>(op) && op->getOperand(0).getType().isInteger(1))
    return join(inputs[0], inputs[1]);

  return ShapeLattice{
      llvm::TypeSwitch<Operation *, int64_t>(op)
          .Case([](shape::ConstShapeOp constant) {
            return constant.getShape().size();
          })
          .Case([&](shape::FromExtentsOp) { return op->getNumOperands(); })
          .Case([&](shape::ShapeOfOp) { return ofFirstOperand().rank; })
          .Case([&](shape::ConcatOp) { return combine(std::plus<>()); })
          .Case([&](shape::BroadcastOp) {
            return combine([](int64_t a, int64_t b) { return std::max(a, b); });
          })
          .Case([&](shape::SplitAtOp split) {
            APInt constant;
            int64_t rank = inputs[0].rank;
            if (!inputs[0].hasRank() ||
                !matchPattern(split.getIndex(), m_ConstantInt(&constant)))
              return kUnknown;
            int64_t at = constant.getSExtValue();
            at = std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
            return result == split.getHead() ? at : rank - at;
          })
          .Case([&](shape::ValueAsShapeOp) {
            auto type =
                dyn_cast_if_present<RankedTensorType>(ofFirstOperand().payload);
            return type && type.getRank() == 1 ? type.getDimSize(0) : kUnknown;
          })
          .Case<shape::AnyOp, shape::MeetOp, shape::MaxOp, shape::MinOp,
                shape::FromExtentTensorOp, shape::ToExtentTensorOp,
                shape::DebugPrintOp, tensor::CastOp>([&](Operation *) {
            auto *known =
                llvm::find_if(inputs, std::mem_fn(&ShapeLattice::hasRank));
            return known == inputs.end() ? kUnknown : known->rank;
          })
          .Default(kUnknown),
      nullptr};
}

static Reached propagate(ModuleOp module, const JoinPoints &points) {
  Reached reached;
  SmallVector<Value> pending;
  auto raise = [&](Value value, ShapeLattice lattice) {
    if (auto type = dyn_cast<RankedTensorType>(value.getType());
        type && type.hasStaticShape())
      lattice.rank = type.getDimSize(0);
    if (lattice.rank > kMaxKnownRank)
      lattice.rank = ShapedType::kDynamic;
    auto [place, isNew] = reached.try_emplace(value, lattice);
    lattice = join(place->second, lattice);
    if (isNew || !(lattice == place->second))
      pending.push_back(value);
    place->second = lattice;
  };
  auto isTarget = [&](Value value) {
    return points.owners.contains(value.getAsOpaquePointer());
  };
  auto update = [&](Operation *op) {
    for (OpResult result : op->getResults())
      if (holdsExtents(result.getType()) && !isTarget(result))
        if (std::optional<ShapeLattice> lattice = infer(result, reached))
          raise(result, *lattice);
  };

  module.walk(update);
  module.walk([&](Block *block) {
    for (Value argument : block->getArguments())
      if (holdsExtents(argument.getType()) && !isTarget(argument))
        raise(argument, {});
  });
  for (const JoinPoint &point : points.all)
    if (point.retyping != Retyping::Full)
      for (Value target : point.targets)
        raise(target, {ShapedType::kDynamic,
                       point.feeds.empty() ? point.wanted : nullptr});
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    for (OpOperand &use : value.getUses()) {
      if (JoinPoint *point = points.owners.lookup(&use))
        for (Value target : point->targets)
          raise(target, reached.lookup(value));
      update(use.getOwner());
    }
  }
  return reached;
}

ShapeLayoutAnalysis::ShapeLayoutAnalysis(ModuleOp module) {
  JoinPoints points(module);
  markWanted(module, points);
  Reached reached = propagate(module, points);
  for (const JoinPoint &point : points.all) {
    SmallVector<Value> values = point.targets;
    for (OpOperand *feed : point.feeds)
      values.push_back(feed->get());
    std::optional<ShapeLattice> all;
    for (Value value : values)
      if (auto known = reached.find(value); known != reached.end())
        all = all ? join(*all, known->second) : known->second;

    ShapeLayout layout;
    if (all && all->hasRank() && point.retyping == Retyping::Full)
      layout.rank = all->rank;
    if (all && point.wanted && point.retyping != Retyping::SameCount &&
        !isa_and_nonnull<NoneType>(all->payload))
      layout.payload = all->payload;
    // A tensor of indices may be plain data, which stays as it is.
    if (isExtentTensor(values[0].getType()) &&
        (!layout.rank || llvm::none_of(values, [](Value value) {
          return isShapeOp(skipCasts(value).getDefiningOp()) ||
                 llvm::any_of(value.getUsers(), isShapeOp);
        })))
      continue;
    const ShapeLayout *stored = &storage.emplace_back(layout);
    for (Value target : point.targets)
      layouts[target.getAsOpaquePointer()] = stored;
    for (OpOperand *feed : point.feeds)
      layouts[feed] = stored;
  }
}

void ShapeLayoutAnalysis::copy(const IRMapping &mapping) {
  for (auto [original, copy] : mapping.getValueMap())
    if (const ShapeLayout *layout = find(original))
      layouts[copy.getAsOpaquePointer()] = layout;
  for (auto [original, copy] : mapping.getOperationMap())
    for (auto [from, to] :
         llvm::zip_equal(original->getOpOperands(), copy->getOpOperands()))
      if (const ShapeLayout *layout = find(from))
        layouts[&to] = layout;
}
