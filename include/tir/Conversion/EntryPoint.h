//===- EntryPoint.h - How the host calls compiled code ----------*- C++ -*-===//

#ifndef TIR_CONVERSION_ENTRYPOINT_H
#define TIR_CONVERSION_ENTRYPOINT_H

#include "mlir/IR/Types.h"

#include <string>

namespace mlir::tir {

/// The checked entry point of a function.
///
/// `slots` holds the arguments and then room for the results, in 8-byte slots.
/// A scalar takes one, with its value at the start. A memref of rank r takes
/// 3 + 2r: the allocated and the aligned pointer, the offset, the sizes and the
/// strides. An unranked one takes two: its rank, and the address of those
/// 3 + 2r slots, which for a result the caller must free.
///
/// Returns 0 on success. Otherwise it has freed what the call allocated, and
/// written why to `message`, which must have room for `kMessageBytes`.
using EntryPoint = int32_t (*)(int64_t *slots, char *message);

inline constexpr size_t kMessageBytes = 1024;

inline std::string getEntryPointName(StringRef function) {
  return ("_tir_call_" + function).str();
}

/// `void (void)`. In code for a GPU, it gives back what the driver holds for
/// the module.
inline constexpr StringLiteral kUnloadFunction = "_tir_unload";

/// Whether an entry point can take or return `type`.
bool isEntryPointType(Type type);

} // namespace mlir::tir

#endif // TIR_CONVERSION_ENTRYPOINT_H
