//===- Bytecode.cpp - Screening bytecode from outside ---------------------===//

#include "Bytecode.h"

#include "Child.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Bytecode/Encoding.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Config/llvm-config.h"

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

/// What to say of bytecode that a newer MLIR has written; or nothing.
static std::string explainNewerWriter(StringRef bytes) {
  // After the magic number: the format's version, as twice itself plus one,
  // and the name of the writer.
  constexpr size_t kMagicBytes = 4;
  if (bytes.size() <= kMagicBytes + 1)
    return "";
  auto version = static_cast<uint8_t>(bytes[kMagicBytes]);
  StringRef writer = bytes.substr(kMagicBytes + 1);
  unsigned major = 0;
  std::string text;
  if (writer.consume_front("MLIR") && !writer.consumeInteger(10, major) &&
      major > LLVM_VERSION_MAJOR)
    text =
        "it was written by MLIR " + std::to_string(major) + ", which is newer";
  else if (version % 2 == 1 && version / 2 > bytecode::kVersion)
    text = "it is in version " + std::to_string(version / 2) +
           " of the format, from an MLIR that is newer";
  else
    return "";
  return text + " than the MLIR " + std::to_string(LLVM_VERSION_MAJOR) +
         " of tir-mlir; have its writer save it as text instead";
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
  if (report->stage != HasRewritten) {
    std::string reason =
        report->stage == HasRefused ? report->text : "it is damaged";
    if (std::string newer = explainNewerWriter(contents->getBuffer());
        !newer.empty())
      reason =
          report->stage == HasRefused ? newer + " (" + reason + ")" : newer;
    return llvm::createStringError("cannot read the bytecode in '" + name +
                                   "': " + reason);
  }
  return llvm::errorOrToExpected(
      llvm::MemoryBuffer::getOpenFile(file, name, /*FileSize=*/-1));
}
