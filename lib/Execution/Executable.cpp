//===- Executable.cpp - A function compiled into this process -------------===//

#include "Executable.h"

#include "Codegen/Cpu/Profile.h"
#include "Codegen/Gpu/Marks.h"
#include "Runtime/Cuda/Cuda.h"
#include "Tuning/Results.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <chrono>
#include <cstring>
#include <list>

using namespace mlir;
using namespace mlir::tir;
namespace cuda = tir_runtime::cuda;

//===----------------------------------------------------------------------===//
// Compiling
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

FailureOr<std::vector<Executable>>
Executable::compileAll(ArrayRef<func::FuncOp> functions,
                       const CompileOptions &options) {
  std::optional<ProcessCode> code = compileForProcess(functions, options);
  if (!code)
    return failure();
  auto fail = [&](llvm::Error error) -> LogicalResult {
    return emitError(functions[0]->getLoc(), toString(std::move(error)));
  };
  auto loaded = LoadedCode::load(
      std::move(code->object),
      {{kProfileFunction, reinterpret_cast<void *>(markKernel)}});
  if (!loaded)
    return fail(loaded.takeError());

  Executable shared;
  shared.code = std::move(*loaded);
  if (auto list = code->attributes.getAs<ArrayAttr>(kProfiledAttr);
      list && options.profile)
    for (auto kernel : list.getAsRange<ArrayAttr>())
      shared.kernels.push_back({cast<StringAttr>(kernel[0]).str(),
                                cast<StringAttr>(kernel[1]).str(),
                                cast<StringAttr>(kernel[2]).str()});
  if (auto count = code->attributes.getAs<IntegerAttr>(kTunedAttr))
    shared.tunedKernels = count.getInt();
  shared.resources = code->attributes.getAs<DictionaryAttr>(kResourcesMark);
  std::vector<Executable> all(functions.size(), shared);
  for (auto [executable, function] : llvm::zip_equal(all, functions)) {
    executable.type = func::FuncOp(function).getFunctionType();
    if (llvm::Error error = shared.code->find(func::FuncOp(function).getName())
                                .moveInto(executable.entry))
      return fail(std::move(error));
  }
  return all;
}

std::unique_ptr<Executable> Executable::compile(const Program &program,
                                                const CompileOptions &options) {
  FailureOr<std::vector<Executable>> all = compileAll(program.entry, options);
  return failed(all) ? nullptr : std::make_unique<Executable>(all->front());
}

//===----------------------------------------------------------------------===//
// Calling
//===----------------------------------------------------------------------===//

using Slots = SmallVector<int64_t, 16>;

static size_t countSlots(Type type) {
  auto buffer = dyn_cast<BaseMemRefType>(type);
  return !buffer ? 1 : buffer.hasRank() ? 3 + 2 * buffer.getRank() : 2;
}

template <typename T>
static T *toPointer(int64_t slot) {
  return llvm::bit_cast<T *>(slot);
}

namespace {
/// The blocks that a call has left to its caller.
struct Leftovers {
  ~Leftovers() {
    for (void *block : onHost)
      std::free(block);
  }

  llvm::SmallPtrSet<void *, 4> onHost;
  llvm::SmallDenseMap<void *, std::shared_ptr<void>> onDevice;
};
} // namespace

static llvm::Expected<Array> createZeros(Type element,
                                         ArrayRef<int64_t> shape) {
  llvm::Expected<Array> array = Array::createZeros(element, shape);
  if (!array)
    return llvm::createStringError("error: " + toString(array.takeError()));
  return array;
}

/// The buffer that `descriptor` describes. One that was unranked may have any
/// strides. It is a copy, unless it is dense and has an `owner` on the GPU.
static llvm::Expected<Array> readBuffer(Type element,
                                        ArrayRef<int64_t> descriptor,
                                        bool isOnDevice,
                                        std::shared_ptr<void> owner) {
  size_t rank = (descriptor.size() - 3) / 2;
  ArrayRef<int64_t> shape = descriptor.slice(3, rank);
  ArrayRef<int64_t> strides = descriptor.take_back(rank);
  int64_t bytes = *getStorageBytes(element);
  char *data = toPointer<char>(descriptor[1]) + descriptor[2] * bytes;
  SmallVector<int64_t> dense = computeSuffixProduct(shape);
  bool isDense = strides == ArrayRef(dense);
  if (owner && isDense)
    return Array::adoptOnDevice(element, shape, data, std::move(owner));
  llvm::Expected<Array> array =
      (isOnDevice ? Array::createOnDevice : createZeros)(element, shape);
  if (!array)
    return array;
  int64_t run = isDense ? array->getNumElements() : 1;
  for (int64_t i = 0; i < array->getNumElements(); i += run) {
    char *to = array->getData() + i * bytes;
    const char *from =
        data + (i ? linearize(delinearize(i, dense), strides) * bytes : 0);
    if (!isOnDevice)
      std::memcpy(to, from, run * bytes);
    else if (llvm::Error error = toError(cuda::tirCudaCopy(
                 "", to, from, run * bytes, cuda::Direction::WithinDevice)))
      return error;
  }
  return array;
}

