//===- Tir.h - The tir dialect ----------------------------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_IR_TIR_H
#define TIR_DIALECT_TIR_IR_TIR_H

#include "tir/Dialect/Tir/IR/IndexExpr.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <string>

namespace mlir::tir {

/// One iterator of a block.
struct Iterator {
  std::string name;
  bool isReduce = false;
  IndexExpr extent;
  IndexExpr binding;
};

/// The attributes that the dialect's description lists.
inline constexpr StringLiteral kNameAttr = "tir.name";
inline constexpr StringLiteral kSizeNamesAttr = "tir.size_names";
inline constexpr StringLiteral kReadOnlyAttr = "tir.read_only";
inline constexpr StringLiteral kFunctionAttrs = "tir.attrs";
inline constexpr StringLiteral kAnnotationsAttr = "tir.annotations";
inline constexpr StringLiteral kAutoScheduleAttr = "tir.auto_schedule";
inline constexpr StringLiteral kKernelAttr = "tir.kernel";
inline constexpr StringLiteral kConstantAttr = "tir.constant";

/// The annotation of `storage_align`, as in TVM: for each output that is
/// padded,
/// `[index, axis, factor, offset]`. Lowering moves it to the buffer.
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

/// Whether a loop can be bound to `name`, such as "threadIdx.x".
bool isThreadName(StringRef name);

/// Whether tir's loads, stores and buffers take `type` as an element.
bool isElementType(Type type);

/// The name by which messages refer to `buffer`.
std::string getBufferName(Value buffer);

/// The bytes that one value of the scalar or vector type `type` takes in
/// memory, or nothing for any other type.
std::optional<int64_t> getStorageBytes(Type type);

/// Attaches the interfaces that live in other dialects' libraries.
void registerExternalModels(DialectRegistry &registry);

namespace detail {
LogicalResult verifyIndexedOp(Operation *op);
} // namespace detail

} // namespace mlir::tir

#include "tir/Dialect/Tir/IR/TirDialect.h.inc"
#include "tir/Dialect/Tir/IR/TirEnums.h.inc"
#include "tir/Dialect/Tir/IR/TirInterfaces.h.inc"

#define GET_OP_CLASSES
#include "tir/Dialect/Tir/IR/TirOps.h.inc"

#endif // TIR_DIALECT_TIR_IR_TIR_H
