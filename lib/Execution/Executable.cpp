//===- Executable.cpp - A function compiled into this process -------------===//

#include "tir/Execution/Executable.h"

#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Pipelines/Pipelines.h"
#include "tir/Target/Object.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/DynamicLibrary.h"

#include <chrono>
#include <cstring>
#include <list>

using namespace mlir;
using namespace mlir::tir;

Executable::Executable() = default;
Executable::~Executable() = default;

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

/// Looks in the process, then in OpenMP and upstream's runner libraries. These
/// are loaded only for code that needs them.
static void *findSymbol(const char *name) {
  static constexpr const char *kLibraries[] = {
      nullptr,
#include "tir/Execution/Libraries.inc"
  };
  for (const char *path : kLibraries)
    if (void *address = llvm::sys::DynamicLibrary::getPermanentLibrary(path)
                            .getAddressOfSymbol(name))
      return address;
  return nullptr;
}

/// Finds all that `object` calls but does not define.
static llvm::Expected<llvm::orc::SymbolMap>
findImports(llvm::MemoryBufferRef object, llvm::orc::LLJIT &jit) {
  auto file = llvm::object::ObjectFile::createObjectFile(object);
  if (!file)
    return file.takeError();
  llvm::orc::SymbolMap imports;
  for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name = llvm::cantFail(symbol.getName());
    if (!(llvm::cantFail(symbol.getFlags()) &
          llvm::object::SymbolRef::SF_Undefined) ||
        name == "_GLOBAL_OFFSET_TABLE_")
      continue;
    void *address = findSymbol(name.str().c_str());
    if (!address)
      return llvm::createStringError("the program needs '" + name +
                                     "', which it does not define");
    imports[jit.mangleAndIntern(name)] = {
        llvm::orc::ExecutorAddr::fromPtr(address),
        llvm::JITSymbolFlags::Exported};
  }
  return imports;
}

static LogicalResult lower(ModuleOp module, const CompileOptions &options) {
  ToLLVMOptions pipeline;
  pipeline.cpu = options.cpu;
  pipeline.sanitize = options.sanitize;
  if (options.plainLoops) {
    extractScript(module);
    module.walk([](ForOp loop) { loop.setKind(LoopKind::Serial); });
  } else {
    pipeline.schedule = options.schedule;
  }
  PassManager passes(module.getContext());
  buildPreparedToLLVMPipeline(passes, pipeline);
  return passes.run(module);
}

std::unique_ptr<Executable> Executable::compile(const Program &program,
                                                const CompileOptions &options) {
  func::FuncOp function = program.entry;
  OwningOpRef<ModuleOp> module = program.module.get().clone();
  if (failed(lower(*module, options)))
    return nullptr;
  FailureOr<Cpu> cpu = Cpu::of(*module);
  if (failed(cpu))
    return nullptr;
  auto fail = [&](const Twine &message) {
    emitError(function.getLoc(), message);
    return nullptr;
  };
  if (std::vector<std::string> missing = cpu->getFeaturesMissingOnHost();
      !missing.empty())
    return fail("code for CPU '" + cpu->name +
                "' cannot run on this machine, which lacks " +
                llvm::join(missing, ", "));
  std::string name = getEntryPointName(function.getName());
  std::unique_ptr<llvm::MemoryBuffer> object =
      compileToObject(*module, *cpu, name);
  if (!object)
    return nullptr;

  auto jit = llvm::orc::LLJITBuilder()
                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                 .create();
  if (!jit)
    return fail(toString(jit.takeError()));
  auto imports = findImports(*object, **jit);
  if (!imports)
    return fail(toString(imports.takeError()));
  bool hasThreads =
      imports->contains((*jit)->mangleAndIntern("__kmpc_fork_call"));
  if (llvm::Error error =
          llvm::joinErrors((*jit)->getMainJITDylib().define(
                               llvm::orc::absoluteSymbols(std::move(*imports))),
                           (*jit)->addObjectFile(std::move(object))))
    return fail(toString(std::move(error)));
  auto address = (*jit)->lookup(name);
  if (!address)
    return fail(toString(address.takeError()));

  std::unique_ptr<Executable> executable(new Executable());
  executable->jit = std::move(*jit);
  executable->type = function.getFunctionType();
  executable->entry = address->toPtr<EntryPoint>();
  if (hasThreads)
    executable->setOpenMPThreads =
        reinterpret_cast<void (*)(int)>(findSymbol("omp_set_num_threads"));
  return executable;
}

void Executable::setThreads(unsigned count) const {
  if (setOpenMPThreads)
    setOpenMPThreads(static_cast<int>(count));
}

