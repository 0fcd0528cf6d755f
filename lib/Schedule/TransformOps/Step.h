//===- Step.h - From a transform op to a Schedule ---------------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_TRANSFORMOPS_STEP_H
#define TIR_LIB_SCHEDULE_TRANSFORMOPS_STEP_H

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "ScheduleState.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir::script {

/// One run of a transform op.
class Step {
public:
  Step(Operation *op, transform::TransformRewriter &rewriter,
       transform::TransformResults &results, transform::TransformState &state)
      : op(op), results(results), state(state),
        shared(state.getExtension<ScheduleState>()) {
    // Under upstream's interpreter nobody asks for the trace.
    schedule = shared ? &shared->schedule : &own.emplace(state.getTopLevel());
    schedule->setListener(rewriter.getListener());
  }
  Step(const Step &) = delete;
  Step &operator=(const Step &) = delete;
  ~Step() { schedule->setListener(nullptr); }

  /// The one op behind `handle`, or null, in which case `run` fails.
  template <typename OpTy>
  OpTy open(Value handle, StringRef noun) {
    SmallVector<Operation *> payload(state.getPayloadOps(handle));
    if constexpr (std::is_pointer_v<OpTy>) {
      if (payload.size() == 1)
        return payload.front();
    } else if (payload.size() == 1 && isa<OpTy>(payload.front())) {
      return cast<OpTy>(payload.front());
    }
    Refusal refusal = Refusal(op->getLoc())
                      << "expected a handle to one " << noun;
    if (payload.size() > 1)
      fail(std::move(refusal) << ", but it holds " << payload.size() << " ops");
    else if (payload.size() == 1)
      fail(std::move(refusal) << ", but it holds " << payload.front());
    else
      fail(std::move(refusal)
           << ", but it is dead: an earlier step replaced "
              "what it held"
           << Note{handle.getLoc(), "the handle was made here"});
    return nullptr;
  }
  /// Makes `run` fail unless `handle` holds a module.
  Step &onRoot(Value handle) {
    open<ModuleOp>(handle, "module");
    return *this;
  }
  /// A loop, a block or a function.
  Operation *any(Value handle) {
    StringRef noun = "loop or block";
    Operation *found = open<Operation *>(handle, noun);
    if (found && !isa<ForOp, BlockOp, func::FuncOp>(found))
      return open<BlockOp>(handle, noun);
    return found;
  }
  SmallVector<Operation *> all(ValueRange handles) {
    return llvm::map_to_vector(handles,
                               [&](Value handle) { return any(handle); });
  }
  ForOp loop(Value handle) {
    return handle ? open<ForOp>(handle, "loop") : nullptr;
  }
  BlockOp block(Value handle) { return open<BlockOp>(handle, "block"); }
  Loops loops(ValueRange handles) {
    return llvm::map_to_vector(handles,
                               [&](Value handle) { return loop(handle); });
  }

  /// The one integer behind `parameter`.
  Number number(Value parameter) {
    if (shared && shared->drawn.contains(parameter))
      return shared->drawn.at(parameter);
    ArrayRef<Attribute> values = state.getParams(parameter);
    if (values.size() == 1 && isa<IntegerAttr>(values.front()))
      return cast<IntegerAttr>(values.front()).getValue().getSExtValue();
    fail(Refusal(op->getLoc())
         << "expected a parameter that holds one integer");
    return 0;
  }

  SmallVector<std::optional<Number>> factors(ArrayRef<int64_t> given,
                                             ValueRange parameters) {
    SmallVector<std::optional<Number>> all;
    SmallVector<Value> values(parameters);
    const Value *parameter = values.begin();
    for (int64_t factor : given) {
      Number each =
          ShapedType::isDynamic(factor) ? number(*parameter++) : factor;
      bool isDrawn = shared && ShapedType::isDynamic(factor) &&
                     shared->drawn.contains(*std::prev(parameter));
      all.push_back(each.getValue() == kInferredFactor && !isDrawn
                        ? std::nullopt
                        : std::optional(each));
    }
    return all;
  }

  /// Makes the draws go on from those of earlier ops, or from `seed`.
  Step &seeded(std::optional<uint64_t> seed = {}) {
    if (shared && seed)
      schedule->seed(*seed);
    if (shared)
      return *this;
    auto *seeds = state.getExtension<SeedState>();
    Random &random = (seeds ? *seeds : state.addExtension<SeedState>()).random;
    if (seed)
      random.seed(*seed);
    schedule->seed(random());
    return *this;
  }

