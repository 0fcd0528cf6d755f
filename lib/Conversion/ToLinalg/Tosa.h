//===- Tosa.h - The steps around upstream's conversion of TOSA --*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TOLINALG_TOSA_H
#define TIR_LIB_CONVERSION_TOLINALG_TOSA_H

#include "mlir/IR/Operation.h"

namespace mlir::tir {

/// Starts the error for an op that cannot be taken. The reason follows.
inline InFlightDiagnostic refuseTosa(Operation *op) {
  return emitError(op->getLoc())
         << "cannot compile '" << op->getName() << "': ";
}

/// Makes a `tosa.const_shape` of each op on shapes under `root` whose result is
/// known. Returns whether there was any.
bool evaluateTosaShapes(Operation *root);

/// Gives `op` signless integers that a buffer can hold, and keeps its meaning.
LogicalResult legalizeTosaIntegers(Operation *op);

/// Converts `op`, if it is one that upstream converts wrongly, slowly or not at
/// all. Returns whether it was.
bool convertTosaDirectly(Operation *op);

/// Changes what upstream would refuse or misread of `op` into what it takes.
void prepareTosa(Operation *op);

/// Mends the ops that upstream has `made` of an op with this `name` and these
/// `attributes`.
void mendConvertedTosa(OperationName name, DictionaryAttr attributes,
                       ArrayRef<Operation *> made);

/// Takes the branches that upstream has made to broadcast dynamic sizes, in
/// their order, and removes each whose size is its target's in any case.
void dropNeedlessBroadcasts(ArrayRef<Operation *> branches);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TOLINALG_TOSA_H
