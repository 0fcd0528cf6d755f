//===- Aliasing.h - Which buffers may share memory --------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_ANALYSIS_ALIASING_H
#define TIR_DIALECT_TIR_ANALYSIS_ALIASING_H

#include "mlir/IR/Operation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <memory>

namespace mlir::tir {

/// The buffer of which `buffer` is a view, or `buffer` itself.
Value getRootBuffer(Value buffer);

bool isAllocation(Value buffer);

/// Whether `buffer` is a global that is declared constant.
bool isConstantGlobal(Value buffer);

/// Whether `buffer` is such a global, or an argument that its function's
/// callers promise to fill alike in every call. A kernel's callers promise
/// nothing.
bool isConstantBuffer(Value buffer);

/// Whether `buffer` is an allocation that is only loaded from, stored to and
/// asked for its size, so that no other value refers to its memory.
bool isPlainTemporary(Value buffer);

/// Whether different subscripts of `buffer` are proved to be different memory.
bool hasDistinctElements(Value buffer);

/// Whether `buffer`, or a view of it, may be written by the ops that use it.
bool mayBeWritten(Value buffer);

/// Answers alias queries. Holds what it learnt of the calls in a module, so it
/// must not outlive a change to them.
class Aliasing {
public:
  /// A null buffer stands for whatever an op with unknown effects may touch.
  bool mayAlias(Value first, Value second);

  /// Whether no buffer that `function` writes overlaps another argument.
  /// Outside callers promise this; calls inside the module must be shown to
  /// keep it.
  bool hasDistinctArguments(FunctionOpInterface function);

private:
  bool maySourcesAlias(Value first, Value second);
  bool keepsArgumentsDistinct(Operation *user, FunctionOpInterface callee);

  SymbolTableCollection symbolTables;
  DenseMap<Operation *, std::unique_ptr<SymbolUserMap>> users;
  DenseMap<Operation *, bool> distinct;
};

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_ANALYSIS_ALIASING_H
