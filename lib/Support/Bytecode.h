//===- Bytecode.h - Screening bytecode from outside -------------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_BYTECODE_H
#define TIR_LIB_SUPPORT_BYTECODE_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tir {

/// On damaged bytecode, upstream's reader may crash, loop, take all memory,
/// read what is not there, or fail with no message. So a child process reads
/// and verifies bytecode, and the result is what that child writes anew. Text
/// comes back as it is.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
screenBytecode(std::unique_ptr<llvm::MemoryBuffer> contents,
               const DialectRegistry &registry);

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_BYTECODE_H
