//===- Plan.cpp - Compiling graphs, and calling them ----------------------===//

#include "Plan.h"

#include "DeviceArray.h"
#include "Settings.h"
#include "Threads.h"
#include "Torch.h"

#include "Execution/Device.h"
#include "Execution/Program.h"
#include "Tuning/Database.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"

#include <nanobind/stl/shared_ptr.h>

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;
using namespace nb::literals;

Plan::Plan(std::shared_ptr<GraphCode> graph,
           const std::vector<Parameter> &inputs,
           const std::vector<Weight> &weights,
           const std::vector<Output> &outputs, nb::object finish,
           nb::object fail)
    : graph(std::move(graph)), finish(std::move(finish)),
      fail(std::move(fail)) {
  for (const Parameter &input : inputs) {
    if (const auto *integer = std::get_if<int64_t>(&input)) {
      slots.push_back(*integer);
    } else if (const auto *real = std::get_if<double>(&input)) {
      slots.push_back(llvm::bit_cast<int64_t>(*real));
    } else {
      const auto &[shape, offset] = std::get<2>(input);
      this->inputs.push_back({slots.size(), offset});
      appendSlots({nullptr, shape}, slots);
    }
  }
  for (const auto &[shape, address, owner] : weights) {
    appendSlots({llvm::bit_cast<void *>(address), shape}, slots);
    if (!owner.is_none())
      copies.emplace_back().borrow(owner);
  }
  for (const auto &[shape, allocate] : outputs) {
    this->outputs.emplace_back(slots.size(), allocate);
    appendSlots({nullptr, shape}, slots);
  }
  workspaceSlot = slots.size();
  if (this->graph->workspaceBytes >= 0)
    appendSlots({nullptr, this->graph->workspaceBytes}, slots);
}

static GraphCode::Memory takeWorkspace(GraphCode &graph) {
  GraphCode::Memory memory(nullptr, std::free);
  if (graph.workspaceBytes <= 0)
    return memory;
  if (graph.workspaces.empty()) {
    memory.reset(std::aligned_alloc(kWorkspaceAlignment, graph.workspaceBytes));
  } else {
    memory = std::move(graph.workspaces.back());
    graph.workspaces.pop_back();
  }
  if (memory)
    return memory;
  PyErr_Format(PyExc_MemoryError, "cannot allocate a workspace of %lld bytes",
               static_cast<long long>(graph.workspaceBytes));
  throw nb::python_error();
}

static void tellAutogradOfResults(ArrayRef<nb::object> results,
                                  ArrayRef<nb::handle> sources,
                                  const Watch *watch) {
  if ((sources.empty() && (!watch || nb::len(watch->sources) == 0)) ||
      results.empty() || !torch::isTensor(results.front()) ||
      !torch::isGradEnabled())
    return;
  nb::list all = watch ? nb::list(watch->sources) : nb::list();
  for (nb::handle source : sources)
    all.append(source);
  for (const nb::object &result : results)
    torch::noteResult(result, all);
}

nb::object Plan::run(ArrayRef<char *> addresses, ArrayRef<nb::handle> sources,
                     const Watch *watch) const {
  SmallVector<int64_t, 128> filled(slots.begin(), slots.end());
  auto fill = [&](size_t slot, const void *address) {
    filled[slot] = filled[slot + 1] = llvm::bit_cast<int64_t>(address);
  };
  for (auto [input, address] : llvm::zip_equal(inputs, addresses))
    fill(input.slot, address + input.offset);
  SmallVector<nb::object, 4> results;
  for (const auto &[slot, allocate] : outputs) {
    // It is new, and nothing else can get at it before the call ends.
    BorrowedArray array;
    array.borrowNew(results.emplace_back(callPython(allocate)));
    fill(slot, array.data);
  }
  GraphCode::Memory workspace = takeWorkspace(*graph);
  if (workspace)
    fill(workspaceSlot, workspace.get());

  llvm::Error error = [&] {
    Unlocked unlocked;
    return graph->code->call(graph->entry, filled.data());
  }();
  if (workspace)
    graph->workspaces.push_back(std::move(workspace));
  if (error) {
    nb::object exception = fail(toPython(toString(std::move(error))));
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
    throw nb::python_error();
  }
  callPython([&] { tellAutogradOfResults(results, sources, watch); });
  if (finish.is_none())
    return results.front();
  nb::list all;
  for (const nb::object &result : results)
    all.append(result);
  return callPython([&] { return finish(all); });
}

static nb::object runOn(const Plan &plan, const std::vector<nb::object> &given,
                        const std::vector<nb::handle> &sources,
                        const Watch *watch) {
  Watch::Loans loans;
  if (watch && !watch->lend(loans))
    throw std::runtime_error("an array that the function reads has got other "
                             "memory during the call");
  std::deque<BorrowedArray> arrays(given.size());
  SmallVector<char *> addresses;
  for (auto [array, object] : llvm::zip_equal(arrays, given))
    if (array.borrow(object))
      addresses.push_back(array.data);
  if (addresses.size() != plan.countInputs())
    throw nb::value_error("the plan is for other arrays");
  return plan.run(addresses, sources, watch);
}

