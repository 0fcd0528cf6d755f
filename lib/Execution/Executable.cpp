//===- Executable.cpp - A function that can be called ---------------------===//

#include "Executable.h"

#include "Codegen/Cpu/Profile.h"
#include "Codegen/Gpu/Marks.h"
#include "Dialect/Tir/IR/ElementTypes.h"
#include "Runtime/Library/Results.h"
#include "Tuning/Results.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/IR/TypeUtilities.h"

#include <chrono>
#include <cstring>
#include <list>

using namespace mlir;
using namespace mlir::tir;
namespace cuda = tir_runtime::cuda;

//===----------------------------------------------------------------------===//
// Profiling
//===----------------------------------------------------------------------===//

/// Where the calls that this thread makes are to add their times.
static thread_local std::vector<KernelTime> *profiled = nullptr;
/// Those of the kernel that is running.
static thread_local std::vector<int64_t> runningSizes;

static int64_t markKernel(int64_t kernel, int64_t start) {
  int64_t now = std::chrono::nanoseconds(
                    std::chrono::steady_clock::now().time_since_epoch())
                    .count();
  if (profiled && kernel == kProfileSize)
    runningSizes.push_back(start);
  if (!profiled || static_cast<size_t>(kernel) >= profiled->size())
    return now;
  KernelTime &time = (*profiled)[kernel];
  double seconds = static_cast<double>(now - start) * 1e-9;
  ++time.calls;
  time.seconds += seconds;
  if (seconds >= time.slowest)
    std::tie(time.slowest, time.sizes) = std::tie(seconds, runningSizes);
  runningSizes.clear();
  return now;
}

