//===- Source.h - Reading .mlir files ---------------------------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_SOURCE_H
#define TIR_LIB_SUPPORT_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::tir {

/// Reads MLIR text or bytecode from `path` ("-" for standard input). Text comes
/// back as UTF-8 with no byte order mark. Text that is nested past the limit is
/// refused here, because it would overflow the parser's stack, and so is
/// bytecode that its reader does not survive. An error's text is a whole
/// diagnostic, with its place.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(StringRef path, const DialectRegistry &registry);

/// Reads, parses and verifies `path`, and keeps its text in `sources`. Reports
/// errors to the context.
OwningOpRef<ModuleOp> loadModule(StringRef path, llvm::SourceMgr &sources,
                                 MLIRContext *context);

/// The same for contents that are in memory. Bytecode must be sound: see
/// `screenBytecode`.
OwningOpRef<ModuleOp> loadModule(std::unique_ptr<llvm::MemoryBuffer> contents,
                                 llvm::SourceMgr &sources,
                                 MLIRContext *context);

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_SOURCE_H
