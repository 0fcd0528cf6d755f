//===- Source.cpp - Reading .mlir files -----------------------------------===//

#include "Source.h"

#include "Advice.h"
#include "Bytecode.h"
#include "FileLedger.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::tir;

/// Brackets that may be open at one point. MLIR's parser recurses on each.
static constexpr unsigned kBracketDepth = 512;
/// Results of one op. The parsers make room for as many as the text claims.
static constexpr uint64_t kResultCount = 65536;

/// Takes `word` from the start of `rest`, after any space and comments.
static bool takeWord(StringRef &rest, StringRef word) {
  for (rest = rest.ltrim(); rest.starts_with("//");)
    rest = rest.split('\n').second.ltrim();
  return rest.consume_front(word);
}

template <typename T>
static bool takeInteger(StringRef &rest, T &value) {
  return takeWord(rest, "") &&
         !rest.consumeInteger(rest.starts_with("0x") ? 0 : 10, value);
}

/// Whether `rest`, which follows a `%`, is `x#N` or `x:N` with too great an N.
static bool hasTooManyResults(StringRef rest) {
  rest = rest.drop_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
  uint64_t number = 0;
  if (takeWord(rest, "#"))
    return takeInteger(rest, number) && number >= kResultCount;
  return takeWord(rest, ":") && takeInteger(rest, number) &&
         number > kResultCount && (takeWord(rest, "=") || takeWord(rest, ","));
}

/// Whether `rest`, which follows a `)`, starts as the axes of linalg.broadcast,
/// reduce or transpose do, but has no list of integers.
static bool hasBadAxes(StringRef rest) {
  auto take = [&](StringRef word) { return takeWord(rest, word); };
  if (!(take("dimensions") || take("permutation")) || !take("="))
    return false;
  if (!take("["))
    return true;
  if (take("]"))
    return false;
  for (int64_t axis = 0; takeInteger(rest, axis);)
    if (!take(","))
      return !take("]");
  return true;
}

/// The first place, if any, at which MLIR's parser would crash, and why.
static std::optional<std::pair<size_t, std::string>>
findHazard(StringRef text) {
  std::string open;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i], previous = i ? text[i - 1] : ' ';
    if (text.substr(i).starts_with("//")) {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (c == '"') {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i)
        i += text[i] == '\\';
    } else if (StringRef("([{").contains(c) ||
               (c == '<' && llvm::isAlnum(previous))) {
      open += c;
    } else if (c == '>' && previous != '-' && StringRef(open).ends_with("<")) {
      open.pop_back();
    } else if (StringRef(")]}").contains(c)) {
      // Any '<' that is still open was a comparison.
      open.resize(StringRef(open).rtrim('<').size());
      open.resize(open.size() - !open.empty());
    }
    if (open.size() > kBracketDepth)
      return {{i, "brackets are nested deeper than the limit of " +
                      std::to_string(kBracketDepth)}};
    if (c == '%' && hasTooManyResults(text.substr(i + 1)))
      return {{i, "this is beyond the limit of " +
                      std::to_string(kResultCount) + " results for an op"}};
    if (c == ')' && hasBadAxes(text.substr(i + 1)))
      return {
          {i, "the axes after this must be a list of integers, as in [0, 1]"}};
  }
  return std::nullopt;
}

namespace {
/// Why a file cannot be read, and where in it (line 0 for nowhere).
struct Problem {
  std::string text;
  unsigned line = 0, column = 0;
};
} // namespace

static std::unique_ptr<llvm::MemoryBuffer>
decode(std::unique_ptr<llvm::MemoryBuffer> file, Problem &problem) {
  if (isBytecode(*file))
    return file;

  StringRef text = file->getBuffer();
  std::string converted;
  if (ArrayRef<char> bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes) &&
      llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xEF\xBB\xBF");
  if (auto hazard = findHazard(text)) {
    StringRef before = text.take_front(hazard->first);
    problem = {hazard->second, static_cast<unsigned>(before.count('\n') + 1),
               static_cast<unsigned>(before.size() - before.rfind('\n'))};
    return nullptr;
  }
  if (text == file->getBuffer())
    return file;
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              file->getBufferIdentifier());
}

static std::unique_ptr<llvm::MemoryBuffer>
read(StringRef path, const DialectRegistry &registry, Problem &problem) {
  FileLedger::noteInput(path);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    problem = {
        ("cannot read '" + path + "': " + file.getError().message()).str()};
    return nullptr;
  }
  auto screened = screenBytecode(std::move(*file), registry);
  if (!screened) {
    problem = {toString(screened.takeError())};
    return nullptr;
  }
  return decode(std::move(*screened), problem);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tir::readSource(StringRef path, const DialectRegistry &registry) {
  Problem problem;
  if (std::unique_ptr<llvm::MemoryBuffer> buffer =
          read(path, registry, problem))
    return buffer;
  std::string place;
  if (problem.line)
    place =
        (path + ":" + Twine(problem.line) + ":" + Twine(problem.column) + ": ")
            .str();
  return llvm::createStringError(place + "error: " + problem.text);
}

static OwningOpRef<ModuleOp> parse(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                   StringRef path, const Problem &problem,
                                   llvm::SourceMgr &sources,
                                   MLIRContext *context) {
  if (!buffer) {
    Location loc = UnknownLoc::get(context);
    if (problem.line)
      loc = FileLineColLoc::get(context, path, problem.line, problem.column);
    emitError(loc, problem.text);
    return nullptr;
  }
  sources.AddNewSourceBuffer(std::move(buffer), SMLoc());
  ScopedDiagnosticHandler adviser(context, [](Diagnostic &said) {
    std::string text = said.str();
    if (StringRef rest = text; rest.consume_front("Dialect `"))
      said.attachNote() << getAdviceOnDialect(rest.split('\'').first);
    return failure();
  });
  return parseSourceFile<ModuleOp>(sources, context);
}

OwningOpRef<ModuleOp> tir::loadModule(StringRef path, llvm::SourceMgr &sources,
                                      MLIRContext *context) {
  Problem problem;
  return parse(read(path, context->getDialectRegistry(), problem), path,
               problem, sources, context);
}

OwningOpRef<ModuleOp>
tir::loadModule(std::unique_ptr<llvm::MemoryBuffer> contents,
                llvm::SourceMgr &sources, MLIRContext *context) {
  Problem problem;
  std::string name = contents->getBufferIdentifier().str();
  return parse(decode(std::move(contents), problem), name, problem, sources,
               context);
}
