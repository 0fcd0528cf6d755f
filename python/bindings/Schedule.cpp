//===- Schedule.cpp - The schedule, for Python ----------------------------===//

#include "OwnedSchedule.h"

#include "Execution/IntrinsicRunner.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;
using namespace nb::literals;

using Name = std::optional<std::string>;

namespace {
/// The type in which Python passes a `T`, and the way from that to one.
template <typename T>
struct Argument {
  using Type = T;
  static T get(OwnedContext &, const T &given) { return given; }
};

template <typename T, typename Held>
struct Converted {
  using Type = Held;
  static T get(OwnedContext &, const Held &given) { return given; }
};
template <typename T>
struct Argument<ArrayRef<T>> : Converted<ArrayRef<T>, std::vector<T>> {};
template <>
struct Argument<StringRef> : Converted<StringRef, std::string> {};
template <>
struct Argument<std::optional<ArrayRef<int64_t>>>
    : Converted<std::optional<ArrayRef<int64_t>>,
                std::optional<std::vector<int64_t>>> {};

/// In MLIR's syntax. The empty text is a null attribute.
template <>
struct Argument<Attribute> {
  using Type = std::string;
  static Attribute get(OwnedContext &owned, const std::string &text) {
    if (text.empty())
      return nullptr;
    Attribute parsed = parseAttribute(text, &owned.context);
    owned.require(success(parsed != nullptr));
    return parsed;
  }
};
template <>
struct Argument<AffineMap> {
  using Type = std::string;
  static AffineMap get(OwnedContext &owned, const std::string &text) {
    return cast<AffineMapAttr>(
               Argument<Attribute>::get(owned, "affine_map<" + text + ">"))
        .getValue();
  }
};
} // namespace

/// A function for Python that calls `method`, and raises its refusal.
template <typename Result, typename... Parameters>
static auto wrap(Outcome<Result> (Schedule::*method)(Parameters...)) {
  return [method](OwnedSchedule &self,
                  const typename Argument<std::decay_t<Parameters>>::Type
                      &...arguments) {
    Result result = self.owned->require((*self.schedule.*method)(
        Argument<std::decay_t<Parameters>>::get(*self.owned, arguments)...));
    if constexpr (llvm::is_one_of<Result, LoopHandles, BlockHandles,
                                  Numbers>::value)
      return ArrayRef(result).vec();
    else if constexpr (!std::is_same_v<Result, std::monostate>)
      return result;
  };
}

template <typename Result>
static auto wrapLookUp(Outcome<Result> (Schedule::*method)(const Query &)) {
  return [method](OwnedSchedule &self, const std::string &name,
                  const Name &function, std::optional<uint64_t> nth) {
    Query query = {name, std::nullopt, nth};
    if (function)
      query.function = *function;
    return self.owned->require((*self.schedule.*method)(query));
  };
}

static nb::dict describeHandle(OwnedSchedule &self, const AnyHandle &handle) {
  return describeOp(self.owned->require(self.schedule->get(handle)));
}

using Step = std::tuple<std::string, std::vector<unsigned>, nb::dict,
                        std::vector<unsigned>>;

static std::vector<Step> getSteps(OwnedSchedule &self) {
  std::vector<Step> steps;
  for (const Trace::Step &step : self.schedule->getTrace().steps) {
    nb::dict attributes;
    for (NamedAttribute attribute : step.attributes)
      attributes[toPython(attribute.getName().getValue())] =
          toPython(attribute.getValue());
    steps.emplace_back(step.primitive, ArrayRef(step.inputs).vec(), attributes,
                       ArrayRef(step.outputs).vec());
  }
  return steps;
}

/// For each handle, what its name starts with in a printed trace.
static std::string getHandleLetters(OwnedSchedule &self) {
  std::string letters;
  for (const Trace::Result &result : self.schedule->getTrace().results)
    letters += "blv"[llvm::to_underlying(result.kind)];
  return letters;
}

static nb::str printTrace(OwnedSchedule &self) {
  self.owned->context.loadDialect<transform::TransformDialect>();
  std::string text;
  llvm::raw_string_ostream stream(text);
  printAsScript(self.schedule->getTrace(), &self.owned->context, stream);
  return toPython(text);
}

/// A counterexample, or nothing.
static std::optional<nb::str> runOnTiles(const std::string &source,
                                         unsigned trials, uint64_t seed,
                                         std::optional<double> tolerance) {
  IntrinsicVerdict verdict = runIntrinsic(source, {trials, seed, tolerance});
  if (verdict.kind == IntrinsicVerdict::NotRun)
    throw nb::value_error(
        ("the intrinsic cannot be run here: " + verdict.text).c_str());
  if (verdict.kind == IntrinsicVerdict::Agrees)
    return std::nullopt;
  return toPython(verdict.text);
}

