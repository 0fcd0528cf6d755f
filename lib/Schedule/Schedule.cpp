//===- Schedule.cpp - The primitives, with handles and a trace ------------===//

#include "tir/Schedule/Schedule.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

/// The table of handles, and the trace.
class Schedule::State {
public:
  explicit State(Operation *root) : rewriter(root->getContext()), ops{root} {}

  State(const State &other, const IRMapping &mapping)
      : State(mapping.lookup(other.ops[Trace::kRoot])) {
    trace = other.trace;
    owners = other.owners;
    for (Operation *op : llvm::drop_begin(other.ops)) {
      if (op)
        ids[mapping.lookup(op)].push_back(ops.size());
      ops.push_back(op ? mapping.lookup(op) : nullptr);
    }
  }

  /// A new handle to a loop or block.
  unsigned add(Operation *op) {
    auto block = dyn_cast<BlockOp>(op);
    trace.names.push_back(
        (block ? block.getBlockName() : cast<ForOp>(op).getLoopName()).str());
    ids[op].push_back(ops.size());
    ops.push_back(op);
    owners.push_back(identity);
    return ops.size() - 1;
  }

  /// A handle to `op`. If it has none, the trace gets a step that finds it.
  unsigned find(Operation *op) {
    if (auto known = ids.find(op); known != ids.end())
      return known->second.back();
    Query query = getQuery(ops[Trace::kRoot], op);
    Trace::Step step = {isa<BlockOp>(op) ? "get_block" : "get_loop",
                        {Trace::kRoot},
                        {{"name", rewriter.getStringAttr(query.name)}},
                        {add(op)}};
    if (query.function)
      step.attributes.emplace_back("function",
                                   rewriter.getStringAttr(*query.function));
    if (query.nth)
      step.attributes.emplace_back(
          "nth", rewriter.getI64IntegerAttr(static_cast<int64_t>(*query.nth)));
    trace.steps.push_back(step);
    return step.outputs.front();
  }

  void forget(Operation *op) {
    for (unsigned id : ids.lookup(op))
      ops[id] = nullptr;
    ids.erase(op);
  }

  template <typename OpTy>
  Outcome<OpTy> get(const Handle<OpTy> &handle) const {
    Location loc = ops[Trace::kRoot]->getLoc();
    if (handle.id >= owners.size() || handle.owner != owners[handle.id])
      return Refusal(loc) << "the handle belongs to another schedule";
    if (!ops[handle.id])
      return Refusal(loc) << "the handle to '" << trace.names[handle.id]
                          << "' is dead: an earlier step replaced it";
    return cast<OpTy>(ops[handle.id]);
  }

  IRRewriter rewriter;
  OpBuilder::Listener *listener = nullptr;
  Trace trace;
  /// By handle; null where the op is gone.
  std::vector<Operation *> ops;
  DenseMap<Operation *, SmallVector<unsigned, 1>> ids;
  /// Kept alive by handles, so that no later schedule gets its address.
  std::shared_ptr<const void> identity = std::make_shared<char>();
  /// By handle: the identity of the schedule that made it.
  std::vector<std::shared_ptr<const void>> owners = {identity};
};

/// One call of a primitive: opens its handles, then runs and records it.
class Schedule::Call : RewriterBase::ForwardingListener {
public:
  Call(State &state, StringRef primitive)
      : ForwardingListener(state.listener), state(state) {
    step.primitive = primitive;
  }

  /// The op of `handle`, or null, in which case `run` refuses.
  template <typename OpTy>
  OpTy open(const Handle<OpTy> &handle) {
    Outcome<OpTy> op = state.get(handle);
    step.inputs.push_back(handle.id);
    if (!op.isRefused())
      return *op;
    failure = op.getRefusal();
    return nullptr;
  }
  ForOp open(const std::optional<LoopHandle> &handle) {
    return handle ? open(*handle) : nullptr;
  }
  Loops open(ArrayRef<LoopHandle> handles) {
    return llvm::map_to_vector(handles,
                               [&](auto &handle) { return open(handle); });
  }

  Call &with(StringRef name, Attribute value) {
    step.attributes.emplace_back(name, value);
    return *this;
  }

  /// Calls `primitive(rewriter, arguments...)`.
  template <typename Primitive, typename... Arguments>
  auto run(Primitive primitive, const Arguments &...arguments) {
    using Result = decltype(wrap(*primitive(state.rewriter, arguments...)));
    if (failure)
      return Outcome<Result>(*failure);
    state.rewriter.setListener(this);
    auto outcome = primitive(state.rewriter, arguments...);
    state.rewriter.setListener(nullptr);
    if (outcome.isRefused())
      return Outcome<Result>(outcome.getRefusal());
    Result result = wrap(*outcome);
    state.trace.steps.push_back(step);
    return Outcome<Result>(result);
  }

private:
  void notifyOperationErased(Operation *op) override {
    state.forget(op);
    ForwardingListener::notifyOperationErased(op);
  }

  static std::monostate wrap(std::monostate nothing) { return nothing; }
  template <typename OpTy>
  Handle<OpTy> wrap(OpTy op) {
    return {state.identity, step.outputs.emplace_back(state.add(op))};
  }
  LoopHandles wrap(const Loops &loops) {
    return llvm::map_to_vector(loops, [&](ForOp loop) { return wrap(loop); });
  }

  State &state;
  Trace::Step step;
  std::optional<Refusal> failure;
};

