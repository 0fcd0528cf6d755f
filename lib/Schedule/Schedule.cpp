//===- Schedule.cpp - Handles and the trace -------------------------------===//

#include "Call.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

//===----------------------------------------------------------------------===//
// State
//===----------------------------------------------------------------------===//

Schedule::State::State(const State &other, const IRMapping &mapping)
    : State(mapping.lookup(other.ops[Trace::kRoot])) {
  trace = other.trace;
  random = other.random;
  owners = other.owners;
  for (Operation *op : llvm::drop_begin(other.ops))
    ops.push_back(op ? mapping.lookup(op) : nullptr);
  for (const auto &[op, known] : other.ids)
    ids[mapping.lookup(op)] = known;
}

AnyHandle Schedule::State::add(Kind kind, Operation *op) {
  auto block = dyn_cast_if_present<BlockOp>(op);
  auto loop = dyn_cast_if_present<ForOp>(op);
  StringRef name = block  ? block.getBlockName()
                   : loop ? loop.getLoopName()
                   : op   ? "function"
                          : "drawn";
  trace.results.push_back({kind, name.str()});
  if (op)
    ids[op].push_back(ops.size());
  ops.push_back(op);
  owners.push_back(identity);
  return {identity, static_cast<unsigned>(ops.size() - 1)};
}

/// The ops of the same sort that precede `op` in the text of `scope`.
static uint64_t countBefore(Operation *op, Operation *scope) {
  uint64_t count = 0;
  scope->walk<WalkOrder::PreOrder>([&](Operation *other) {
    count += other != op && other->getName() == op->getName();
    return other == op ? WalkResult::interrupt() : WalkResult::advance();
  });
  return count;
}

AnyHandle Schedule::State::find(Operation *op) {
  Kind kind = isa<ForOp>(op) ? Kind::Loop : Kind::Block;
  // A sampled location may be this op too, but need not be in a replay.
  SmallVector<unsigned, 1> known = ids.lookup(op);
  for (unsigned id : llvm::reverse(known))
    if (trace.results[id].kind == kind)
      return {owners[id], id};
  Query query = getQuery(ops[Trace::kRoot], op);
  AnyHandle handle = add(kind, op);
  Trace::Step step = {kind == Kind::Block ? "get_block" : "get_loop",
                      {Trace::kRoot},
                      {{"name", rewriter.getStringAttr(query.name)}},
                      {handle.id}};
  if (query.function)
    step.attributes.emplace_back("function",
                                 rewriter.getStringAttr(*query.function));
  if (query.nth)
    step.attributes.emplace_back(
        "nth", rewriter.getI64IntegerAttr(static_cast<int64_t>(*query.nth)));
  if (auto function = op->getParentOfType<FunctionOpInterface>())
    step.place = {function.getName().str(), countBefore(op, function)};
  trace.steps.push_back(step);
  return handle;
}

void Schedule::State::append(const Trace &other, StringRef function) {
  unsigned shift = ops.size() - 1;
  llvm::append_range(trace.results, llvm::drop_begin(other.results));
  ops.resize(trace.results.size(), nullptr);
  owners.resize(trace.results.size(), identity);
  for (Trace::Step step : other.steps) {
    if (llvm::is_contained(step.inputs, Trace::kRoot) &&
        !NamedAttrList(step.attributes).get("function"))
      step.attributes.insert(step.attributes.begin() + 1,
                             {"function", rewriter.getStringAttr(function)});
    for (unsigned &handle : llvm::concat<unsigned>(step.inputs, step.outputs))
      handle += handle == Trace::kRoot ? 0 : shift;
    trace.steps.push_back(step);
  }
}

void Schedule::State::forget(Operation *op) {
  for (unsigned id : ids.lookup(op))
    ops[id] = nullptr;
  ids.erase(op);
}

bool Schedule::State::owns(const AnyHandle &handle) const {
  return handle.id < owners.size() && handle.owner == owners[handle.id];
}

Outcome<Operation *> Schedule::State::get(const AnyHandle &handle) const {
  Location loc = ops[Trace::kRoot]->getLoc();
  if (!owns(handle))
    return Refusal(loc) << "the handle belongs to another schedule";
  if (!ops[handle.id])
    return Refusal(loc) << "the handle to '" << trace.results[handle.id].name
                        << "' is dead: an earlier step replaced it";
  return ops[handle.id];
}

//===----------------------------------------------------------------------===//
// Call
//===----------------------------------------------------------------------===//

auto Schedule::Call::with(StringRef name, Attribute value) -> Call & {
  if (value)
    step.attributes.emplace_back(name, value);
  return *this;
}

auto Schedule::Call::with(StringRef name, int64_t value) -> Call & {
  return with(name, state.rewriter.getI64IntegerAttr(value));
}

auto Schedule::Call::with(StringRef name, StringRef value) -> Call & {
  return with(name, Attribute(state.rewriter.getStringAttr(value)));
}