/// Returns the object file, and the size of the workspace or -1.
static std::pair<nb::bytes, int64_t> compileGraph(const nb::bytes &contents,
                                                  const Settings &settings,
                                                  bool plansWorkspace,
                                                  const nb::callable &advance) {
  std::shared_ptr<OpenModule> own = OpenModule::of(contents);
  Workspace &workspace = *own->workspace;
  if (!own->module->lookupSymbol<func::FuncOp>("main"))
    throw nb::key_error("main");
  CompileOptions options = getOptions(settings);
  options.autoSchedule = options.checksFirst = true;
  options.plansWorkspace = plansWorkspace;
  options.checksOverlaps = false;
  auto compile =
      [own, options](Progress progress) mutable -> std::optional<ProcessCode> {
    if (failed(prepareModule(*own->module, {})))
      return std::nullopt;
    options.progress = progress;
    return compileForProcess(own->module->lookupSymbol<func::FuncOp>("main"),
                             options);
  };
  std::optional<ProcessCode> code = runJob(std::move(compile), advance);
  if (!code)
    workspace.raise();
  if (options.target != Target::Cpu || !options.tuningDatabase.empty())
    workspace.warn();
  auto bytes = code->attributes.getAs<IntegerAttr>(kWorkspaceAttr);
  return {
      nb::bytes(code->object->getBufferStart(), code->object->getBufferSize()),
      bytes ? bytes.getInt() : -1};
}

static std::shared_ptr<GraphCode> loadGraph(const nb::bytes &object,
                                            int64_t workspaceBytes) {
  auto graph = std::make_shared<GraphCode>();
  graph->code = require(LoadedCode::load(llvm::MemoryBuffer::getMemBufferCopy(
      StringRef(object.c_str(), object.size()))));
  graph->entry = require(graph->code->find("main"));
  graph->workspaceBytes = workspaceBytes;
  return graph;
}

/// All that the code for `settings` depends on: of this machine, of LLVM and of
/// the tuning database.
static std::string describeMachine(const Settings &settings) {
  CompileOptions options = getOptions(settings);
  std::string text = LLVM_VERSION_STRING;
  for (StringRef name : {StringRef(options.cpu), StringRef(Cpu::kNative)})
    if (std::optional<Cpu> cpu = expectedToOptional(Cpu::get(name)))
      text +=
          llvm::formatv(" {0} {1} {2} {3} {4} {5}", cpu->triple, cpu->name,
                        cpu->features, cpu->cores, cpu->l1Bytes, cpu->l2Bytes);
  if (isForOwnGpu(options))
    text += " " + expectedToOptional(findChipOfDevice()).value_or("");
  if (options.tuningDatabase.empty())
    return text;
  Database database = readDatabase(options.tuningDatabase);
  // Which of these are used follows from the rest.
  text += llvm::formatv(" {0} {1}", describeHardware(options.target),
                        getDefaultThreads());
  for (const Record &record : database.records)
    if (record.isResult)
      text += llvm::formatv(" {0} {1} {2} {3} {4}", record.kernel,
                            record.setting.target, record.setting.hardware,
                            record.setting.threads, record.trace);
  return text;
}

/// Its shape; its strides in bytes, unless it is dense; its type; its GPU, or
/// -1 for the CPU and -2 for another device; its address; whether it is
/// aligned.
using Description = std::tuple<std::vector<int64_t>, std::vector<int64_t>,
                               std::string, int32_t, uintptr_t, bool>;

static std::optional<Description> describeArray(nb::handle object) {
  BorrowedArray array;
  if (!array.borrow(object))
    return std::nullopt;
  return Description(ArrayRef(array.shape).vec(), ArrayRef(array.strides).vec(),
                     array.dtype.getName(),
                     array.gpu.value_or(array.isOnCpu ? -1 : -2),
                     llvm::bit_cast<uintptr_t>(array.data), array.isAligned());
}

void python::bindPlans(nb::module_ &module) {
  nb::class_<GraphCode>(module, "GraphCode")
      .def_ro("workspace_bytes", &GraphCode::workspaceBytes);
  nb::class_<Plan>(module, "Plan")
      .def(
          nb::init<std::shared_ptr<GraphCode>,
                   const std::vector<Plan::Parameter> &,
                   const std::vector<Plan::Weight> &,
                   const std::vector<Plan::Output> &, nb::object, nb::object>(),
          "graph"_a, "inputs"_a, "weights"_a, "outputs"_a, "finish"_a.none(),
          "fail"_a)
      .def("run", runOn, "arrays"_a, "sources"_a, "watch"_a.none());
  module.def("compile_graph", compileGraph, "module"_a, "settings"_a,
             "plans_workspace"_a, "advance"_a);
  module.def("load_graph", loadGraph, "code"_a, "workspace_bytes"_a);
  module.def("describe_machine", describeMachine, "settings"_a);
  module.def("describe_array", describeArray, "array"_a.none());
}