Schedule::Schedule(Operation *root) : state(std::make_unique<State>(root)) {}
Schedule::Schedule(const Schedule &other, const IRMapping &mapping)
    : state(std::make_unique<State>(*other.state, mapping)) {}
Schedule::~Schedule() = default;

const Trace &Schedule::getTrace() const { return state->trace; }

void Schedule::setListener(OpBuilder::Listener *listener) {
  state->listener = listener;
}

LoopHandle Schedule::getHandle(ForOp loop) {
  unsigned id = state->find(loop);
  return {state->owners[id], id};
}

BlockHandle Schedule::getHandle(BlockOp block) {
  unsigned id = state->find(block);
  return {state->owners[id], id};
}

Outcome<ForOp> Schedule::get(const LoopHandle &loop) const {
  return state->get(loop);
}

Outcome<BlockOp> Schedule::get(const BlockHandle &block) const {
  return state->get(block);
}

Outcome<BlockHandle> Schedule::getBlock(const Query &query) {
  Outcome<BlockOp> block = tir::getBlock(state->ops[Trace::kRoot], query);
  if (block.isRefused())
    return block.getRefusal();
  return getHandle(*block);
}

Outcome<LoopHandle> Schedule::getLoop(const Query &query) {
  Outcome<ForOp> loop = tir::getLoop(state->ops[Trace::kRoot], query);
  if (loop.isRefused())
    return loop.getRefusal();
  return getHandle(*loop);
}

Outcome<LoopHandles> Schedule::getLoops(const BlockHandle &block) {
  Call call(*state, "get_loops");
  auto lookUp = [](RewriterBase &, BlockOp op) -> Outcome<Loops> {
    return tir::getLoops(op);
  };
  return call.run(lookUp, call.open(block));
}

Outcome<LoopHandles> Schedule::split(const LoopHandle &loop,
                                     ArrayRef<std::optional<int64_t>> factors) {
  SmallVector<int64_t> recorded;
  for (std::optional<int64_t> factor : factors)
    recorded.push_back(factor.value_or(Trace::kInferredFactor));
  Call call(*state, "split");
  call.with("factors", state->rewriter.getDenseI64ArrayAttr(recorded));
  return call.run(tir::split, call.open(loop), factors);
}

Outcome<LoopHandle> Schedule::fuse(ArrayRef<LoopHandle> loops) {
  Call call(*state, "fuse");
  return call.run(tir::fuse, call.open(loops));
}

Outcome<> Schedule::reorder(ArrayRef<LoopHandle> loops) {
  Call call(*state, "reorder");
  return call.run(tir::reorder, call.open(loops));
}

template <typename Call, typename Primitive>
static Outcome<> place(Call call, Primitive primitive, const BlockHandle &block,
                       const LoopHandle &loop, bool preserveUnitLoops) {
  BlockOp op = call.open(block);
  if (op && preserveUnitLoops)
    call.with("preserve_unit_loops", UnitAttr::get(op.getContext()));
  return call.run(primitive, op, call.open(loop), preserveUnitLoops);
}

Outcome<> Schedule::computeAt(const BlockHandle &block, const LoopHandle &loop,
                              bool preserveUnitLoops) {
  return place(Call(*state, "compute_at"), tir::computeAt, block, loop,
               preserveUnitLoops);
}

Outcome<> Schedule::reverseComputeAt(const BlockHandle &block,
                                     const LoopHandle &loop,
                                     bool preserveUnitLoops) {
  return place(Call(*state, "reverse_compute_at"), tir::reverseComputeAt, block,
               loop, preserveUnitLoops);
}

template <typename Call, typename Primitive>
static Outcome<BlockHandle>
cache(Call call, Primitive primitive, const BlockHandle &block, uint64_t index,
      Scope scope, const std::optional<LoopHandle> &at) {
  BlockOp op = call.open(block);
  if (op)
    call.with("index",
              Builder(op).getI64IntegerAttr(static_cast<int64_t>(index)))
        .with("scope", ScopeAttr::get(op.getContext(), scope));
  return call.run(primitive, op, index, scope, call.open(at));
}

Outcome<BlockHandle> Schedule::cacheRead(const BlockHandle &block,
                                         uint64_t index, Scope scope,
                                         const std::optional<LoopHandle> &at) {
  return cache(Call(*state, "cache_read"), tir::cacheRead, block, index, scope,
               at);
}

Outcome<BlockHandle> Schedule::cacheWrite(const BlockHandle &block,
                                          uint64_t index, Scope scope,
                                          const std::optional<LoopHandle> &at) {
  return cache(Call(*state, "cache_write"), tir::cacheWrite, block, index,
               scope, at);
}

Outcome<BlockHandle> Schedule::decomposeReduction(const BlockHandle &block,
                                                  const LoopHandle &loop) {
  Call call(*state, "decompose_reduction");
  BlockOp op = call.open(block);
  return call.run(tir::decomposeReduction, op, call.open(loop));
}

Outcome<> Schedule::parallel(const LoopHandle &loop) {
  Call call(*state, "parallel");
  return call.run(tir::parallel, call.open(loop));
}

Outcome<> Schedule::vectorize(const LoopHandle &loop) {
  Call call(*state, "vectorize");
  return call.run(tir::vectorize, call.open(loop));
}

Outcome<> Schedule::unroll(const LoopHandle &loop) {
  Call call(*state, "unroll");
  return call.run(tir::unroll, call.open(loop));
}
