//===- Needs.h - What the steps of a script ask for -------------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_TRANSFORMOPS_NEEDS_H
#define TIR_LIB_SCHEDULE_TRANSFORMOPS_NEEDS_H

#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir::script {

/// Each `@__transform_main` with a body under `root`.
SmallVector<transform::NamedSequenceOp> findEntries(Operation *root);
LogicalResult checkHasOneEntry(ModuleOp script);

/// Whether `step` is a `transform.structured.match`.
bool isMatch(Operation *step);
/// The names of the ops that such a step looks for, if it goes by name.
SmallVector<StringRef> getMatchedNames(Operation *match);

bool changesPayload(Operation *step);

/// The steps that `step` runs once and in order, or null. Any other op with
/// steps of its own holds on to payload ops while they run.
Block *getPlainBody(Operation *step);

/// Refuses a step on linalg that would come after the import.
LogicalResult checkOrder(transform::NamedSequenceOp entry);

/// Whether `entry` looks into a function, or changes one, before it asks for a
/// tir block or loop.
bool startsOnLinalg(transform::NamedSequenceOp entry);

/// The names by which the steps under `root` look for blocks.
SmallVector<std::string> getBlockNames(Operation *root);

/// Puts the ops of Hooks.h before the steps of `entry` that need them, and
/// returns those ops.
SmallVector<Operation *> addHooks(transform::NamedSequenceOp entry);

} // namespace mlir::tir::script

#endif // TIR_LIB_SCHEDULE_TRANSFORMOPS_NEEDS_H
