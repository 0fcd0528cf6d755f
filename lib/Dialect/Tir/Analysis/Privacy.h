//===- Privacy.h - Temporaries that belong to one iteration -----*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_PRIVACY_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_PRIVACY_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// The innermost loop, inside the block of `alloc`, that holds all accesses to
/// the buffer and from whose iterations no value flows to later ones; or null.
/// The buffer is *private* to that loop and to those around it.
///
/// Legality checks ignore conflicts on a private buffer, and lowering allocates
/// it in that loop. Both rely on this one function, so they cannot disagree.
ForOp findPrivateLoop(AllocBufferOp alloc);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_PRIVACY_H
