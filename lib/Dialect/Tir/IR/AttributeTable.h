//===- AttributeTable.h - The declared `tir.*` attributes -------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_IR_ATTRIBUTETABLE_H
#define TIR_LIB_DIALECT_TIR_IR_ATTRIBUTETABLE_H

#include "mlir/IR/Attributes.h"

namespace mlir::tir {

struct AttributeDeclaration {
  /// What the attribute may hold.
  struct Form {
    StringLiteral description;
    bool (*fits)(Attribute value);
  };

  enum class Origin : uint8_t {
    /// It may be in the input of a pipeline.
    Input,
    /// One pass leaves it for another. --tir-drop-marks takes it from the
    /// input, so it is never believed from there.
    Pass
  };

  StringLiteral name;
  Form form;
  /// Where it may stand, as a list with ", " between: names of ops, or
  /// `module`, `function`, `argument`, `result`, or `op` for any other op.
  StringLiteral places;
  Origin origin;
  /// For docs/reference/attributes.md.
  StringLiteral summary;
};

ArrayRef<AttributeDeclaration> getAttributeDeclarations();

/// Null if no attribute is called `name`.
const AttributeDeclaration *findAttributeDeclaration(StringRef name);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_ATTRIBUTETABLE_H
