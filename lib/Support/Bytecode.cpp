//===- Bytecode.cpp - Screening bytecode from outside ---------------------===//

#include "Bytecode.h"

#include "Child.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"

#include <fstream>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;

namespace {
enum ReadingStage : uint8_t { IsReading, HasRefused, HasRewritten };
} // namespace

static void lowerLimit(decltype(RLIMIT_AS) resource, rlim_t most) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

/// Many times what a sound file of that size takes.
static void limitReader(size_t bytes) {
  constexpr size_t kMiB = 1 << 20;
  lowerLimit(RLIMIT_CPU, 3 + 20 * bytes / kMiB);
  if (size_t pages = 0; std::ifstream("/proc/self/statm") >> pages)
    lowerLimit(RLIMIT_AS,
               pages * sysconf(_SC_PAGESIZE) + 512 * kMiB + 512 * bytes);
}

static void rewriteInChild(llvm::MemoryBufferRef contents,
                           const DialectRegistry &registry, int file,
                           ChildReport &report) {
  limitReader(contents.getBufferSize());
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    std::string text = diagnostic.str();
    if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
        place && place.getLine() != 0)
      llvm::raw_string_ostream(text)
          << ", at " << place.getFilename().getValue() << ':'
          << place.getLine();
    report.say(text);
    report.stage = HasRefused;
    _exit(0);
  });
  FallbackAsmResourceMap resources;
  Block block;
  if (failed(readBytecodeFile(
          contents, &block,
          ParserConfig(&context, /*verifyAfterParse=*/true, &resources))))
    return;
  // Bytecode holds one op.
  if (!llvm::hasSingleElement(block))
    return;
  // Some damage shows only where an attribute or a type is used.
  std::string text;
  llvm::raw_string_ostream sink(text);
  block.front().print(
      sink, OpPrintingFlags().elideLargeElementsAttrs().enableDebugInfo());
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/false);
  if (succeeded(writeBytecodeToFile(&block.front(), stream,
                                    BytecodeWriterConfig(resources)))) {
    stream.flush();
    report.stage = stream.has_error() ? IsReading : HasRewritten;
  }
  _exit(0);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tir::screenBytecode(std::unique_ptr<llvm::MemoryBuffer> contents,
                    const DialectRegistry &registry) {
  if (!isBytecode(*contents))
    return contents;
  // Where no process can be started, the file is still worth reading.
  int file = memfd_create("tir-bytecode", MFD_CLOEXEC);
  if (file < 0)
    return contents;
  llvm::scope_exit closer([&] { close(file); });
  std::optional<ChildReport> report =
      llvm::expectedToOptional(runInChild([&](ChildReport &own) {
        rewriteInChild(*contents, registry, file, own);
      }));
  if (!report)
    return contents;
  StringRef name = contents->getBufferIdentifier();
  if (report->stage != HasRewritten)
    return llvm::createStringError(
        "cannot read the bytecode in '" + name +
        "': " + (report->stage == HasRefused ? report->text : "it is damaged"));
  return llvm::errorOrToExpected(
      llvm::MemoryBuffer::getOpenFile(file, name, /*FileSize=*/-1));
}
