//===- Source.cpp - Reading .mlir files -----------------------------------===//

#include "Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::tir;

/// Brackets that may be open at one point. MLIR's parser recurses on each.
static constexpr unsigned kBracketDepth = 512;

/// Whether `rest`, which follows a `)`, starts as the axes of linalg.broadcast,
/// reduce or transpose do, but has no list of integers.
static bool hasBadAxes(StringRef rest) {
  auto take = [&](StringRef word) {
    for (rest = rest.ltrim(); rest.starts_with("//");)
      rest = rest.split('\n').second.ltrim();
    return rest.consume_front(word);
  };
  if (!(take("dimensions") || take("permutation")) || !take("="))
    return false;
  if (!take("["))
    return true;
  if (take("]"))
    return false;
  for (int64_t axis = 0;
       take("") && !rest.consumeInteger(rest.starts_with("0x") ? 0 : 10, axis);)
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

static std::unique_ptr<llvm::MemoryBuffer> read(StringRef path,
                                                Problem &problem) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    problem = {
        ("cannot read '" + path + "': " + file.getError().message()).str()};
    return nullptr;
  }
  return decode(std::move(*file), problem);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
tir::readSource(StringRef path) {
  Problem problem;
  if (std::unique_ptr<llvm::MemoryBuffer> buffer = read(path, problem))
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
  return parseSourceFile<ModuleOp>(sources, context);
}

OwningOpRef<ModuleOp> tir::loadModule(StringRef path, llvm::SourceMgr &sources,
                                      MLIRContext *context) {
  Problem problem;
  return parse(read(path, problem), path, problem, sources, context);
}

OwningOpRef<ModuleOp>
tir::loadModule(std::unique_ptr<llvm::MemoryBuffer> contents,
                llvm::SourceMgr &sources, MLIRContext *context) {
  Problem problem;
  std::string name = contents->getBufferIdentifier().str();
  return parse(decode(std::move(contents), problem), name, problem, sources,
               context);
}
