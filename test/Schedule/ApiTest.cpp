//===- ApiTest.cpp - The C++ face of schedules and execution --------------===//
//
// Prints what happens, for api.test to check.
//
//===----------------------------------------------------------------------===//

#include "Execution/Arguments.h"
#include "Execution/Executable.h"
#include "Support/Source.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/InitAll.h"
#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

#include <malloc.h>

using namespace mlir;
using namespace mlir::tir;

template <typename T>
static void show(StringRef label, Outcome<T> outcome) {
  llvm::outs() << label << ": "
               << (outcome.isRefused() ? outcome.getRefusal().getMessage().text
                                       : "accepted")
               << '\n';
}

static std::string print(Operation *op) {
  std::string text;
  llvm::raw_string_ostream(text) << *op;
  return text;
}

static void testHandles(ModuleOp original) {
  OwningOpRef<ModuleOp> module = original.clone(), other = original.clone();
  Schedule schedule(*module);
  BlockHandle block = *schedule.getBlock({"Y"});
  LoopHandles loops = *schedule.getLoops(block);
  LoopHandles parts = *schedule.split(loops[1], {std::nullopt, 5});
  show("replaced loop", schedule.unroll(loops[1]));
  show("nested loop", schedule.reorder({parts[0], loops[2], parts[1]}));
  show("foreign handle", Schedule(*other).parallel(loops[0]));

  // This one is refused only after its rewrite, which must be taken back.
  std::string before = print(*module);
  show("reduce loop", schedule.parallel(loops[2]));
  llvm::outs() << "unchanged: " << (print(*module) == before) << '\n';

  show("cache", schedule.cacheRead(block, 1, Scope::Local, parts[0]));
  printAsScript(schedule.getTrace(), original.getContext(), llvm::outs());
}

/// Calls a function that allocates, and may then fail, again and again.
static void testLeaks(ModuleOp module, StringRef name) {
  OwningOpRef<ModuleOp> prepared = module.clone();
  if (failed(prepareModule(*prepared, {})))
    return;
  auto entry = prepared->lookupSymbol<func::FuncOp>(name);
  Executable executable = Executable::compile(entry, {})->front();
  executable.setThreads(2);
  FailureOr<std::vector<Array>> arguments = makeArguments(entry, {});
  auto getLiveBytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  llvm::outs() << toString(executable.call(*arguments).takeError()) << '\n';
  size_t before = getLiveBytes();
  for (int call = 0; call < 100; ++call)
    llvm::consumeError(executable.call(*arguments).takeError());
  llvm::outs() << "MiB leaked: "
               << (std::max(getLiveBytes(), before) - before) / (1 << 20)
               << '\n';
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<transform::TransformDialect>();
  llvm::SourceMgr firstSources, secondSources;
  if (argc != 3)
    return EXIT_FAILURE;
  testHandles(*loadModule(argv[1], firstSources, &context));
  OwningOpRef<ModuleOp> module = loadModule(argv[2], secondSources, &context);
  for (auto function : module->getOps<func::FuncOp>())
    if (function.isPublic())
      testLeaks(*module, function.getName());
  return EXIT_SUCCESS;
}
