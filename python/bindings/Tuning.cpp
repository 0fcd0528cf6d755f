//===- Tuning.cpp - The rules and the tuning database, for Python ---------===//

#include "Options.h"
#include "OwnedSchedule.h"
#include "Threads.h"

#include "Execution/Device.h"
#include "Schedule/Fusion/Structure.h"
#include "Tuning/Replay.h"
#include "Tuning/Results.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;
using namespace nb::literals;

/// What the rules read of a machine, in a form that can go to another: a chip;
/// or a CPU's name, vector bits, vector registers, cores, and bytes of L1 and
/// L2.
using Traits =
    std::variant<std::string, std::tuple<std::string, unsigned, unsigned,
                                         int64_t, int64_t, int64_t>>;
/// A target, a hardware, and a number of threads.
using PlainSetting = std::tuple<std::string, std::string, int64_t>;

static Machine toMachine(const Traits &traits) {
  if (const auto *chip = std::get_if<std::string>(&traits))
    return accept(Gpu::get(*chip));
  Cpu cpu;
  std::tie(cpu.name, cpu.vectorBits, cpu.vectorRegisters, cpu.cores,
           cpu.l1Bytes, cpu.l2Bytes) = std::get<1>(traits);
  return cpu;
}

/// What `options` leave open of the machine is as the module says.
static CompileOptions getOptionsFor(const nb::bytes &contents,
                                    CompileOptions options) {
  OwnedContext owned;
  OwningOpRef<ModuleOp> opened = owned.open(contents);
  ModuleOp module = *opened;
  auto getText = [&](StringRef key) {
    auto text = module->getAttrOfType<StringAttr>(key);
    return text ? text.str() : "";
  };
  options.triple = getText(Cpu::kTripleAttrName);
  if (options.cpu.empty()) {
    owned.require(Cpu::of(module));
    options.cpu = getText(Cpu::kAttrName);
  }
  if (options.chip.empty() && options.target != Target::Cpu) {
    owned.require(Gpu::of(module));
    options.chip = getText(Gpu::kAttrName);
  }
  return options;
}

static Machine getMachine(const CompileOptions &options) {
  if (options.target == Target::Cpu)
    return accept(Cpu::get(options.cpu, options.triple));
  return accept(Gpu::get(
      isForOwnGpu(options) ? expectedToOptional(findChipOfDevice()).value_or("")
                           : options.chip.getValue()));
}

/// The CPU and the chip of code for `contents`, for a search, whose kernels are
/// cut out of it. Empty stands for those of the machine that runs it.
static std::pair<std::string, std::string>
nameMachine(const nb::bytes &contents, const Options &given) {
  CompileOptions options = getOptionsFor(contents, given);
  if (options.cpu.empty() && !options.triple.empty())
    options.cpu = accept(Cpu::get("", options.triple)).name;
  return {options.cpu.getValue(), options.chip.getValue()};
}

/// The machine that `options` stand for, and what times from this process are
/// filed under. The hardware is empty if code for that cannot run here.
static std::pair<Traits, PlainSetting> findMachine(const Options &options,
                                                   int64_t threads) {
  Machine machine = getMachine(options);
  Traits traits;
  bool runsHere = true;
  if (const auto *cpu = std::get_if<Cpu>(&machine)) {
    runsHere =
        cpu->hasHostArchitecture() && cpu->getFeaturesMissingOnHost().empty();
    traits = std::tuple(cpu->name, cpu->vectorBits, cpu->vectorRegisters,
                        cpu->cores, cpu->l1Bytes, cpu->l2Bytes);
  } else {
    traits = std::get<Gpu>(machine).chip;
  }
  Setting setting = getSetting(
      machine, runsHere ? describeHardware(options.target) : "", threads);
  return {traits, {setting.target, setting.hardware, setting.threads}};
}

static std::vector<Record> readRecords(const nb::bytes &path) {
  Database database = readDatabase(toPath(path));
  OwnedContext owned;
  warnOfSkippedLines(database, &owned.context);
  owned.warn();
  return database.records;
}

static void scheduleWith(OwnedSchedule &self, const Machine &machine,
                         const std::string &path, const Setting &setting) {
  if (path.empty())
    return runInterruptibly(
        [&] { autoSchedule(*self.schedule, *self.module, machine); });
  Database database = readDatabase(path);
  MLIRContext &context = self.owned->context;
  context.loadDialect<transform::TransformDialect>();
  warnOfSkippedLines(database, &context);
  runInterruptibly([&] {
    scheduleByResults(*self.schedule, *self.module, machine,
                      /*onlyMarked=*/false, database, setting);
  });
  self.owned->warn();
}

/// With the results that compiling would take.
static void scheduleForTarget(OwnedSchedule &self, const Options &given) {
  CompileOptions options = getOptionsFor(self.owned->save(*self.module), given);
  Machine machine = getMachine(options);
  std::string hardware =
      isForOwnGpu(options) ? describeHardware(options.target) : "";
  scheduleWith(self, machine, options.tuningDatabase,
               getSetting(machine, hardware, /*threads=*/0));
}

/// With the results that were found in `plain`.
static void scheduleModule(OwnedSchedule &self, const Traits &traits,
                           const nb::bytes &path, const PlainSetting &plain) {
  const auto &[target, hardware, threads] = plain;
  scheduleWith(self, toMachine(traits), toPath(path),
               {target, hardware, threads});
}