auto Schedule::Call::with(StringRef name, ArrayRef<int64_t> values) -> Call & {
  return with(name, Attribute(state.rewriter.getDenseI64ArrayAttr(values)));
}

auto Schedule::Call::with(StringRef name, AffineMap map) -> Call & {
  return with(name, Attribute(AffineMapAttr::get(map)));
}

auto Schedule::Call::with(StringRef name, Scope scope) -> Call & {
  return with(name,
              Attribute(ScopeAttr::get(state.rewriter.getContext(), scope)));
}

auto Schedule::Call::withFlag(StringRef name, bool isSet) -> Call & {
  return isSet ? with(name, state.rewriter.getUnitAttr()) : *this;
}

void Schedule::Call::notifyOperationErased(Operation *op) {
  state.forget(op);
  ForwardingListener::notifyOperationErased(op);
}

Refusal Schedule::Call::explain(Refusal refusal, const WorkLimit &limit) {
  Location loc = refusal.getMessage().loc;
  if (!limit.wasReached())
    return refusal;
  return std::move(refusal)
         << Note{loc, "the analysis ran out of its budget, so the step may be "
                      "legal, but is not proved to be"};
}

int64_t Schedule::Call::open(const Number &number) {
  if (number.source && isDrawn(number))
    step.inputs.push_back(number.source->id);
  return number.value;
}

SmallVector<std::optional<int64_t>>
Schedule::Call::open(const Factors &factors) {
  SmallVector<std::optional<int64_t>> values;
  SmallVector<int64_t> recorded;
  for (const std::optional<Number> &factor : factors) {
    bool isInferred =
        !factor || (factor->source && factor->value == kInferredFactor);
    int64_t value = factor ? open(*factor) : kInferredFactor;
    values.push_back(isInferred ? std::nullopt : std::optional(value));
    recorded.push_back(factor && isDrawn(*factor) ? ShapedType::kDynamic
                                                  : value);
  }
  with("factors", ArrayRef(recorded));
  return values;
}

AnyHandle Schedule::Call::addOutput(State::Kind kind, Operation *op) {
  AnyHandle handle = state.add(kind, op);
  step.outputs.push_back(handle.id);
  return handle;
}

Number Schedule::Call::wrap(int64_t value) {
  Number number = value;
  number.source = addOutput(State::Kind::Number, nullptr);
  return number;
}

//===----------------------------------------------------------------------===//
// Schedule
//===----------------------------------------------------------------------===//

Schedule::Schedule(Operation *root) : state(std::make_unique<State>(root)) {}

Schedule::Schedule(const Schedule &other, const IRMapping &mapping)
    : state(std::make_unique<State>(*other.state, mapping)) {}

Schedule::~Schedule() = default;

const Trace &Schedule::getTrace() const { return state->trace; }

void Schedule::setListener(OpBuilder::Listener *listener) {
  state->listener = listener;
}

void Schedule::adopt(const Schedule &other, FunctionOpInterface copy,
                     FunctionOpInterface function) {
  function.getFunctionBody().walk([&](Operation *op) { state->forget(op); });
  function.getFunctionBody().takeBody(copy.getFunctionBody());
  function->setAttrs(copy->getAttrDictionary());
  state->append(other.getTrace(), function.getName());
}

LoopHandle Schedule::getHandle(ForOp loop) {
  return LoopHandle(state->find(loop));
}

BlockHandle Schedule::getHandle(BlockOp block) {
  return BlockHandle(state->find(block));
}

AnyHandle Schedule::getHandle(Operation *op) { return state->find(op); }

template <typename OpTy>
static Outcome<OpTy> narrow(Outcome<Operation *> op, StringRef complaint) {
  if (op.isRefused())
    return op.getRefusal();
  if (auto narrowed = dyn_cast<OpTy>(*op))
    return narrowed;
  return Refusal((*op)->getLoc()) << complaint;
}

Outcome<ForOp> Schedule::get(const LoopHandle &loop) const {
  return narrow<ForOp>(
      state->get(loop),
      "the sampled location is no loop, and suits only compute_at");
}

Outcome<BlockOp> Schedule::get(const BlockHandle &block) const {
  return narrow<BlockOp>(state->get(block),
                         "the root block can only be searched and annotated");
}

Outcome<Operation *> Schedule::get(const AnyHandle &handle) const {
  return state->get(handle);
}

Outcome<BlockHandle> Schedule::getBlock(const Query &query) {
  Outcome<Operation *> block = getBlockOrRoot(state->ops[Trace::kRoot], query);
  if (block.isRefused())
    return block.getRefusal();
  return BlockHandle(state->find(*block));
}

Outcome<LoopHandle> Schedule::getLoop(const Query &query) {
  Outcome<ForOp> loop = tir::getLoop(state->ops[Trace::kRoot], query);
  if (loop.isRefused())
    return loop.getRefusal();
  return getHandle(*loop);
}

void Schedule::seed(uint64_t value) { state->random.seed(value); }

uint64_t Schedule::forkSeed() { return state->random(); }
