//===- Attributes.h - Names of attributes and annotations -------*- C++ -*-===//
//
// Each `tir.*` attribute is declared and described in AttributeTable.cpp. Here
// are the names that most layers use. A change rebuilds them all, so put a new
// name beside the code that needs it.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_DIALECT_TIR_IR_ATTRIBUTES_H
#define TIR_DIALECT_TIR_IR_ATTRIBUTES_H

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Value.h"

namespace mlir::tir {

inline constexpr StringLiteral kNameAttr = "tir.name";
inline constexpr StringLiteral kSizeNamesAttr = "tir.size_names";
inline constexpr StringLiteral kReadOnlyAttr = "tir.read_only";
inline constexpr StringLiteral kFunctionAttrs = "tir.attrs";
inline constexpr StringLiteral kAnnotationsAttr = "tir.annotations";
inline constexpr StringLiteral kAutoScheduleAttr = "tir.auto_schedule";
inline constexpr StringLiteral kKernelAttr = "tir.kernel";
inline constexpr StringLiteral kConstantAttr = "tir.constant";

/// The annotation of `storage_align`, as in TVM: `[index, axis, factor,
/// offset]` for each output that is padded. Lowering moves it to the buffer.
inline constexpr StringLiteral kAlignKey = "buffer_dim_align";

/// The annotation of a loop in a GPU kernel: how many iterations' shared tiles
/// it keeps, so that it can fetch all but one of them ahead.
inline constexpr StringLiteral kPipelineKey = "pipeline_stages";

/// The annotation of a loop in a GPU kernel: how many blocks should fit in the
/// registers of one multiprocessor.
inline constexpr StringLiteral kResidentKey = "resident_blocks";

/// The annotation `key` of `op`, or null.
Attribute getAnnotation(Operation *op, StringRef key);

/// The attribute `name` of `value`, if that is a function's argument; or null.
Attribute getArgumentAttr(Value value, StringRef name);

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_IR_ATTRIBUTES_H