/// Reads a result, and adds what the caller must free to `owned`.
static llvm::Expected<Array> readResult(Type type, ArrayRef<int64_t> slots,
                                        ArrayRef<ArrayView> arguments,
                                        Leftovers &owned, bool isOnDevice,
                                        bool keeps) {
  if (!isa<BaseMemRefType>(type)) {
    llvm::Expected<Array> scalar = createZeros(type, {});
    if (scalar)
      std::memcpy(scalar->getData(), slots.data(), scalar->getNumBytes());
    return scalar;
  }
  if (isa<UnrankedMemRefType>(type)) {
    owned.onHost.insert(toPointer<void>(slots[1]));
    slots = ArrayRef(toPointer<int64_t>(slots[1]), 3 + 2 * slots[0]);
  }
  // Upstream marks a global with this address.
  constexpr int64_t kGlobal = 0xdeadbeef;
  void *block = toPointer<void>(slots[0]);
  bool isFresh = slots[0] != kGlobal &&
                 llvm::none_of(arguments, [&](const ArrayView &argument) {
                   return argument.data == block;
                 });
  std::shared_ptr<void> owner;
  if (isFresh && !isOnDevice)
    owned.onHost.insert(block);
  else if (isFresh && !owned.onDevice.contains(block))
    owner = owned.onDevice[block] = ownOnDevice(block);
  return keeps
             ? readBuffer(getElementTypeOrSelf(type), slots, isOnDevice, owner)
             : createZeros(getElementTypeOrSelf(type), {});
}

static SmallVector<ArrayView> toViews(ArrayRef<Array> arrays) {
  return llvm::map_to_vector(arrays, [](const Array &array) {
    return ArrayView{array.getData(), array.getShape()};
  });
}

llvm::Expected<std::vector<Array>>
Executable::copyIn(ArrayRef<Array> arguments) const {
  return cloneAll(arguments, [&](size_t position) {
    return isOnDevice() && isa<BaseMemRefType>(type.getInput(position));
  });
}

llvm::Expected<std::vector<Array>> Executable::call(ArrayRef<Array> arguments,
                                                    double *seconds) const {
  return call(toViews(arguments), seconds);
}

llvm::Expected<std::vector<Array>>
Executable::call(ArrayRef<ArrayView> arguments, double *seconds) const {
  return invoke(arguments, seconds, /*keeps=*/true);
}

llvm::Expected<double> Executable::time(ArrayRef<Array> arguments) const {
  double seconds = 0;
  if (auto results = invoke(toViews(arguments), &seconds, /*keeps=*/false);
      !results)
    return results.takeError();
  return seconds;
}

std::vector<KernelTime> Executable::profile(function_ref<void()> work) const {
  std::vector<KernelTime> times = kernels;
  profiled = &times;
  runningSizes.clear();
  work();
  profiled = nullptr;
  return times;
}

llvm::Expected<std::vector<Array>>
Executable::invoke(ArrayRef<ArrayView> arguments, double *seconds,
                   bool keeps) const {
  SmallVector<int64_t, 64> slots;
  std::list<Slots> unranked;
  for (auto [parameter, array] : llvm::zip_equal(type.getInputs(), arguments)) {
    if (isa<MemRefType>(parameter)) {
      appendSlots(array, slots);
    } else if (isa<UnrankedMemRefType>(parameter)) {
      appendSlots(array, unranked.emplace_back());
      slots.append({static_cast<int64_t>(array.shape.size()),
                    llvm::bit_cast<int64_t>(unranked.back().data())});
    } else {
      std::memcpy(&slots.emplace_back(), array.data,
                  *getStorageBytes(parameter));
    }
  }
  size_t next = slots.size();
  for (Type result : type.getResults())
    slots.append(countSlots(result), 0);

  std::vector<Array> results;
  bool onDevice = isOnDevice();
  auto enter = [&] { return code->call(entry, slots.data()); };
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = seconds ? Clock::now() : Clock::time_point();
  if (llvm::Error error = seconds && onDevice
                              ? timeOnDevice(enter).moveInto(*seconds)
                              : enter())
    return error;
  if (seconds && !onDevice)
    *seconds = std::chrono::duration<double>(Clock::now() - start).count();

  Leftovers owned;
  for (Type result : type.getResults()) {
    llvm::Expected<Array> array =
        readResult(result, ArrayRef(slots).slice(next, countSlots(result)),
                   arguments, owned, onDevice, keeps);
    if (!array)
      return array.takeError();
    results.push_back(std::move(*array));
    next += countSlots(result);
  }
  return results;
}
