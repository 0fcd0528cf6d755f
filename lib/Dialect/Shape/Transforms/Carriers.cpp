//===- Carriers.cpp - How shapes cross calls and control flow -------------===//
//
// Upstream's data-flow framework is no use here: it runs constant propagation,
// and so the shape dialect's folders.
//
//===----------------------------------------------------------------------===//

#include "Carriers.h"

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
// Junctions
//===----------------------------------------------------------------------===//

namespace {

/// How much a junction may change.
enum class Freedom : uint8_t {
  /// Its ops cannot take more values than they have.
  SameCount,
  /// It is in a signature that others rely on.
  AnyRank,
  Full,
};

/// Values and operands that must have one type.
struct Junction {
  SmallVector<Value> targets;
  SmallVector<OpOperand *> feeds;
  Freedom freedom = Freedom::Full;
  /// The type in which someone wants the value of a `!shape.value_shape`.
  Type wanted;
};

class Junctions {
public:
  explicit Junctions(ModuleOp module);

  std::deque<Junction> all;
  DenseMap<void *, Junction *> owners;

private:
  using Member = llvm::PointerUnion<Value, OpOperand *>;

  static Type getType(Member member) {
    auto *feed = dyn_cast<OpOperand *>(member);
    return (feed ? feed->get() : cast<Value>(member)).getType();
  }
  void link(Member first, Member second, Freedom freedom = Freedom::Full);
  void linkFunction(func::FuncOp function, ArrayRef<Operation *> users);
  void linkControlFlow(Operation *op);

  llvm::EquivalenceClasses<Member> classes;
  DenseMap<Member, Freedom> freedoms;
};

} // namespace

void Junctions::link(Member first, Member second, Freedom freedom) {
  if (!holdsExtents(getType(first)))
    return;
  classes.unionSets(first, second);
  Freedom &least = freedoms.try_emplace(first, freedom).first->second;
  least = std::min(least, freedom);
}

void Junctions::linkFunction(func::FuncOp function,
                             ArrayRef<Operation *> users) {
  Freedom freedom = function.isPublic() ? Freedom::AnyRank : Freedom::Full;
  SmallVector<func::ReturnOp> returns(function.getOps<func::ReturnOp>());
  if (!llvm::all_of(users, llvm::IsaPred<func::CallOp>))
    freedom = Freedom::SameCount;
  if (returns.empty() && function.getNumResults() > 0)
    freedom = Freedom::SameCount;

  for (Value argument : function.getArguments())
    link(argument, argument, users.empty() ? Freedom::AnyRank : freedom);
  for (func::ReturnOp exit : returns)
    for (OpOperand &result : exit->getOpOperands())
      link(&result, &returns[0]->getOpOperand(result.getOperandNumber()),
           freedom);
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

void Junctions::linkControlFlow(Operation *op) {
  // The ops that upstream's structural conversions can give more values.
  Freedom freedom = isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp,
                        cf::BranchOp, cf::CondBranchOp, shape::AssumingOp>(op)
                        ? Freedom::Full
                        : Freedom::SameCount;
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<BlockArgument> argument =
              branch.getSuccessorBlockArgument(operand.getOperandNumber()))
        link(&operand, Value(*argument), freedom);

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
      link(&feed, target, freedom);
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
  } else if (freedom == Freedom::Full) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        linkAll(region.front().back().getOpOperands(), op->getResults());
  }
}

Junctions::Junctions(ModuleOp module) {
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
    Junction &junction = all.emplace_back();
    for (Member member : classes.members(*leader)) {
      junction.freedom =
          std::min(junction.freedom, freedoms.lookup_or(member, Freedom::Full));
      if (auto *feed = dyn_cast<OpOperand *>(member))
        owners[junction.feeds.emplace_back(feed)] = &junction;
      else
        owners[junction.targets.emplace_back(cast<Value>(member))
                   .getAsOpaquePointer()] = &junction;
    }
  }
}

//===----------------------------------------------------------------------===//
// Inference
//===----------------------------------------------------------------------===//

namespace {
/// What is known of a value that has been reached. `NoneType` as the payload
/// stands for types that do not mix.
struct Knowledge {
  int64_t rank = ShapedType::kDynamic;
  Type payload;

  bool hasRank() const { return ShapedType::isStatic(rank); }
  bool operator==(const Knowledge &other) const {
    return rank == other.rank && payload == other.payload;
  }
};
using Reached = DenseMap<Value, Knowledge>;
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

static Knowledge join(const Knowledge &first, const Knowledge &second) {
  return {first.rank == second.rank ? first.rank : ShapedType::kDynamic,
          joinPayloadTypes(first.payload, second.payload)};
}

/// Passes the wish for the value of a `!shape.value_shape` back to its sources.
static void markWanted(ModuleOp module, Junctions &junctions) {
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
    if (Junction *junction =
            junctions.owners.lookup(value.getAsOpaquePointer())) {
      junction->wanted = joinPayloadTypes(junction->wanted, type);
      for (OpOperand *feed : junction->feeds)
        pending.emplace_back(feed->get(), type);
    } else if (Operation *op = value.getDefiningOp()) {
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, type);
    }
  }
}

