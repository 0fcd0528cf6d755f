//===- Call.h - The handles of a schedule, and one step on them -*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_CALL_H
#define TIR_LIB_SCHEDULE_CALL_H

#include "Dialect/Tir/Analysis/Solver.h"
#include "tir/Schedule/Schedule.h"

namespace mlir::tir {

/// The table of handles, and the trace.
class Schedule::State {
public:
  using Kind = Trace::Result::Kind;

  explicit State(Operation *root) : rewriter(root->getContext()), ops{root} {}
  State(const State &other, const IRMapping &mapping);

  /// A new handle to `op`, which is null for a number.
  AnyHandle add(Kind kind, Operation *op);
  /// A handle to `op`. If it has none, the trace gets a step that finds it.
  AnyHandle find(Operation *op);
  AnyHandle getRoot() const { return {owners[Trace::kRoot], Trace::kRoot}; }
  /// Appends the steps of `other`, whose searches were in `function`.
  void append(const Trace &other, StringRef function);
  void forget(Operation *op);
  bool owns(const AnyHandle &handle) const;
  Outcome<Operation *> get(const AnyHandle &handle) const;

  IRRewriter rewriter;
  OpBuilder::Listener *listener = nullptr;
  Trace trace;
  Random random{0};
  /// By handle; null where the op is gone.
  std::vector<Operation *> ops;

private:
  DenseMap<Operation *, SmallVector<unsigned, 1>> ids;
  /// Kept alive by handles, so that no later schedule gets its address.
  std::shared_ptr<const void> identity = std::make_shared<char>();
  /// By handle: the identity of the schedule that made it.
  std::vector<std::shared_ptr<const void>> owners = {identity};
};

/// One call of a primitive: opens its handles, then runs and records it.
class Schedule::Call : RewriterBase::ForwardingListener {
public:
  Call(Schedule &schedule, StringRef primitive)
      : ForwardingListener(schedule.state->listener), schedule(schedule),
        state(*schedule.state) {
    step.primitive = primitive;
  }

  /// Each records an attribute of the transform op.
  Call &with(StringRef name, Attribute value);
  Call &with(StringRef name, int64_t value);
  Call &with(StringRef name, StringRef value);
  Call &with(StringRef name, ArrayRef<int64_t> values);
  Call &with(StringRef name, AffineMap map);
  Call &with(StringRef name, Scope scope);
  Call &withFlag(StringRef name, bool isSet);
  Call &withIndex(uint64_t index) {
    return with("index", static_cast<int64_t>(index));
  }

  /// Whether a step of this schedule drew `number`.
  bool isDrawn(const Number &number) const {
    return number.source && state.owns(*number.source);
  }

  /// Calls `primitive(rewriter, arguments...)`, with ops in place of handles.
  template <typename Primitive, typename... Arguments>
  auto run(Primitive primitive, const Arguments &...arguments) {
    // Braces evaluate in order, which is that of the transform op's operands.
    std::tuple opened{std::ref(state.rewriter), open(arguments)...};
    using Result = decltype(wrap(*std::apply(primitive, opened)));
    if (failure)
      return Outcome<Result>(*failure);
    WorkLimit limit;
    state.rewriter.setListener(this);
    auto outcome = std::apply(primitive, opened);
    state.rewriter.setListener(nullptr);
    if (outcome.isRefused())
      return Outcome<Result>(explain(outcome.getRefusal(), limit));
    Result result = wrap(*outcome);
    state.trace.steps.push_back(step);
    return Outcome<Result>(result);
  }

  /// The same for a function that only looks.
  template <typename Found, typename OpTy, typename HandleTy>
  auto lookUp(Found (*find)(OpTy), const HandleTy &handle) {
    return run(
        [&](RewriterBase &, OpTy op) { return Outcome<Found>(find(op)); },
        handle);
  }

private:
  void notifyOperationErased(Operation *op) override;
  static Refusal explain(Refusal refusal, const WorkLimit &limit);

  /// The op of `handle`, or null, in which case `run` refuses.
  template <typename HandleTy>
  auto openOne(const HandleTy &handle) {
    auto op = schedule.get(handle);
    step.inputs.push_back(handle.id);
    if (op.isRefused())
      failure = op.getRefusal();
    return op.isRefused() ? nullptr : *op;
  }
  template <typename T>
  auto open(const T &argument) {
    if constexpr (std::is_base_of_v<AnyHandle, T>)
      return openOne(argument);
    else
      return argument;
  }
  ForOp open(const std::optional<LoopHandle> &handle) {
    return handle ? openOne(*handle) : nullptr;
  }
  template <typename T>
  auto open(const ArrayRef<T> &arguments) {
    return llvm::map_to_vector(arguments,
                               [&](const T &each) { return open(each); });
  }
  int64_t open(const Number &number);
  SmallVector<std::optional<int64_t>> open(const Factors &factors);

  AnyHandle addOutput(State::Kind kind, Operation *op);
  static std::monostate wrap(std::monostate nothing) { return nothing; }
  LoopHandle wrap(ForOp loop) {
    return LoopHandle(addOutput(State::Kind::Loop, loop));
  }
  BlockHandle wrap(BlockOp block) {
    return BlockHandle(addOutput(State::Kind::Block, block));
  }
  LoopHandle wrap(ComputeLocation place) {
    return LoopHandle(addOutput(State::Kind::Loop, place.op));
  }
  Number wrap(int64_t value);
  template <typename T>
  auto wrap(const SmallVector<T> &results) {
    return llvm::map_to_vector(results, [&](T each) { return wrap(each); });
  }

  Schedule &schedule;
  State &state;
  Trace::Step step;
  std::optional<Refusal> failure;
};

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_CALL_H