std::vector<KernelTime> Executable::profile(function_ref<void()> work) const {
  std::vector<KernelTime> times = kernels;
  profiled = &times;
  runningSizes.clear();
  work();
  profiled = nullptr;
  return times;
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

Executable::Executable(Signature given, bool onDevice)
    : signature(std::move(given)), onDevice(onDevice) {
  auto describe = [&](const char *name, Type type) {
    auto buffer = dyn_cast<BaseMemRefType>(type);
    const ElementType &element = getElementRow(type);
    parameters.push_back({name, element.code, element.bits,
                          !buffer            ? tir_runtime::kScalar
                          : buffer.hasRank() ? buffer.getRank()
                                             : tir_runtime::kUnranked,
                          /*shape=*/nullptr});
  };
  for (const Signature::Argument &argument : signature.arguments)
    describe("an argument", argument.type);
  for (Type type : signature.results)
    describe("a result", type);
}

llvm::Expected<Executable>
Executable::find(std::shared_ptr<LoadedObject> object, StringRef name,
                 Signature signature) {
  Executable executable(std::move(signature), object->isOnDevice());
  if (llvm::Error error = object->find(name).moveInto(executable.entry))
    return error;
  executable.object = std::move(object);
  return executable;
}

FailureOr<std::vector<Executable>>
Executable::compile(ArrayRef<func::FuncOp> functions,
                    const CompileOptions &options) {
  std::optional<ProcessCode> code = compileForProcess(functions, options);
  if (!code)
    return failure();
  auto fail = [&](llvm::Error error) -> LogicalResult {
    return emitError(functions[0]->getLoc(), toString(std::move(error)));
  };
  auto object = LoadedObject::load(
      std::move(code->object),
      {{kProfileFunction, reinterpret_cast<void *>(markKernel)}});
  if (!object)
    return fail(object.takeError());

  std::vector<Executable> all;
  for (func::FuncOp function : functions) {
    auto found = find(*object, function.getName(), Signature::of(function));
    if (!found)
      return fail(found.takeError());
    if (auto list = code->attributes.getAs<ArrayAttr>(kProfiledAttr);
        list && options.profile)
      for (auto kernel : list.getAsRange<ArrayAttr>())
        found->kernels.push_back({cast<StringAttr>(kernel[0]).str(),
                                  cast<StringAttr>(kernel[1]).str(),
                                  cast<StringAttr>(kernel[2]).str()});
    if (auto count = code->attributes.getAs<IntegerAttr>(kTunedAttr))
      found->tunedKernels = count.getInt();
    found->resources = code->attributes.getAs<DictionaryAttr>(kResourcesMark);
    all.push_back(std::move(*found));
  }
  return all;
}

llvm::Expected<std::vector<Executable>>
Executable::loadLibrary(StringRef path, MLIRContext *context) {
  auto functions = LibraryFunction::loadAll(path, context);
  if (!functions)
    return functions.takeError();
  std::vector<Executable> all;
  for (const LibraryFunction &function : *functions) {
    all.push_back({function.signature, function.isOnDevice()});
    all.back().exported = std::make_shared<LibraryFunction>(function);
  }
  return all;
}

void Executable::setThreads(unsigned count) const {
  if (object)
    object->setThreads(count);
}

//===----------------------------------------------------------------------===//
// Calling
//===----------------------------------------------------------------------===//

void tir::appendSlots(const ArrayView &array, SmallVectorImpl<int64_t> &slots) {
  auto address = llvm::bit_cast<int64_t>(array.data);
  slots.append({address, address, 0});
  llvm::append_range(slots, array.shape);
  size_t strides = slots.size();
  slots.append(array.shape.size(), 1);
  for (size_t dim = array.shape.size(); dim-- > 1;)
    slots[strides + dim - 1] = slots[strides + dim] * array.shape[dim];
}

llvm::Error Executable::enter(int64_t *slots, ArrayRef<void *> outputs) const {
  if (exported)
    return exported->enter(ArrayRef(parameters).drop_back(outputs.size()),
                           slots, outputs);
  char message[kMessageBytes];
  int32_t status =
      onDevice ? cuda::enter(entry, slots, message) : entry(slots, message);
  return status == 0 ? llvm::Error::success() : toError(message);
}

/// Where the JIT's code leaves results on the host.
static const tir_runtime::Device kHeap = {
    tir_runtime::kCpuDevice,
    cuda::getQueue,
    /*enter=*/nullptr,
    [](size_t bytes) { return std::malloc(bytes); },
    [](void *block, const cuda::Queue &) { std::free(block); },
    [](void *to, const void *from, size_t bytes) -> cuda::Problem {
      std::memcpy(to, from, bytes);
      return nullptr;
    }};

/// `output` holds a scalar, or the address of a tensor. The deleter of that
/// needs `library`.
static Array adoptResult(Type type, int64_t output,
                         const std::shared_ptr<void> &library) {
  if (!isa<BaseMemRefType>(type)) {
    auto scalar = std::make_shared<int64_t>(output);
    return Array::adopt(type, {}, reinterpret_cast<char *>(scalar.get()),
                        scalar, /*isOnDevice=*/false);
  }
  using tir_runtime::ManagedTensor;
  std::shared_ptr<ManagedTensor> owner(
      llvm::bit_cast<ManagedTensor *>(output),
      [library](ManagedTensor *managed) { managed->deleter(managed); });
  const tir_runtime::Tensor &tensor = owner->tensor;
  bool isOnDevice = tensor.deviceType == tir_runtime::kCudaDevice;
  // An empty tensor has no data, and `memcpy` takes no null pointer.
  char *data = tensor.data || isOnDevice
                   ? tensor.data
                   : reinterpret_cast<char *>(owner.get());
  return Array::adopt(getElementTypeOrSelf(type),
                      ArrayRef(tensor.shape, tensor.rank), data, owner,
                      isOnDevice);
}

llvm::Expected<std::vector<Array>>
Executable::takeResults(int64_t *slots, ArrayRef<void *> outputs) const {
  tir_runtime::Function function = {};
  function.numArguments = static_cast<int64_t>(signature.arguments.size());
  function.numResults = static_cast<int64_t>(outputs.size());
  function.parameters = parameters.data();
  function.device = onDevice ? &tir_runtime::kGpu : &kHeap;
  char message[kMessageBytes];
  if (!exported &&
      !tir_runtime::deliverResults(function, slots, outputs.data(), message))
    return llvm::createStringError(
        Twine(StringRef(message).contains("error: ") ? "" : "error: ") +
        message);
  std::vector<Array> results;
  for (auto [type, output] : llvm::zip_equal(signature.results, outputs))
    results.push_back(
        adoptResult(type, *static_cast<int64_t *>(output), exported));
  return results;
}

llvm::Expected<std::vector<Array>>
Executable::call(ArrayRef<ArrayView> arguments, double *seconds) const {
  SmallVector<int64_t, 64> slots;
  std::list<SmallVector<int64_t, 16>> unranked;
  for (auto [parameter, array] : llvm::zip(parameters, arguments)) {
    if (parameter.rank == tir_runtime::kScalar) {
      std::memcpy(&slots.emplace_back(), array.data,
                  tir_runtime::countElementBytes(parameter.bits));
    } else if (parameter.rank == tir_runtime::kUnranked) {
      appendSlots(array, unranked.emplace_back());
      slots.append({static_cast<int64_t>(array.shape.size()),
                    llvm::bit_cast<int64_t>(unranked.back().data())});
    } else {
      appendSlots(array, slots);
    }
  }
  SmallVector<int64_t, 4> results(signature.results.size());
  SmallVector<void *, 4> outputs;
  for (int64_t &result : results) {
    int64_t rank = parameters[arguments.size() + outputs.size()].rank;
    slots.append(tir_runtime::countSlots(rank), 0);
    outputs.push_back(&result);
  }

  auto run = [&] { return enter(slots.data(), outputs); };
  if (llvm::Error error = seconds ? measure(run).moveInto(*seconds) : run())
    return error;
  if (outputs.empty())
    return std::vector<Array>();
  return takeResults(slots.data(), outputs);
}

llvm::Expected<std::vector<Array>> Executable::call(ArrayRef<Array> arguments,
                                                    double *seconds) const {
  auto view = [](const Array &array) {
    return ArrayView{array.getData(), array.getShape()};
  };
  return call(llvm::map_to_vector(arguments, view), seconds);
}

llvm::Expected<double>
Executable::measure(function_ref<llvm::Error()> work) const {
  if (onDevice)
    return timeOnDevice(work);
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  if (llvm::Error error = work())
    return error;
  return std::chrono::duration<double>(Clock::now() - start).count();
}

llvm::Expected<double> Executable::time(ArrayRef<Array> arguments) const {
  double seconds = 0;
  if (auto results = call(arguments, &seconds); !results)
    return results.takeError();
  return seconds;
}

llvm::Expected<std::vector<Array>>
Executable::copyIn(ArrayRef<Array> arguments) const {
  return cloneAll(arguments, [&](size_t position) {
    return onDevice && parameters[position].rank != tir_runtime::kScalar;
  });
}
