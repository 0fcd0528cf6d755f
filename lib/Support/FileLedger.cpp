//===- FileLedger.cpp - The files of one run of a tool --------------------===//

#include "FileLedger.h"

#include "Files.h"

#include "llvm/Support/raw_ostream.h"

using namespace mlir::tir;

static FileLedger *openLedger = nullptr;

FileLedger::FileLedger() { openLedger = this; }

FileLedger::~FileLedger() { openLedger = nullptr; }

void FileLedger::noteInput(llvm::StringRef path) {
  if (!openLedger)
    return;
  std::lock_guard lock(openLedger->mutex);
  openLedger->inputs.push_back(path.str());
}

static OutputFile toOutputFile(llvm::StringRef path, llvm::StringRef contents) {
  return {path.str(), [=](llvm::raw_ostream &file) { file << contents; }};
}

llvm::Error FileLedger::write(llvm::StringRef path, std::string contents) {
  if (!openLedger || path == "-")
    return writeFiles(toOutputFile(path, contents));
  std::lock_guard lock(openLedger->mutex);
  openLedger->outputs.emplace_back(path, std::move(contents));
  return openLedger->checkKeepsInputs(path);
}

llvm::Error FileLedger::checkKeepsInputs(llvm::StringRef output) const {
  for (const std::string &input : inputs)
    if (llvm::Error error = checkKeeps(input, output))
      return error;
  return llvm::Error::success();
}

llvm::Error FileLedger::noteOutput(llvm::StringRef path) {
  foreignOutputs.push_back(path.str());
  return checkKeepsInputs(path);
}

llvm::Error FileLedger::commit() {
  std::vector<OutputFile> files;
  for (const auto &[path, contents] : outputs) {
    if (llvm::Error error = checkKeepsInputs(path))
      return error;
    for (const std::string &other : foreignOutputs)
      if (llvm::Error error = checkApart(other, path))
        return error;
    files.push_back(toOutputFile(path, contents));
  }
  return writeFiles(files);
}