  /// Calls a method of the schedule, with handles in place of ops.
  template <typename Method, typename... Arguments>
  DiagnosedSilenceableFailure run(Method method,
                                  const Arguments &...arguments) {
    if (problem)
      return report(*problem);
    // Braces evaluate in order, which keeps the trace in order.
    std::tuple converted{schedule, convert(arguments)...};
    return finish(std::apply(method, converted));
  }

  template <typename OpTy>
  DiagnosedSilenceableFailure lookUp(Outcome<OpTy> (*find)(Operation *,
                                                           const Query &),
                                     Value root, const Query &query) {
    SmallVector<Operation *> roots(state.getPayloadOps(root));
    if (roots.size() != 1)
      return report(Refusal(op->getLoc()) << "expected a handle to one op to "
                                             "search, but it holds "
                                          << roots.size());
    Outcome<OpTy> found = find(roots.front(), query);
    if (found.isRefused())
      return report(Refusal(op->getLoc())
                    << found.getRefusal().getMessage().text);
    return finish(Outcome<AnyHandle>(schedule->getHandle(*found)));
  }

  DiagnosedSilenceableFailure giveExtent(ForOp loop) {
    if (problem)
      return report(*problem);
    if (std::optional<int64_t> extent = resolve(loop.getExtent()).asConstant())
      return finish(Outcome<Number>(*extent));
    return report(refuse(loop) << "has no constant extent");
  }

  /// `cache_read` and `cache_write` take a loop or nothing.
  struct Optional {
    ForOp loop;
  };

private:
  void fail(Refusal refusal) {
    if (!problem)
      problem = std::move(refusal);
  }

  template <typename T>
  T convert(T value) {
    return value;
  }
  LoopHandle convert(ForOp loop) { return schedule->getHandle(loop); }
  BlockHandle convert(BlockOp block) { return schedule->getHandle(block); }
  AnyHandle convert(Operation *any) { return schedule->getHandle(any); }
  template <typename T>
  auto convert(const SmallVector<T> &all) {
    return llvm::map_to_vector(all,
                               [&](const T &each) { return convert(each); });
  }
  std::optional<LoopHandle> convert(Optional at) {
    return at.loop ? std::optional(convert(at.loop)) : std::nullopt;
  }

  std::string show(const AnyHandle &handle) {
    return describe(*schedule->get(handle));
  }
  static std::string show(const Number &number) {
    return std::to_string(number.getValue());
  }
  void set(OpResult result, const AnyHandle &handle) {
    results.set(result, {*schedule->get(handle)});
  }
  void set(OpResult result, const Number &number) {
    results.setParams(result,
                      {Builder(op).getI64IntegerAttr(number.getValue())});
    if (shared)
      shared->drawn.insert_or_assign(result, number);
  }

  static DiagnosedSilenceableFailure give(std::monostate) {
    return DiagnosedSilenceableFailure::success();
  }
  template <typename T>
  DiagnosedSilenceableFailure give(const T &one) {
    return give(SmallVector<T>{one});
  }
  template <typename T>
  DiagnosedSilenceableFailure give(const SmallVector<T> &all) {
    if (all.size() != op->getNumResults()) {
      std::string names;
      for (const T &found : all)
        names += (names.empty() ? ": " : ", ") + show(found);
      return report(Refusal(op->getLoc())
                    << "expected " << op->getNumResults()
                    << " result(s), but there are " << all.size() << names);
    }
    for (auto [result, found] : llvm::zip_equal(op->getOpResults(), all))
      set(result, found);
    return DiagnosedSilenceableFailure::success();
  }

  template <typename T>
  DiagnosedSilenceableFailure finish(Outcome<T> outcome) {
    return outcome.isRefused() ? report(outcome.getRefusal()) : give(*outcome);
  }

  /// The error is at the step, which is what the user has to change. A refusal
  /// leaves the payload as it was, so a script may recover from it.
  DiagnosedSilenceableFailure report(const Refusal &refusal) {
    const Note &message = refusal.getMessage();
    DiagnosedSilenceableFailure error =
        emitSilenceableFailure(op->getLoc(), message.text);
    for (const Note &note : refusal.getNotes())
      error.attachNote(note.loc) << note.text;
    if (refusal.getNotes().empty() && message.loc != op->getLoc() &&
        !isa<UnknownLoc>(message.loc))
      error.attachNote(message.loc) << "it comes from here";
    return error;
  }

  Operation *op;
  transform::TransformResults &results;
  transform::TransformState &state;
  ScheduleState *shared;
  std::optional<Schedule> own;
  Schedule *schedule;
  std::optional<Refusal> problem;
};

} // namespace mlir::tir::script

#endif // TIR_LIB_SCHEDULE_TRANSFORMOPS_STEP_H