void python::bindSchedule(nb::module_ &module) {
  nb::class_<AnyHandle> any(module, "AnyRV");
  nb::class_<Number>(module, "Number")
      .def(nb::init<int64_t>())
      .def_prop_ro("value", &Number::getValue);
  module.def("get_built_in_intrinsic", [](const std::string &name) {
    return Intrinsic::getBuiltIn(name);
  });
  module.def("run_intrinsic", runOnTiles, "source"_a, "trials"_a, "seed"_a,
             "tolerance"_a.none());
  nb::class_<BlockHandle, AnyHandle> block(module, "BlockRV",
                                           "A block of a schedule.");
  nb::class_<LoopHandle, AnyHandle> loop(module, "LoopRV",
                                         "A loop of a schedule.");
  nb::enum_<Scope>(module, "Scope")
      .value("GLOBAL", Scope::Global)
      .value("SHARED", Scope::Shared)
      .value("LOCAL", Scope::Local);

  nb::class_<OwnedSchedule>(module, "Schedule")
      .def(nb::init<const nb::bytes &>())
      .def("copy",
           [](const OwnedSchedule &self) { return OwnedSchedule(self); })
      .def("save",
           [](OwnedSchedule &self) { return self.owned->save(*self.module); })
      .def("steps", getSteps)
      .def("handle_letters", getHandleLetters)
      .def("print_trace", printTrace)
      .def("describe", describeHandle)
      .def("get_block", wrapLookUp(&Schedule::getBlock), "name"_a,
           "function"_a.none(), "nth"_a.none())
      .def("get_loop", wrapLookUp(&Schedule::getLoop), "name"_a,
           "function"_a.none(), "nth"_a.none())
      .def("get_loops", wrap(&Schedule::getLoops))
      .def("split", wrap(&Schedule::split))
      .def("fuse", wrap(&Schedule::fuse))
      .def("reorder", wrap(&Schedule::reorder))
      .def("compute_at", wrap(&Schedule::computeAt))
      .def("reverse_compute_at", wrap(&Schedule::reverseComputeAt))
      .def("cache_read", wrap(&Schedule::cacheRead), "block"_a, "index"_a,
           "scope"_a, "at"_a.none())
      .def("cache_write", wrap(&Schedule::cacheWrite), "block"_a, "index"_a,
           "scope"_a, "at"_a.none())
      .def("decompose_reduction", wrap(&Schedule::decomposeReduction))
      .def("get_child_blocks", wrap(&Schedule::getChildBlocks))
      .def("get_producers", wrap(&Schedule::getProducers))
      .def("get_consumers", wrap(&Schedule::getConsumers))
      .def("get_output_blocks", wrap(&Schedule::getOutputBlocks))
      .def("merge", wrap(&Schedule::merge))
      .def("loop_partition", wrap(&Schedule::loopPartition))
      .def("add_unit_loop", wrap(&Schedule::addUnitLoop))
      .def("reorder_block_iter_var", wrap(&Schedule::reorderBlockIterVar))
      .def("bind", wrap(&Schedule::bind))
      .def("compute_inline", wrap(&Schedule::computeInline))
      .def("reverse_compute_inline", wrap(&Schedule::reverseComputeInline))
      .def("fuse_reduction_epilogue", wrap(&Schedule::fuseReductionEpilogue))
      .def("fuse_kernels", wrap(&Schedule::fuseKernels))
      .def("reindex", wrap(&Schedule::reindex))
      .def("set_scope", wrap(&Schedule::setScope))
      .def("storage_align", wrap(&Schedule::storageAlign))
      .def("rfactor", wrap(&Schedule::rfactor))
      .def("transform_layout", wrap(&Schedule::transformLayout))
      .def("transform_block_layout", wrap(&Schedule::transformBlockLayout))
      .def("pad_einsum", wrap(&Schedule::padEinsum))
      .def("decompose_padding", wrap(&Schedule::decomposePadding))
      .def("blockize", wrap(&Schedule::blockize))
      .def("tensorize", wrap(&Schedule::tensorize))
      .def("annotate", wrap(&Schedule::annotate))
      .def("annotate_with_number", wrap(&Schedule::annotateWithNumber))
      .def("unannotate", wrap(&Schedule::unannotate))
      .def("seed", [](OwnedSchedule &self,
                      uint64_t seed) { self.schedule->seed(seed); })
      .def("fork_seed",
           [](OwnedSchedule &self) { return self.schedule->forkSeed(); })
      .def("sample_perfect_tile", wrap(&Schedule::samplePerfectTile), "loop"_a,
           "count"_a, "most"_a, "decision"_a.none())
      .def("sample_categorical", wrap(&Schedule::sampleCategorical),
           "candidates"_a, "weights"_a, "decision"_a.none())
      .def("sample_compute_location", wrap(&Schedule::sampleComputeLocation),
           "block"_a, "decision"_a.none())
      .def("parallel", wrap(&Schedule::parallel))
      .def("vectorize", wrap(&Schedule::vectorize))
      .def("unroll", wrap(&Schedule::unroll));
}
