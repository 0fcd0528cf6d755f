//===- TirOps.td - The ops of the tir dialect --------------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_IR_TIROPS_TD
#define TIR_DIALECT_TIR_IR_TIROPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/LoopLikeInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tir/Dialect/Tir/IR/TirDialect.td"

def Tir_Element : Type<CPred<"::mlir::tir::isElementType($_self)">,
                       "index or a supported element type">;
def Tir_Buffer : MemRefOf<[Tir_Element]>;
def Tir_List : FixedVectorOfRankAndType<[1], [Index, I64]>;

class Tir_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tir_Dialect, mnemonic, traits>;

class Tir_IndexedOp<string mnemonic, list<Trait> traits = []>
    : Tir_Op<mnemonic, traits # [Tir_IndexedOpInterface]> {
  dag indexArguments = (ins AffineMapAttr:$map, Variadic<Index>:$symbols);
  let hasCustomAssemblyFormat = 1;
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

defvar Tir_RegionTraits = [
  RecursiveMemoryEffects,
  SingleBlockImplicitTerminator<"YieldOp">,
  DeclareOpInterfaceMethods<RegionBranchOpInterface>
];
defvar Tir_NamesArguments =
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>;

def Tir_ForOp : Tir_IndexedOp<"for", Tir_RegionTraits # [
    Tir_NamesArguments,
    DeclareOpInterfaceMethods<LoopLikeOpInterface, [
      "getLoopInductionVars", "getLoopLowerBounds", "getLoopUpperBounds",
      "getLoopSteps"]>]> {
  let summary = "A named loop from 0 to an extent";
  let description = [{
    Runs its body for 0, 1, ..., extent - 1, and not at all if the extent is
    less than 1. The loop takes the name of its variable; `named "i"` after the
    variable gives another.

    The kind is `serial` (the default), `parallel`, `vectorized`, `unrolled`, or
    `bound "threadIdx.x"` with a GPU index. It never changes what the loop
    means: it is a claim, and lowering refuses a claim that it cannot prove. On
    a CPU, a bound loop runs in order.

    ```mlir
    tir.for parallel %i in %n ceildiv 8 {
      tir.for vectorized %j in 8 { ... }
    }
    ```
  }];
  let arguments = !con((ins StrAttr:$loop_name, Tir_LoopKind:$kind,
                            OptionalAttr<StrAttr>:$thread),
                       indexArguments);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name, "const IndexExpr &":$extent,
                                 CArg<"LoopKind", "LoopKind::Serial">:$kind)>];
  let extraClassDeclaration = [{
    BlockArgument getInductionVar() { return getBody()->getArgument(0); }
    IndexExpr getExtent() { return getExprs().front(); }
    /// The loop whose variable is `value`, or null.
    static ForOp getOwner(Value value);
  }];
}

def Tir_BlockOp : Tir_IndexedOp<"block",
                                Tir_RegionTraits # [Tir_NamesArguments]> {
  let summary = "A named computation over spatial and reduce iterators";
  let description = [{
    The unit that schedules move. Each iterator has an extent and is bound to
    an index expression. The body runs once, if every condition of `where`
    holds. It may hold any ops, loops and other blocks among them.

    `reduce` iterators decide when `tir.init` runs. Beyond that, the labels are
    not trusted: what a schedule may do follows from what the body reads and
    writes.

    ```mlir
    tir.block "sum" (spatial %vi in 10 = %i_0 * 4 + %i_1, reduce %vk in %n = %k)
        where (%i_0 * 4 + %i_1 < 10) {
      tir.init {
        tir.store %zero, %S[%vi] : memref<10xf32>
      }
      %s = tir.load %S[%vi] : memref<10xf32>
      %x = tir.load %X[%vi, %vk] : memref<10x?xf32>
      %t = arith.addf %s, %x : f32
      tir.store %t, %S[%vi] : memref<10xf32>
    }
    ```

    The map holds the extents, then the bindings, then the conditions. A
    condition `e` stands for `e == 0` or `e >= 0`, as `equalities` says.
  }];
  let arguments = !con((ins StrAttr:$block_name, StrArrayAttr:$iterator_names,
                            DenseBoolArrayAttr:$reduces,
                            DenseBoolArrayAttr:$equalities),
                       indexArguments);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "StringRef":$name,
                                 "ArrayRef<Iterator>":$iterators,
                                 CArg<"ArrayRef<Condition>", "{}">:$predicate)>];
  let extraClassDeclaration = [{
    SmallVector<Iterator> getIterators();
    SmallVector<Condition> getPredicate();
    /// Replaces the iterators, whose number must stay, and the predicate.
    void setSignature(ArrayRef<Iterator> iterators,
                      ArrayRef<Condition> predicate);
    /// The block's `tir.init`, or null.
    InitOp getInit();
    /// The block that has `value` as an iterator, or null.
    static BlockOp getOwner(Value value);
  }];
}

def Tir_InitOp : Tir_Op<"init", Tir_RegionTraits # [
    NoRegionArguments, HasParent<"BlockOp">]> {
  let summary = "The start of a reduction";
  let description = [{
    Runs when every reduce iterator of its block is 0. A block has at most
    one. If a reduce loop is empty the block never runs, so neither does its
    `init`.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins)>];
  let extraClassDeclaration = [{
    /// When the op runs, in terms of the block's iterators.
    SmallVector<Condition> getConditions();
  }];
}

