//===- Files.cpp - Writing files whole or not at all ----------------------===//

#include "Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir::tir;
namespace fs = llvm::sys::fs;

static llvm::Error cannotWrite(const OutputFile &file, std::error_code error) {
  return llvm::createStringError(error, "cannot write '" + file.path +
                                            "': " + error.message());
}

static std::error_code writeTo(const OutputFile &file,
                               llvm::raw_fd_ostream &stream) {
  file.write(stream);
  stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  return error;
}

llvm::Error mlir::tir::writeFiles(llvm::ArrayRef<OutputFile> files) {
  struct Staged {
    const OutputFile *file;
    llvm::SmallString<128> target, temporary;
  };
  std::vector<Staged> staged;
  std::vector<const OutputFile *> streams;
  llvm::scope_exit removeTemporaries([&] {
    for (const Staged &entry : staged)
      (void)fs::remove(entry.temporary);
  });

  for (const OutputFile &file : files) {
    for (const Staged &earlier : staged)
      if (llvm::Error error = checkApart(earlier.file->path, file.path))
        return error;
    fs::file_status status;
    bool exists = !fs::status(file.path, status);
    if (fs::is_directory(status))
      return cannotWrite(file, std::make_error_code(std::errc::is_a_directory));
    // A pipe or a device must be written to, not replaced.
    if (file.path == "-" || (exists && !fs::is_regular_file(status))) {
      streams.push_back(&file);
      continue;
    }
    Staged entry = {&file, llvm::StringRef(file.path), {}};
    std::error_code error;
    if (exists)
      error = fs::access(file.path, fs::AccessMode::Write);
    if (exists && !error)
      error = fs::real_path(file.path, entry.target);
    if (error)
      return cannotWrite(file, error);
    llvm::SmallString<16> suffix;
    fs::createUniquePath(".%%%%%%%%.tmp", suffix, /*MakeAbsolute=*/false);
    entry.temporary = {entry.target, suffix};
    llvm::raw_fd_ostream stream(entry.temporary, error, fs::CD_CreateNew);
    if (error)
      return cannotWrite(file, error);
    staged.push_back(entry);
    error = writeTo(file, stream);
    if (exists && !error)
      error = fs::setPermissions(entry.temporary, status.permissions());
    if (error)
      return cannotWrite(file, error);
  }

  for (const OutputFile *file : streams) {
    std::error_code error;
    llvm::raw_fd_ostream stream(file->path, error);
    if (!error)
      error = writeTo(*file, stream);
    if (error)
      return cannotWrite(*file, error);
  }
  for (const Staged &entry : staged)
    if (std::error_code error = fs::rename(entry.temporary, entry.target))
      return cannotWrite(*entry.file, error);
  return llvm::Error::success();
}

/// Whether both name one plain file, which need not exist.
static bool isSameFile(llvm::StringRef first, llvm::StringRef second) {
  if (first.empty() || second.empty() || first == "-" || second == "-")
    return false;
  if (fs::exists(first))
    return fs::is_regular_file(first) && fs::equivalent(first, second);
  auto getFolder = [](llvm::StringRef name) {
    llvm::StringRef folder = llvm::sys::path::parent_path(name);
    return folder.empty() ? "." : folder;
  };
  return llvm::sys::path::filename(first) ==
             llvm::sys::path::filename(second) &&
         fs::equivalent(getFolder(first), getFolder(second));
}

llvm::Error mlir::tir::checkApart(llvm::StringRef first,
                                  llvm::StringRef second) {
  if (!isSameFile(first, second))
    return llvm::Error::success();
  return llvm::createStringError("two outputs would be saved to '" + first +
                                 "'");
}

llvm::Error mlir::tir::checkKeeps(llvm::StringRef input,
                                  llvm::StringRef output) {
  // The shell may have opened a file for it.
  if (!isSameFile(input == "-" ? "/dev/stdin" : input, output))
    return llvm::Error::success();
  return llvm::createStringError("an output would replace the input '" + input +
                                 "'");
}