/// What the lowering of the op of `result` will know of it. Nothing while an
/// operand has not been reached.
static std::optional<Knowledge> infer(OpResult result, const Reached &reached) {
  Operation *op = result.getOwner();
  SmallVector<Knowledge> inputs;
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
    for (const Knowledge &input : inputs) {
      if (!input.hasRank())
        return kUnknown;
      rank = operation(rank, input.rank);
    }
    return rank;
  };
  auto ofFirstOperand = [&]() -> Knowledge {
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

  return Knowledge{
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
                llvm::find_if(inputs, std::mem_fn(&Knowledge::hasRank));
            return known == inputs.end() ? kUnknown : known->rank;
          })
          .Default(kUnknown),
      nullptr};
}

static Reached propagate(ModuleOp module, const Junctions &junctions) {
  Reached reached;
  SmallVector<Value> pending;
  auto raise = [&](Value value, Knowledge knowledge) {
    if (auto type = dyn_cast<RankedTensorType>(value.getType());
        type && type.hasStaticShape())
      knowledge.rank = type.getDimSize(0);
    if (knowledge.rank > kMaxKnownRank)
      knowledge.rank = ShapedType::kDynamic;
    auto [place, isNew] = reached.try_emplace(value, knowledge);
    knowledge = join(place->second, knowledge);
    if (isNew || !(knowledge == place->second))
      pending.push_back(value);
    place->second = knowledge;
  };
  auto isTarget = [&](Value value) {
    return junctions.owners.contains(value.getAsOpaquePointer());
  };
  auto update = [&](Operation *op) {
    for (OpResult result : op->getResults())
      if (holdsExtents(result.getType()) && !isTarget(result))
        if (std::optional<Knowledge> knowledge = infer(result, reached))
          raise(result, *knowledge);
  };

  module.walk(update);
  module.walk([&](Block *block) {
    for (Value argument : block->getArguments())
      if (holdsExtents(argument.getType()) && !isTarget(argument))
        raise(argument, {});
  });
  for (const Junction &junction : junctions.all)
    if (junction.freedom != Freedom::Full)
      for (Value target : junction.targets)
        raise(target, {ShapedType::kDynamic,
                       junction.feeds.empty() ? junction.wanted : nullptr});
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    for (OpOperand &use : value.getUses()) {
      if (Junction *junction = junctions.owners.lookup(&use))
        for (Value target : junction->targets)
          raise(target, reached.lookup(value));
      update(use.getOwner());
    }
  }
  return reached;
}

Carriers::Carriers(ModuleOp module) {
  Junctions junctions(module);
  markWanted(module, junctions);
  Reached reached = propagate(module, junctions);
  for (const Junction &junction : junctions.all) {
    SmallVector<Value> values = junction.targets;
    for (OpOperand *feed : junction.feeds)
      values.push_back(feed->get());
    std::optional<Knowledge> all;
    for (Value value : values)
      if (auto known = reached.find(value); known != reached.end())
        all = all ? join(*all, known->second) : known->second;

    Carrier carrier;
    if (all && all->hasRank() && junction.freedom == Freedom::Full)
      carrier.rank = all->rank;
    if (all && junction.wanted && junction.freedom != Freedom::SameCount &&
        !isa_and_nonnull<NoneType>(all->payload))
      carrier.payload = all->payload;
    // A tensor of indices may be plain data, which stays as it is.
    if (isExtentTensor(values[0].getType()) &&
        (!carrier.rank || llvm::none_of(values, [](Value value) {
          return isShapeOp(skipCasts(value).getDefiningOp()) ||
                 llvm::any_of(value.getUsers(), isShapeOp);
        })))
      continue;
    const Carrier *stored = &storage.emplace_back(carrier);
    for (Value target : junction.targets)
      carriers[target.getAsOpaquePointer()] = stored;
    for (OpOperand *feed : junction.feeds)
      carriers[feed] = stored;
  }
}

void Carriers::copy(const IRMapping &mapping) {
  for (auto [original, copy] : mapping.getValueMap())
    if (const Carrier *carrier = find(original))
      carriers[copy.getAsOpaquePointer()] = carrier;
  for (auto [original, copy] : mapping.getOperationMap())
    for (auto [from, to] :
         llvm::zip_equal(original->getOpOperands(), copy->getOpOperands()))
      if (const Carrier *carrier = find(from))
        carriers[&to] = carrier;
}
