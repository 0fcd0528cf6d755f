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