def Tir_IfOp : Tir_IndexedOp<"if", Tir_RegionTraits # [NoRegionArguments]> {
  let summary = "A branch on index conditions";
  let description = [{
    Runs the first region if every condition holds, and the `else` region, if
    there is one, otherwise. Predicates and `init`s are lowered to it.

    ```mlir
    tir.if (%i >= 1, %i < %n - 1) { ... } else { ... }
    ```
  }];
  let arguments = !con((ins DenseBoolArrayAttr:$equalities), indexArguments);
  let regions = (region SizedRegion<1>:$then_region,
                        MaxSizedRegion<1>:$else_region);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "ArrayRef<Condition>":$conditions,
                                 CArg<"bool", "false">:$withElse)>];
  let extraClassDeclaration = [{
    SmallVector<Condition> getConditions();
    void setConditions(ArrayRef<Condition> conditions);
    Block *getThenBlock() { return &getThenRegion().front(); }
    /// Null if there is no `else`.
    Block *getElseBlock() {
      return getElseRegion().empty() ? nullptr : &getElseRegion().front();
    }
  }];
}

def Tir_YieldOp : Tir_Op<"yield", [
    Pure, ReturnLike, Terminator,
    ParentOneOf<["ForOp", "BlockOp", "InitOp", "IfOp"]>]> {
  let summary = "The implicit end of a region";
  let description = "Is added by the parser, and not printed.";
  let assemblyFormat = "attr-dict";
}

def Tir_AllocBufferOp : Tir_Op<"alloc_buffer", [
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "A temporary buffer";
  let description = [{
    A buffer that lives until the end of the region that holds this op, and
    cannot leave it. Its elements are undefined until they are written. The
    shape is logical: lowering allocates only the part that is live at one
    time. The scope is `global` (the default), `shared` or `local`, and makes
    no difference on a CPU.

    ```mlir
    %Y = tir.alloc_buffer "Y" : memref<128x128xf32>
    %T = tir.alloc_buffer "T" local (%n) : memref<?x16xf32>
    ```
  }];
  let arguments = (ins StrAttr:$buffer_name,
                       DefaultValuedAttr<Tir_Scope, "Scope::Global">:$scope,
                       Variadic<Index>:$dynamic_sizes);
  let results = (outs Res<Tir_Buffer, "",
      [MemAlloc<AutomaticAllocationScopeResource, 0, FullEffect>]>:$buffer);
  let assemblyFormat = [{
    $buffer_name ($scope^)? (` ` `(` $dynamic_sizes^ `)`)? attr-dict
    `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tir_LoadOp : Tir_IndexedOp<"load", [
    TypesMatchWith<"result is an element of the buffer", "buffer", "result",
                   "::llvm::cast<MemRefType>($_self).getElementType()">]> {
  let summary = "Reads an element";
  let description = [{
    ```mlir
    %x = tir.load %X[%i + 1, %j floordiv 2] : memref<8x8xf32>
    ```
  }];
  let arguments = !con((ins Arg<Tir_Buffer, "", [MemRead]>:$buffer),
                       indexArguments);
  let results = (outs Tir_Element:$result);
  let builders = [OpBuilder<(ins "Value":$buffer,
                                 "ArrayRef<IndexExpr>":$indices)>];
}

def Tir_StoreOp : Tir_IndexedOp<"store", [
    TypesMatchWith<"value is an element of the buffer", "buffer", "value",
                   "::llvm::cast<MemRefType>($_self).getElementType()">]> {
  let summary = "Writes an element";
  let description = [{
    ```mlir
    tir.store %x, %X[%i, %n - 1 - %j] : memref<8x?xf32>
    ```
  }];
  let arguments = !con((ins Tir_Element:$value,
                            Arg<Tir_Buffer, "", [MemWrite]>:$buffer),
                       indexArguments);
  let builders = [OpBuilder<(ins "Value":$value, "Value":$buffer,
                                 "ArrayRef<IndexExpr>":$indices)>];
}

def Tir_IndexOp : Tir_IndexedOp<"index", [Pure]> {
  let summary = "The value of an index expression";
  let description = [{
    ```mlir
    %row = tir.index %f floordiv %n
    ```
  }];
  let arguments = indexArguments;
  let results = (outs Index:$result);
  let builders = [OpBuilder<(ins "const IndexExpr &":$expr)>];
  let hasFolder = 1;
  let extraClassDeclaration = [{
    IndexExpr getExpr() { return getExprs().front(); }
  }];
}

def Tir_CheckOp : Tir_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    The one way in which compiled code fails. If the condition is false, the
    call stops, frees what it allocated, and reports the op's location and its
    message, in which each `{}` shows the next value. `{{` stands for `{`.

    ```mlir
    tir.check %ok, "row {} is not below {}" (%row, %n : index, index)
    ```

    A value of the type `vector<Nxindex>` shows a list such as `[2, 3]`. Its
    first lane is the list's length, and the others are its first items.

    When several iterations would fail, a schedule may change which one is
    reported, and how much of the output had been written by then. So a check
    protects what follows it in its own iteration, and not later iterations.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnyTypeOf<[Tir_Element, Tir_List]>>:$values);
  let assemblyFormat = [{
    $condition `,` $message (` ` `(` $values^ `:` type($values) `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
  let extraClassDeclaration = [{
    /// The plain text around the message's `{}`s: one piece more than values.
    SmallVector<std::string> getMessagePieces();
    /// A message that shows `text` as it is.
    static std::string escape(StringRef text);
  }];
}

def Tir_AssumeOp : Tir_Op<"assume", [MemoryEffects<[MemWrite]>]> {
  let summary = "A condition that is promised, and not checked";
  let description = [{
    Gives the analyses the same fact as a `tir.check` would, and generates no
    code. If the condition is false, the program's behavior is undefined.

    ```mlir
    tir.assume %same
    ```
  }];
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

#endif // TIR_DIALECT_TIR_IR_TIROPS_TD
