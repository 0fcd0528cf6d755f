//===- Base.td - What the transform.tir ops share ----------*- tablegen -*-===//
//
// The example of an op runs on the program of docs/examples/primitives.py that
// its fence names. `tools/dev docs` shows that program before and after.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_BASE_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_BASE_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/IR/TransformTypes.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tir/Dialect/Tir/IR/TirDialect.td"

// An operand may have any type of its kind. A result has one type, so that the
// syntax can leave types out.
def Tir_Handle : Type<TransformHandleTypeInterface.predicate, "a handle to ops">;
def Tir_Number : Type<TransformParamTypeInterface.predicate, "a parameter">;
def Tir_NewHandle : Type<CPred<"::llvm::isa<::mlir::transform::AnyOpType>($_self)">,
                         "!transform.any_op", "::mlir::transform::AnyOpType">,
    BuildableType<"::mlir::transform::AnyOpType::get($_builder.getContext())">;
def Tir_NewNumber : Type<CPred<"::llvm::isa<::mlir::transform::ParamType>($_self)">,
                         "!transform.param<i64>", "::mlir::transform::ParamType">,
    BuildableType<[{::mlir::transform::ParamType::get($_builder.getContext(),
                                                      $_builder.getI64Type())}]>;

// No op consumes a handle: that would kill the handles to all that is nested in
// a loop. A handle dies only with its own loop or block.
class Tir_TransformOp<string mnemonic, bit modifies = 1,
                      list<Trait> traits = []>
    : Op<Transform_Dialect, "tir." # mnemonic, traits # [
        DeclareOpInterfaceMethods<TransformOpInterface>,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  // Upstream has a SplitOp and a FuseOp in ::mlir::transform.
  let cppNamespace = "::mlir::tir::script";
  // The assembly format, without the types of the operands.
  string syntax = "";
  let assemblyFormat = !foldl(syntax, !range(!size(arguments)), format, i,
      !if(!initialized(!getdagarg<TypeConstraint>(arguments, i)),
          format # " `` custom<TypeOf>(ref($" # !getdagname(arguments, i)
                 # "), type($" # !getdagname(arguments, i) # "))",
          format));
  let extraClassDefinition = [{
    void $cppClass::getEffects(
        ::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &effects) {
      ::mlir::transform::onlyReadsHandle((*this)->getOpOperands(), effects);
      ::mlir::transform::producesHandle((*this)->getOpResults(), effects);
      ::mlir::transform::}] # !if(modifies, "modifiesPayload", "onlyReadsPayload")
      # [{(effects);
    }
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      ::mlir::tir::script::nameResults(*this, setName);
    }
  }];
}

def Tir_Position : ConfinedAttr<I64Attr, [IntNonNegative]>;

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_BASE_TD
