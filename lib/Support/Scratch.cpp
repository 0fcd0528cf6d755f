//===- Scratch.cpp - A folder in which to run another program -------------===//

#include "Scratch.h"

#include "Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::tir;
namespace fs = llvm::sys::fs;

llvm::Expected<std::unique_ptr<Scratch>> Scratch::create() {
  SmallString<128> folder;
  if (std::error_code error = fs::createUniqueDirectory("tir", folder))
    return llvm::createStringError("cannot make the temporary folder " +
                                   folder + ": " + error.message());
  return std::unique_ptr<Scratch>(new Scratch(folder.str().str()));
}

Scratch::~Scratch() { (void)fs::remove_directories(folder); }

std::string Scratch::getPath(StringRef name) const {
  return folder + "/" + name.str();
}

llvm::Error Scratch::write(StringRef name, StringRef bytes) const {
  return writeFiles(
      OutputFile{getPath(name), [&](raw_ostream &file) { file << bytes; }});
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
Scratch::read(StringRef name) const {
  return llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(getPath(name)));
}

llvm::Expected<std::string> Scratch::run(ArrayRef<std::string> command) const {
  std::string log = getPath("log"), said;
  int status = llvm::sys::ExecuteAndWait(
      command.front(), SmallVector<StringRef>(command), std::nullopt,
      {StringRef(), log, log}, 0, 0, &said);
  if (auto text = llvm::MemoryBuffer::getFile(log))
    said += (*text)->getBuffer().rtrim();
  if (status != 0)
    return llvm::createStringError(command.front() + " failed: " + said);
  return said;
}
