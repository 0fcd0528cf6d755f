//===- InitAll.h - Registering all that the project adds --------*- C++ -*-===//

#ifndef TIR_INITALL_H
#define TIR_INITALL_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::tir {

/// Adds the tir dialect and its transform ops, and upstream's dialects with
/// their extensions.
void registerAllDialects(DialectRegistry &registry);

/// Registers our passes and pipelines, but not upstream's, by their flags. It
/// may be called again.
void registerAllPasses();

} // namespace mlir::tir

#endif // TIR_INITALL_H
