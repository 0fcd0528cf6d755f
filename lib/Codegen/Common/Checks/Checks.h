//===- Checks.h - Run-time checks of what could crash -----------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_CHECKS_CHECKS_H
#define TIR_LIB_CODEGEN_COMMON_CHECKS_CHECKS_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "tir/Dialect/Tir/Analysis/Access.h"

namespace mlir::tir {

//===----------------------------------------------------------------------===//
// CheckSubscripts.cpp
//===----------------------------------------------------------------------===//

/// Fails the call just before `op` unless that element of `buffer` exists. Only
/// the subscripts at `dims` are tested, unless that is empty.
void checkSubscripts(Operation *op, Value buffer, bool isWrite,
                     ArrayRef<IndexExpr> subscripts,
                     ArrayRef<unsigned> dims = {});

/// Checks what is not proved of the loads and stores `ops`, each outside as
/// many of its loops as can be.
void checkUnproved(ArrayRef<Operation *> ops);

//===----------------------------------------------------------------------===//
// Hazards.cpp, VectorHazards.cpp and ViewHazards.cpp
//===----------------------------------------------------------------------===//

/// Whether `op`, which is no plain load or store, may crash in a way that
/// `checkHazard` can turn into an error.
bool isHazard(Operation *op);
void checkHazard(Operation *op);

/// Whether `op` could touch memory that is not its own in a way for which there
/// is no check, and an error that says so.
bool isUncheckable(Operation *op);
void refuseUncheckable(Operation *op);

/// Checks the first and the last element of `value`, which may be a vector.
void checkSpan(Operation *op, Value buffer, Value value, ValueRange indices);

bool isVectorAccess(Operation *op);
void checkVectorAccess(Operation *op);

/// Whether `op` makes a view that may reach past its source.
bool isUnsafeView(Operation *op);
void checkView(Operation *op);

//===----------------------------------------------------------------------===//
// CheckExtents.cpp
//===----------------------------------------------------------------------===//

/// What --tir-prove-accesses does. Returns whether nothing needs a check.
bool proveAccesses(ModuleOp module, bool checksExtents);

/// Whether each element of `alloc` that is read is proved written before.
bool isWrittenBeforeRead(AllocBufferOp alloc);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_CHECKS_CHECKS_H
