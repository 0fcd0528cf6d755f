//===- Apply.cpp - What the transform ops do ------------------------------===//
//
// Each op opens its handles and calls the Schedule method of its name.
//
//===----------------------------------------------------------------------===//

#include "ScheduleState.h"

#include "tir/Dialect/Tir/TransformOps/TirTransformOps.h"
#include "tir/Target/Cpu.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::script;
using transform::TransformResults;
using transform::TransformRewriter;
using transform::TransformState;

namespace {

/// One run of a transform op.
class Step {
public:
  Step(Operation *op, TransformRewriter &rewriter, TransformResults &results,
       TransformState &state)
      : op(op), results(results), state(state) {
    // Under upstream's interpreter nobody asks for the trace.
    auto *shared = state.getExtension<ScheduleState>();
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
    if (payload.size() == 1 && isa<OpTy>(payload.front()))
      return cast<OpTy>(payload.front());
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
  ForOp loop(Value handle) {
    return handle ? open<ForOp>(handle, "loop") : nullptr;
  }
  BlockOp block(Value handle) { return open<BlockOp>(handle, "block"); }
  Loops loops(ValueRange handles) {
    return llvm::map_to_vector(handles,
                               [&](Value handle) { return loop(handle); });
  }

  /// The one integer behind `parameter`.
  int64_t number(Value parameter) {
    ArrayRef<Attribute> values = state.getParams(parameter);
    if (values.size() == 1 && isa<IntegerAttr>(values.front()))
      return cast<IntegerAttr>(values.front()).getValue().getSExtValue();
    fail(Refusal(op->getLoc())
         << "expected a parameter that holds one integer");
    return 0;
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
    return finish(Outcome<Handle<OpTy>>(schedule->getHandle(*found)));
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
  LoopHandles convert(const Loops &loops) {
    return llvm::map_to_vector(loops,
                               [&](ForOp loop) { return convert(loop); });
  }
  std::optional<LoopHandle> convert(Optional at) {
    return at.loop ? std::optional(convert(at.loop)) : std::nullopt;
  }

  static SmallVector<Operation *> getOps(std::monostate) { return {}; }
  template <typename OpTy>
  SmallVector<Operation *> getOps(const Handle<OpTy> &handle) {
    return {*schedule->get(handle)};
  }
  SmallVector<Operation *> getOps(const LoopHandles &handles) {
    return llvm::map_to_vector(handles, [&](const LoopHandle &handle) {
      return getOps(handle).front();
    });
  }

  template <typename T>
  DiagnosedSilenceableFailure finish(Outcome<T> outcome) {
    if (outcome.isRefused())
      return report(outcome.getRefusal());
    SmallVector<Operation *> ops = getOps(*outcome);
    if (ops.size() != op->getNumResults()) {
      std::string names;
      for (Operation *found : ops)
        names += (names.empty() ? ": " : ", ") + describe(found);
      return report(Refusal(op->getLoc())
                    << "expected " << op->getNumResults()
                    << " result(s), but there are " << ops.size() << names);
    }
    for (auto [result, payload] : llvm::zip_equal(op->getOpResults(), ops))
      results.set(result, {payload});
    return DiagnosedSilenceableFailure::success();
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
  TransformResults &results;
  TransformState &state;
  std::optional<Schedule> own;
  Schedule *schedule;
  std::optional<Refusal> problem;
};

} // namespace

using Status = DiagnosedSilenceableFailure;

Status GetBlockOp::apply(TransformRewriter &rewriter, TransformResults &results,
                         TransformState &state) {
  return Step(*this, rewriter, results, state)
      .lookUp(tir::getBlock, getRoot(), {getName(), getFunction(), getNth()});
}

Status GetLoopOp::apply(TransformRewriter &rewriter, TransformResults &results,
                        TransformState &state) {
  return Step(*this, rewriter, results, state)
      .lookUp(tir::getLoop, getRoot(), {getName(), getFunction(), getNth()});
}

Status GetLoopsOp::apply(TransformRewriter &rewriter, TransformResults &results,
                         TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::getLoops, step.block(getBlock()));
}

Status VectorLanesOp::apply(TransformRewriter &rewriter,
                            TransformResults &results, TransformState &state) {
  FailureOr<Cpu> cpu = Cpu::of(state.getTopLevel());
  if (failed(cpu))
    return Status::definiteFailure();
  int64_t bytes = getStorageBytes(getElementType()).value_or(1);
  int64_t lanes =
      std::max<int64_t>(cpu->vectorBits / 8 / std::max<int64_t>(bytes, 1), 1);
  results.setParams(cast<OpResult>(getLanes()),
                    {rewriter.getI64IntegerAttr(lanes * getRegisters())});
  return Status::success();
}

Status SplitOp::apply(TransformRewriter &rewriter, TransformResults &results,
                      TransformState &state) {
  Step step(*this, rewriter, results, state);
  SmallVector<std::optional<int64_t>> factors;
  auto parameter = getParameters().begin();
  for (int64_t factor : getFactors()) {
    if (factor == Trace::kInferredFactor)
      factors.emplace_back();
    else
      factors.emplace_back(
          ShapedType::isDynamic(factor) ? step.number(*parameter++) : factor);
  }
  return step.run(&Schedule::split, step.loop(getLoop()), factors);
}

Status FuseOp::apply(TransformRewriter &rewriter, TransformResults &results,
                     TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::fuse, step.loops(getLoops()));
}

Status ReorderOp::apply(TransformRewriter &rewriter, TransformResults &results,
                        TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::reorder, step.loops(getLoops()));
}

Status ComputeAtOp::apply(TransformRewriter &rewriter,
                          TransformResults &results, TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::computeAt, step.block(getBlock()),
                  step.loop(getLoop()), getPreserveUnitLoops());
}

Status ReverseComputeAtOp::apply(TransformRewriter &rewriter,
                                 TransformResults &results,
                                 TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::reverseComputeAt, step.block(getBlock()),
                  step.loop(getLoop()), getPreserveUnitLoops());
}

Status CacheReadOp::apply(TransformRewriter &rewriter,
                          TransformResults &results, TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::cacheRead, step.block(getBlock()), getIndex(),
                  getScope(), Step::Optional{step.loop(getAt())});
}

Status CacheWriteOp::apply(TransformRewriter &rewriter,
                           TransformResults &results, TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::cacheWrite, step.block(getBlock()), getIndex(),
                  getScope(), Step::Optional{step.loop(getAt())});
}

Status DecomposeReductionOp::apply(TransformRewriter &rewriter,
                                   TransformResults &results,
                                   TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::decomposeReduction, step.block(getBlock()),
                  step.loop(getLoop()));
}

Status ParallelOp::apply(TransformRewriter &rewriter, TransformResults &results,
                         TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::parallel, step.loop(getLoop()));
}

Status VectorizeOp::apply(TransformRewriter &rewriter,
                          TransformResults &results, TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::vectorize, step.loop(getLoop()));
}

Status UnrollOp::apply(TransformRewriter &rewriter, TransformResults &results,
                       TransformState &state) {
  Step step(*this, rewriter, results, state);
  return step.run(&Schedule::unroll, step.loop(getLoop()));
}
