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
  buildToLLVMPipeline(passes, pipeline);
  return passes.run(module);
}

std::unique_ptr<Executable> Executable::compile(func::FuncOp function,
                                                const CompileOptions &options) {
  OwningOpRef<ModuleOp> module = function->getParentOfType<ModuleOp>().clone();
  module->lookupSymbol<func::FuncOp>(function.getName()).setPublic();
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

static size_t countSlots(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer ? 3 + 2 * buffer.getRank() : 1;
}

static void addSlots(SmallVectorImpl<int64_t> &slots, Type type,
                     const Array &array) {
  if (!isa<MemRefType>(type)) {
    std::memcpy(&slots.emplace_back(), array.getData(), array.getNumBytes());
    return;
  }
  auto address = reinterpret_cast<int64_t>(array.getData());
  slots.append({address, address, 0});
  llvm::append_range(slots, array.getShape());
  llvm::append_range(slots, computeSuffixProduct(array.getShape()));
}

static char *toPointer(int64_t slot) { return llvm::bit_cast<char *>(slot); }

static llvm::Expected<Array> readResult(Type type, ArrayRef<int64_t> slots) {
  auto buffer = dyn_cast<MemRefType>(type);
  llvm::Expected<Array> array = Array::createZeros(
      getElementTypeOrSelf(type),
      buffer ? slots.slice(3, buffer.getRank()) : ArrayRef<int64_t>());
  if (array)
    std::memcpy(array->getData(),
                buffer ? toPointer(slots[1])
                       : static_cast<const void *>(slots.data()),
                array->getNumBytes());
  return array;
}

llvm::Expected<std::vector<Array>> Executable::call(ArrayRef<Array> arguments,
                                                    double *seconds) const {
  SmallVector<int64_t, 64> slots;
  for (auto [parameter, array] : llvm::zip_equal(type.getInputs(), arguments))
    addSlots(slots, parameter, array);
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

  // A result is ours to free unless it is an argument, or a global, which
  // upstream marks with this address.
  constexpr int64_t kGlobal = 0xdeadbeef;
  llvm::SmallPtrSet<char *, 4> owned;
  llvm::scope_exit release([&] {
    for (const Array &argument : arguments)
      owned.erase(argument.getData());
    for (char *pointer : owned)
      std::free(pointer);
  });
  std::vector<Array> results;
  for (Type result : type.getResults()) {
    if (isa<MemRefType>(result) && slots[next] != kGlobal)
      owned.insert(toPointer(slots[next]));
    llvm::Expected<Array> array =
        readResult(result, ArrayRef(slots).drop_front(next));
    if (!array)
      return llvm::createStringError("error: " + toString(array.takeError()));
    results.push_back(std::move(*array));
    next += countSlots(result);
  }
  return results;
}
