//===- Schedule.cpp - The schedule, for Python ----------------------------===//

#include "Session.h"

#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;
using namespace nb::literals;

using Name = std::optional<std::string>;
using LoopList = std::vector<LoopHandle>;

namespace {
/// A schedule with its own module. Copies share the context, which is safe
/// because no method lets go of the GIL.
struct OwnedSchedule {
  explicit OwnedSchedule(const nb::bytes &contents)
      : session(std::make_shared<Session>("ScheduleError")),
        module(session->open(contents)),
        schedule(std::make_unique<Schedule>(*module)) {}

  OwnedSchedule(const OwnedSchedule &other) : session(other.session) {
    IRMapping mapping;
    module = cast<ModuleOp>(other.module.get()->clone(mapping));
    schedule = std::make_unique<Schedule>(*other.schedule, mapping);
  }

  std::shared_ptr<Session> session;
  OwningOpRef<ModuleOp> module;
  std::unique_ptr<Schedule> schedule;
};

/// The type in which Python passes or gets a `T`.
template <typename T>
struct ForPython {
  using Type = T;
};
template <typename T>
struct ForPython<ArrayRef<T>> {
  using Type = std::vector<T>;
};
template <>
struct ForPython<LoopHandles> {
  using Type = LoopList;
};
} // namespace

/// A function for Python that calls `method`, and raises its refusal.
template <typename Result, typename... Parameters>
static auto wrap(Outcome<Result> (Schedule::*method)(Parameters...)) {
  return [method](OwnedSchedule &self,
                  const typename ForPython<std::decay_t<Parameters>>::Type
                      &...arguments) {
    Result result =
        self.session->require((*self.schedule.*method)(arguments...));
    if constexpr (std::is_same_v<Result, LoopHandles>)
      return LoopList(result.begin(), result.end());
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
    return self.session->require((*self.schedule.*method)(query));
  };
}

static std::vector<std::string>
getBufferNames(OwnedSchedule &self, const BlockHandle &block, bool isWrite) {
  std::vector<std::string> names;
  for (Value buffer :
       getBuffers(self.session->require(self.schedule->get(block)), isWrite))
    names.push_back(getBufferName(buffer));
  return names;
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

static nb::str printTrace(OwnedSchedule &self) {
  self.session->context.loadDialect<transform::TransformDialect>();
  std::string text;
  llvm::raw_string_ostream stream(text);
  printAsScript(self.schedule->getTrace(), &self.session->context, stream);
  return toPython(text);
}

void python::bindSchedule(nb::module_ &module) {
  nb::class_<BlockHandle> block(module, "BlockRV", "A block of a schedule.");
  nb::class_<LoopHandle> loop(module, "LoopRV", "A loop of a schedule.");
  nb::enum_<Scope>(module, "Scope")
      .value("GLOBAL", Scope::Global)
      .value("SHARED", Scope::Shared)
      .value("LOCAL", Scope::Local);

  nb::class_<OwnedSchedule>(module, "Schedule")
      .def(nb::init<const nb::bytes &>())
      .def("copy",
           [](const OwnedSchedule &self) { return OwnedSchedule(self); })
      .def("save",
           [](OwnedSchedule &self) { return self.session->save(*self.module); })
      .def("steps", getSteps)
      .def("print_trace", printTrace)
      .def("buffer_names", getBufferNames)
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
      .def("parallel", wrap(&Schedule::parallel))
      .def("vectorize", wrap(&Schedule::vectorize))
      .def("unroll", wrap(&Schedule::unroll));
}
