//===- TirDialect.td - The tir dialect, enums, interfaces --*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_IR_TIRDIALECT_TD
#define TIR_DIALECT_TIR_IR_TIRDIALECT_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Tir_Dialect : Dialect {
  let name = "tir";
  let cppNamespace = "::mlir::tir";
  let summary = "Loops and blocks in the style of TensorIR";
  let description = [{
    The dialect adds only what TensorIR has and MLIR lacks. Functions, buffers
    and arithmetic stay `func`, `memref`, `arith` and `math`. A function means
    its loops, run in order.

    Extents, bindings, predicates and subscripts are *index expressions*:
    integers and `index` values, combined by `+`, `-`, `*`, `floordiv`,
    `ceildiv`, `mod` and parentheses. They are ideal integers: where 64 bits
    will not do, the result is still exact, or the call fails. The value of
    `tir.index` is the low 64 bits of its expression.
    Division rounds toward minus infinity. A constant divisor must be positive,
    and a divisor that is a value counts as 1 where it is less than 1. A
    *condition* compares two index expressions by `<`, `<=`, `==`, `>=` or `>`.

    Elements are `index`, or of one of the [element types](types.md). What a
    front end or a pass knows beyond the ops is in the
    [`tir.*` attributes](attributes.md).
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"
  ];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

// Bytecode stores the numbers of these cases: add new ones, never renumber.
def Tir_LoopKind : I32EnumAttr<"LoopKind", "how a loop runs", [
    I32EnumAttrCase<"Serial", 0, "serial">,
    I32EnumAttrCase<"Parallel", 1, "parallel">,
    I32EnumAttrCase<"Vectorized", 2, "vectorized">,
    I32EnumAttrCase<"Unrolled", 3, "unrolled">,
    I32EnumAttrCase<"Bound", 4, "bound">]> {
  let cppNamespace = "::mlir::tir";
}

def Tir_Scope : I32EnumAttr<"Scope", "where a buffer lives", [
    I32EnumAttrCase<"Global", 0, "global">,
    I32EnumAttrCase<"Shared", 1, "shared">,
    I32EnumAttrCase<"Local", 2, "local">]> {
  let cppNamespace = "::mlir::tir";
}

def Tir_IndexedOpInterface : OpInterface<"IndexedOpInterface"> {
  let cppNamespace = "::mlir::tir";
  let description = [{
    An op that holds index expressions, as the results of one affine map whose
    symbols are the op's last operands.
  }];
  let methods = [
    InterfaceMethod<"The expressions.", "::mlir::AffineMap", "getMap">,
    InterfaceMethod<"Replaces the expressions.", "void", "setMap",
                    (ins "::mlir::AffineMap":$map)>,
    InterfaceMethod<"The values of the map's symbols.", "::mlir::OperandRange",
                    "getSymbols">,
    InterfaceMethod<"The values of the map's symbols.",
                    "::mlir::MutableOperandRange", "getSymbolsMutable">,
  ];
  let verify = [{ return ::mlir::tir::detail::verifyIndexedOp($_op); }];
  let extraSharedClassDeclaration = [{
    /// The expressions, over the op's own operands.
    ::llvm::SmallVector<::mlir::tir::IndexExpr> getExprs() {
      return ::mlir::tir::fromAffineMap($_op.getMap(), $_op.getSymbols());
    }
    /// Replaces the expressions, which must be storable.
    void setExprs(::llvm::ArrayRef<::mlir::tir::IndexExpr> exprs) {
      auto [map, symbols] = ::mlir::tir::toAffineMap($_op.getContext(), exprs);
      $_op.setMap(map);
      $_op.getSymbolsMutable().assign(symbols);
    }
  }];
}

#endif // TIR_DIALECT_TIR_IR_TIRDIALECT_TD