//===----------------------------------------------------------------------===//
// Calling
//===----------------------------------------------------------------------===//

using Slots = SmallVector<int64_t, 16>;

static size_t countSlots(Type type) {
  auto buffer = dyn_cast<BaseMemRefType>(type);
  return !buffer ? 1 : buffer.hasRank() ? 3 + 2 * buffer.getRank() : 2;
}

static int64_t toSlot(const void *pointer) {
  return llvm::bit_cast<int64_t>(pointer);
}

template <typename T>
static T *toPointer(int64_t slot) {
  return llvm::bit_cast<T *>(slot);
}

static Slots describe(const Array &array) {
  Slots slots = {toSlot(array.getData()), toSlot(array.getData()), 0};
  llvm::append_range(slots, array.getShape());
  llvm::append_range(slots, computeSuffixProduct(array.getShape()));
  return slots;
}

/// A copy of the buffer that `descriptor` describes. One that was unranked may
/// have any strides.
static llvm::Expected<Array> readBuffer(Type element,
                                        ArrayRef<int64_t> descriptor) {
  size_t rank = (descriptor.size() - 3) / 2;
  ArrayRef<int64_t> shape = descriptor.slice(3, rank);
  ArrayRef<int64_t> strides = descriptor.take_back(rank);
  llvm::Expected<Array> array = Array::createZeros(element, shape);
  if (!array || array->getNumElements() == 0)
    return array;
  int64_t bytes = array->getElementBytes();
  const char *data = toPointer<char>(descriptor[1]) + descriptor[2] * bytes;
  SmallVector<int64_t> dense = computeSuffixProduct(shape);
  if (strides == ArrayRef(dense))
    std::memcpy(array->getData(), data, array->getNumBytes());
  else
    for (int64_t i : llvm::seq(array->getNumElements()))
      std::memcpy(array->getData() + i * bytes,
                  data + linearize(delinearize(i, dense), strides) * bytes,
                  bytes);
  return array;
}

/// Reads a result, and adds what the caller may have to free to `owned`.
static llvm::Expected<Array> readResult(Type type, ArrayRef<int64_t> slots,
                                        llvm::SmallPtrSetImpl<void *> &owned) {
  if (!isa<BaseMemRefType>(type)) {
    llvm::Expected<Array> scalar = Array::createZeros(type, {});
    if (scalar)
      std::memcpy(scalar->getData(), slots.data(), scalar->getNumBytes());
    return scalar;
  }
  if (isa<UnrankedMemRefType>(type)) {
    owned.insert(toPointer<void>(slots[1]));
    slots = ArrayRef(toPointer<int64_t>(slots[1]), 3 + 2 * slots[0]);
  }
  // Upstream marks a global with this address.
  constexpr int64_t kGlobal = 0xdeadbeef;
  if (slots[0] != kGlobal)
    owned.insert(toPointer<void>(slots[0]));
  return readBuffer(getElementTypeOrSelf(type), slots);
}

llvm::Expected<std::vector<Array>> Executable::call(ArrayRef<Array> arguments,
                                                    double *seconds) const {
  SmallVector<int64_t, 64> slots;
  std::list<Slots> unranked;
  for (auto [parameter, array] : llvm::zip_equal(type.getInputs(), arguments)) {
    if (isa<MemRefType>(parameter))
      slots.append(describe(array));
    else if (isa<UnrankedMemRefType>(parameter))
      slots.append({static_cast<int64_t>(array.getShape().size()),
                    toSlot(unranked.emplace_back(describe(array)).data())});
    else
      std::memcpy(&slots.emplace_back(), array.getData(), array.getNumBytes());
  }
  size_t next = slots.size();
  for (Type result : type.getResults())
    slots.append(countSlots(result), 0);

  char message[kMessageBytes];
  auto start = std::chrono::steady_clock::now();
  int32_t status = entry(slots.data(), message);
  if (seconds)
    *seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count();
  if (status != 0)
    return llvm::createStringError(StringRef(message));

  llvm::SmallPtrSet<void *, 4> owned;
  llvm::scope_exit release([&] {
    for (const Array &argument : arguments)
      owned.erase(argument.getData());
    for (void *pointer : owned)
      std::free(pointer);
  });
  std::vector<Array> results;
  for (Type result : type.getResults()) {
    llvm::Expected<Array> array = readResult(
        result, ArrayRef(slots).slice(next, countSlots(result)), owned);
    if (!array)
      return llvm::createStringError("error: " + toString(array.takeError()));
    results.push_back(std::move(*array));
    next += countSlots(result);
  }
  return results;
}
