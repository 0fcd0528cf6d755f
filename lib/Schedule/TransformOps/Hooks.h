//===- Hooks.h - Steps that the interpreter adds to a script ----*- C++ -*-===//
//
// Upstream's interpreter has no callback before an op. These two ops stand in a
// script only while it runs.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_SCHEDULE_TRANSFORMOPS_HOOKS_H
#define TIR_LIB_SCHEDULE_TRANSFORMOPS_HOOKS_H

#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

namespace mlir::tir::script {

template <typename ConcreteOp>
using HookOp =
    Op<ConcreteOp, OpTrait::ZeroResults, OpTrait::VariadicOperands,
       transform::TransformOpInterface::Trait, MemoryEffectOpInterface::Trait>;

/// Has linalg imported, unless it has been. A handle to a structured op then
/// holds its block, and one to an op that is gone holds nothing.
struct ImportOp : HookOp<ImportOp> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ImportOp)
  using Op::Op;

  static StringRef getOperationName() { return "transform.tir._import"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  static void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &all) {
    transform::modifiesPayload(all);
  }
  DiagnosedSilenceableFailure apply(transform::TransformRewriter &,
                                    transform::TransformResults &,
                                    transform::TransformState &state);
};

/// Fails if an operand is empty since a match found nothing, or since the
/// import took its ops or values away.
struct RequireOp : HookOp<RequireOp> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RequireOp)
  using Op::Op;

  static StringRef getOperationName() { return "transform.tir._require"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &all) {
    transform::onlyReadsHandle(getOperation()->getOpOperands(), all);
  }
  DiagnosedSilenceableFailure apply(transform::TransformRewriter &,
                                    transform::TransformResults &,
                                    transform::TransformState &state);
};

} // namespace mlir::tir::script

#endif // TIR_LIB_SCHEDULE_TRANSFORMOPS_HOOKS_H