static func::FuncOp lookUpFunction(OwnedSchedule &self,
                                   const std::string &name) {
  self.owned->context.loadDialect<transform::TransformDialect>();
  if (auto function = self.module->lookupSymbol<func::FuncOp>(name))
    return function;
  throw nb::key_error(name.c_str());
}

/// A name, its value, and its candidates.
using PlainKnob = std::tuple<std::string, int64_t, std::vector<int64_t>>;

static std::vector<PlainKnob>
scheduleKernel(OwnedSchedule &self, const std::string &name,
               const Traits &traits,
               const std::map<std::string, int64_t> &values) {
  Knobs knobs(values);
  applyRules(*self.schedule, lookUpFunction(self, name), toMachine(traits),
             knobs);
  std::vector<PlainKnob> chosen;
  chosen.reserve(knobs.chosen.size());
  for (const Knob &knob : knobs.chosen)
    chosen.emplace_back(knob.name, knob.value, ArrayRef(knob.candidates).vec());
  return chosen;
}

/// By its hash, for each kernel that fusion makes and that an entry point can
/// call: its name, and a module of just that kernel and such a caller.
static std::map<std::string, std::pair<nb::str, nb::bytes>>
isolateKernels(const nb::bytes &contents) {
  OwnedSchedule own(contents);
  for (func::FuncOp function :
       getFusibleFunctions(*own.module, /*onlyMarked=*/false))
    (void)own.schedule->fuseKernels(function.getName());
  std::map<std::string, std::pair<nb::str, nb::bytes>> kernels;
  for (func::FuncOp kernel : getOpenKernels(*own.module)) {
    auto hash = kernel->getAttrOfType<StringAttr>(kKernelAttr);
    if (!hash || kernels.count(hash.str()) ||
        !llvm::all_of(kernel.getArgumentTypes(), isEntryPointType))
      continue;
    OwningOpRef<ModuleOp> alone = ModuleOp::create(kernel.getLoc());
    func::FuncOp copy = kernel.clone();
    copy.setName("kernel");
    alone->push_back(copy);
    addCaller(copy);
    kernels.try_emplace(hash.str(), toPython(kernel.getName()),
                        own.owned->save(*alone));
  }
  return kernels;
}

static void bindRecord(nb::module_ &module) {
  auto create = [](Record *self, bool isResult, const std::string &kernel,
                   const std::string &name, const PlainSetting &setting,
                   const std::vector<int64_t> &sizes, const std::string &space,
                   const decltype(Record::knobs) &knobs,
                   const std::string &trace, const std::vector<double> &seconds,
                   const std::vector<double> &defaultSeconds,
                   const std::string &error) {
    const auto &[target, hardware, threads] = setting;
    new (self)
        Record{isResult, kernel,         name,  {target, hardware, threads},
               sizes,    space,          knobs, trace,
               seconds,  defaultSeconds, error};
  };
  nb::class_<Record>(module, "Record")
      .def("__init__", create, "is_result"_a, "kernel"_a, "name"_a, "setting"_a,
           "sizes"_a, "space"_a, "knobs"_a, "trace"_a, "seconds"_a,
           "default_seconds"_a, "error"_a)
      .def_ro("is_result", &Record::isResult)
      .def_ro("kernel", &Record::kernel)
      .def_prop_ro("setting",
                   [](const Record &self) {
                     return PlainSetting(self.setting.target,
                                         self.setting.hardware,
                                         self.setting.threads);
                   })
      .def_ro("sizes", &Record::sizes)
      .def_ro("space", &Record::space)
      .def_ro("knobs", &Record::knobs)
      .def_ro("trace", &Record::trace)
      .def_ro("seconds", &Record::seconds)
      .def_ro("default_seconds", &Record::defaultSeconds)
      .def_ro("error", &Record::error);
  module.def("read_records", readRecords, "path"_a);
  module.def(
      "append_record",
      [](const nb::bytes &path, const Record &record) {
        if (llvm::Error error = Database::append(toPath(path), record))
          raiseAbout("", std::move(error));
      },
      "path"_a, "record"_a);
}

void python::bindTuning(nb::module_ &module) {
  bindRecord(module);
  module.def("find_machine", findMachine, "options"_a, "threads"_a);
  module.def("name_machine", nameMachine, "module"_a, "options"_a);
  module.def("auto_schedule", scheduleForTarget, "schedule"_a, "options"_a);
  module.def("schedule_module", scheduleModule, "schedule"_a, "machine"_a,
             "database"_a, "setting"_a);
  module.def("schedule_kernel", scheduleKernel, "schedule"_a, "kernel"_a,
             "machine"_a, "values"_a);
  module.def("isolate_kernels", isolateKernels, "module"_a);
  module.def(
      "hash_function",
      [](OwnedSchedule &self, const std::string &name) {
        return hashStructure(lookUpFunction(self, name));
      },
      "schedule"_a, "function"_a);
  module.def(
      "print_for_record",
      [](OwnedSchedule &self, const std::string &name) {
        return toPython(printForRecord(self.schedule->getTrace(),
                                       lookUpFunction(self, name)));
      },
      "schedule"_a, "function"_a);
  module.def(
      "replay_record",
      [](OwnedSchedule &self, const std::string &name,
         const std::string &trace) {
        self.owned->require(
            replayRecord(*self.schedule, lookUpFunction(self, name), trace));
      },
      "schedule"_a, "function"_a, "trace"_a);
}
