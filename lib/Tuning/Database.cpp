//===- Database.cpp - The file of tuning records --------------------------===//

#include "Database.h"

#include "Support/FileLedger.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;
namespace json = llvm::json;

static constexpr int64_t kVersion = 1;
static constexpr StringLiteral kLineStart = R"({"version":1,"kind":)";

static llvm::Error failTo(StringRef verb, StringRef path,
                          std::error_code code = llvm::errnoAsErrorCode()) {
  return llvm::createStringError(code, "cannot " + verb +
                                           " the tuning database '" + path +
                                           "': " + code.message());
}

/// Runs `work` on the file, under a lock. Where the file system has no locks,
/// the worst that can happen is a line that is skipped.
static llvm::Error withFile(StringRef path, bool isWrite,
                            function_ref<llvm::Error(int)> work) {
  // A pipe must not keep `open` waiting.
  int flags = O_CLOEXEC | O_NONBLOCK |
              (isWrite ? O_RDWR | O_APPEND | O_CREAT : O_RDONLY);
  StringRef verb = isWrite ? "write" : "read";
  int file = open(path.str().c_str(), flags, 0666);
  if (file < 0)
    return failTo(verb, path);
  llvm::scope_exit closer([&] { close(file); });
  if (struct stat status; fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
    return llvm::createStringError("the tuning database '" + path +
                                   "' is no plain file");
  llvm::sys::RetryAfterSignal(-1, flock, file, isWrite ? LOCK_EX : LOCK_SH);
  return work(file);
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

/// The parser recurses, with no limit of its own.
static bool isShallow(StringRef line) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  for (size_t i = 0; i < line.size() && depth <= kMaxDepth; ++i) {
    if (line[i] == '"')
      for (++i; i < line.size() && line[i] != '"'; ++i)
        i += line[i] == '\\';
    else
      depth +=
          StringRef("[{").contains(line[i]) - StringRef("]}").contains(line[i]);
  }
  return depth <= kMaxDepth;
}

static std::optional<Record> toRecord(const json::Value &value) {
  json::Path::Root root;
  json::ObjectMapper fields(value, root);
  Record record;
  record.generation = 1;
  std::string kind;
  if (!(fields && fields.map("kind", kind) &&
        fields.map("kernel", record.kernel) &&
        fields.map("target", record.setting.target) &&
        fields.map("hardware", record.setting.hardware) &&
        fields.map("threads", record.setting.threads) &&
        fields.map("trace", record.trace) &&
        fields.mapOptional("name", record.name) &&
        fields.mapOptional("generation", record.generation) &&
        fields.mapOptional("sizes", record.sizes) &&
        fields.mapOptional("space", record.space) &&
        fields.mapOptional("knobs", record.knobs) &&
        fields.mapOptional("seconds", record.seconds) &&
        fields.mapOptional("default_seconds", record.defaultSeconds) &&
        fields.mapOptional("error", record.error)))
    return std::nullopt;
  record.isResult = kind == "result";
  auto isTime = [](double time) { return std::isnormal(time) && time > 0; };
  if ((!record.isResult && kind != "trial") || record.setting.threads < 1 ||
      record.seconds.size() != record.defaultSeconds.size() ||
      record.seconds.empty() == record.error.empty() ||
      (record.isResult && !record.error.empty()) ||
      !llvm::all_of(record.seconds, isTime) ||
      !llvm::all_of(record.defaultSeconds, isTime))
    return std::nullopt;
  return record;
}

static llvm::Expected<Database> parse(StringRef text, StringRef path) {
  Database database = {path.str(), {}, {}};
  text.consume_front("\xEF\xBB\xBF");
  StringRef first = text.ltrim().split('\n').first.rtrim();
  for (unsigned number = 1; !text.empty(); ++number) {
    StringRef line;
    std::tie(line, text) = text.split('\n');
    if (line.trim().empty())
      continue;
    std::optional<json::Value> value;
    if (isShallow(line))
      value = expectedToOptional(json::parse(line));
    const json::Object *object = value ? value->getAsObject() : nullptr;
    double version = object ? object->getNumber("version").value_or(0) : 0;
    if (version > kVersion)
      return llvm::createStringError(
          "line " + Twine(number) + " of the tuning database '" + path +
          "' is of a later version than " + Twine(kVersion) +
          ", the newest that this build reads: use a newer tir-mlir");
    if (std::optional<Record> record =
            version == kVersion ? toRecord(*value) : std::nullopt) {
      record->line = number;
      database.records.push_back(std::move(*record));
    } else {
      database.skipped.push_back(number);
    }
  }
  // So that nothing is appended to a file that was named by mistake.
  if (database.records.empty() && !kLineStart.starts_with(first) &&
      !first.starts_with(kLineStart))
    return llvm::createStringError("'" + path + "' is not a tuning database");
  return database;
}

llvm::Expected<Database> Database::read(StringRef path) {
  FileLedger::noteInput(path);
  std::unique_ptr<llvm::MemoryBuffer> contents;
  auto load = [&](int file) -> llvm::Error {
    auto buffer = llvm::MemoryBuffer::getOpenFile(
        file, path, /*FileSize=*/-1, /*RequiresNullTerminator=*/false,
        /*IsVolatile=*/true);
    if (!buffer)
      return failTo("read", path, buffer.getError());
    contents = std::move(*buffer);
    return llvm::Error::success();
  };
  if (llvm::Error error = withFile(path, /*isWrite=*/false, load))
    return error;
  return parse(contents->getBuffer(), path);
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static std::string toLine(const Record &record) {
  std::string line;
  llvm::raw_string_ostream stream(line);
  json::OStream out(stream);
  auto addText = [&](StringRef key, const std::string &text) {
    out.attribute(key, json::isUTF8(text) ? text : json::fixUTF8(text));
  };
  auto addTimes = [&](StringRef key, ArrayRef<double> times) {
    out.attributeArray(key, [&] {
      for (double time : times)
        out.rawValue([&](raw_ostream &raw) {
          llvm::write_double(raw, time, llvm::FloatStyle::Exponent, 4);
        });
    });
  };
  out.object([&] {
    out.attribute("version", kVersion);
    out.attribute("kind", record.isResult ? "result" : "trial");
    addText("kernel", record.kernel);
    addText("name", record.name);
    out.attribute("generation", record.generation);
    addText("target", record.setting.target);
    addText("hardware", record.setting.hardware);
    out.attribute("threads", record.setting.threads);
    out.attribute("sizes", json::Array(record.sizes));
    addText("space", record.space);
    out.attributeObject("knobs", [&] {
      for (const auto &[name, value] : record.knobs)
        out.attribute(name, json::Array(value));
    });
    addTimes("seconds", record.seconds);
    addTimes("default_seconds", record.defaultSeconds);
    if (!record.error.empty())
      addText("error", record.error);
    addText("trace", record.trace);
  });
  return line + '\n';
}

llvm::Error Database::append(StringRef path, const Record &record) {
  std::string line = toLine(record);
  return withFile(path, /*isWrite=*/true, [&](int file) -> llvm::Error {
    // A writer that was killed may have left its line unfinished.
    char last = '\n';
    if (off_t size = lseek(file, 0, SEEK_END);
        size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n')
      line.insert(0, "\n");
    for (StringRef rest = line; !rest.empty();) {
      ssize_t count = llvm::sys::RetryAfterSignal(-1, write, file, rest.data(),
                                                  rest.size());
      if (count < 0)
        return failTo("write", path);
      rest = rest.drop_front(count);
    }
    if (fdatasync(file) != 0 && errno != EINVAL)
      return failTo("write", path);
    return llvm::Error::success();
  });
}
