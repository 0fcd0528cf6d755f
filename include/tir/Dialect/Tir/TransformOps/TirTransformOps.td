//===- TirTransformOps.td - The primitives as ops ----------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/IR/TransformTypes.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tir/Dialect/Tir/IR/TirDialect.td"

// Handles have one type each, so that the syntax can leave types out.
def Tir_Handle : Type<CPred<"::llvm::isa<::mlir::transform::AnyOpType>($_self)">,
                      "!transform.any_op", "::mlir::transform::AnyOpType">,
    BuildableType<"::mlir::transform::AnyOpType::get($_builder.getContext())">;
def Tir_Number : Type<CPred<"::llvm::isa<::mlir::transform::ParamType>($_self)">,
                      "!transform.param<i64>", "::mlir::transform::ParamType">,
    BuildableType<[{::mlir::transform::ParamType::get($_builder.getContext(),
                                                      $_builder.getI64Type())}]>;

// No op consumes a handle: that would kill the handles to all that is nested in
// a loop. A handle dies only with its own loop or block.
class Tir_TransformOp<string mnemonic, bit modifies = 1>
    : Op<Transform_Dialect, "tir." # mnemonic, [
        DeclareOpInterfaceMethods<TransformOpInterface>,
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  // Upstream has a SplitOp and a FuseOp in ::mlir::transform.
  let cppNamespace = "::mlir::tir::script";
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

class Tir_LookUpOp<string mnemonic> : Tir_TransformOp<mnemonic, 0> {
  let arguments = (ins Tir_Handle:$root, StrAttr:$name,
                       OptionalAttr<StrAttr>:$function,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$nth);
  let results = (outs Tir_Handle:$found);
  let assemblyFormat = [{
    $name `in` $root (`function` $function^)? (`nth` $nth^)? attr-dict
  }];
}

def GetBlockOp : Tir_LookUpOp<"get_block"> {
  let summary = "Finds a block by its name";
  let description = [{
    Exactly one block must fit. Where names repeat, `function` and `nth` (from
    0, in the order of the text) narrow the search.

    ```mlir
    %Y = transform.tir.get_block "Y" in %root
    %Z = transform.tir.get_block "Y" in %root function "other"
    ```
  }];
}

def GetLoopOp : Tir_LookUpOp<"get_loop"> {
  let summary = "Finds a loop by its name";
  let description = [{
    Like `get_block`. It also reaches a loop that holds no block.

    ```mlir
    %i = transform.tir.get_loop "i" in %root nth 1
    ```
  }];
}

def GetLoopsOp : Tir_TransformOp<"get_loops", 0> {
  let summary = "Lists the loops around a block";
  let description = [{
    One result for each loop, outermost first, up to the enclosing block.

    ```mlir
    %i, %j, %k = transform.tir.get_loops %Y
    ```
  }];
  let arguments = (ins Tir_Handle:$block);
  let results = (outs Variadic<Tir_Handle>:$loops);
  let hasCustomAssemblyFormat = 1;
}

def VectorLanesOp : Tir_TransformOp<"vector_lanes", 0> {
  let summary = "Counts the elements that fit in the target's vector registers";
  let description = [{
    A factor for `split` that suits the CPU being compiled for. The example
    gives 16 with AVX2 and 32 with AVX-512. A trace records the number.

    ```mlir
    %width = transform.tir.vector_lanes f32 registers 2
    ```
  }];
  let arguments = (ins
    TypeAttrOf<AnyTypeOf<[AnyInteger, AnyFloat]>>:$element_type,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$registers);
  let results = (outs Tir_Number:$lanes);
  let assemblyFormat = "$element_type (`registers` $registers^)? attr-dict";
}

def SplitOp : Tir_TransformOp<"split"> {
  let summary = "Replaces a loop by a nest of loops";
  let description = [{
    The factors are the new extents, outermost first: integers, parameters, or
    `?` for one that is inferred. Loop `j` becomes `j_0`, `j_1`, ..., and its
    handle dies. If the factors overshoot, a predicate skips the excess.

    1. The loop is serial.
    2. The factors are positive, and at most one is `?`.
    3. If none is, their product is at least the extent.

    ```mlir
    %j0, %j1 = transform.tir.split %j by [?, 4]
    ```
  }];
  let arguments = (ins Tir_Handle:$loop, DenseI64ArrayAttr:$factors,
                       Variadic<Tir_Number>:$parameters);
  let results = (outs Variadic<Tir_Handle>:$parts);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def FuseOp : Tir_TransformOp<"fuse"> {
  let summary = "Replaces a nest of loops by one loop";
  let description = [{
    Loops `i` and `j` become `i_j_fused`, and their handles die.

    1. The loops are serial, and each is all that is inside the one before.
    2. No extent depends on another of the loops.

    ```mlir
    %ij = transform.tir.fuse %i, %j
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$loops);
  let results = (outs Tir_Handle:$fused);
  let assemblyFormat = "$loops attr-dict";
}

def ReorderOp : Tir_TransformOp<"reorder"> {
  let summary = "Changes the order of loops";
  let description = [{
    The listed loops trade places so that they run in the listed order. Other
    loops of the nest stay where they are.

    1. The loops are distinct, and those that change places are in one perfect
       nest.
    2. No loop gets outside one that its extent depends on.
    3. No dependence is reversed, but between the terms of a sum, product,
       minimum, maximum or bitwise reduction.

    ```mlir
    transform.tir.reorder %j0, %k, %j1
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$loops);
  let assemblyFormat = "$loops attr-dict";
}

class Tir_PlacementOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$block, Tir_Handle:$loop,
                       UnitAttr:$preserve_unit_loops);
  let assemblyFormat = [{
    $block `at` $loop (`preserve_unit_loops` $preserve_unit_loops^)? attr-dict
  }];
}

def ComputeAtOp : Tir_PlacementOp<"compute_at"> {
  let summary = "Moves a producer under a loop of its consumers";
  let description = [{
    Each iteration of the loop then computes just the tile that it reads. The
    block gets new loops `ax0`, `ax1`, ... for its spatial iterators (those of
    extent 1 only with `preserve_unit_loops`), then copies of its reduce loops.
    The handles of its old loops die.

    1. The block and the loop have the same parent block.
    2. The block's spatial points do not depend on each other, and no loop
       serves both its spatial and its reduce iterators.
    3. It writes temporaries that nothing else writes, and does not read what
       they held before.
    4. All its consumers are under the loop, and read only what it computed.
    5. Nothing that it passes changes its inputs.

    ```mlir
    transform.tir.compute_at %producer at %i0
    ```
  }];
}

def ReverseComputeAtOp : Tir_PlacementOp<"reverse_compute_at"> {
  let summary = "Moves a consumer under a loop of its producers";
  let description = [{
    Each iteration of the loop then consumes the tile that it has produced.
    Under a reduce loop, only the last iteration does. The block gets new loops
    as in `compute_at`.

    1. Rules 1 and 2 of `compute_at`.
    2. The loop holds a producer of the block.
    3. The block runs once for each of the same points, before and after.
    4. Every dependence between the block and what it passes keeps its order.

    ```mlir
    transform.tir.reverse_compute_at %C at %j0
    ```
  }];
}

class Tir_CacheOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$block,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$index,
                       Tir_Scope:$scope, Optional<Tir_Handle>:$at);
  let results = (outs Tir_Handle:$copy);
  let assemblyFormat = "$block `[` $index `]` $scope (`at` $at^)? attr-dict";
}

def CacheReadOp : Tir_CacheOp<"cache_read"> {
  let summary = "Makes a block read a copy of one of its inputs";
  let description = [{
    Inputs count from 0 in the order of their first loads, leaving out what the
    block's `init` writes. For a buffer `B` and the scope `local`, the cache and
    the block that fills it are both called `B_local`. The result is that block,
    which has one loop for each dimension.

    With `at`, each iteration of that loop copies the tile that it reads.
    Lowering shrinks the cache to the tile, which packs it. Without `at`, the
    copy is made as far out as rule 2 allows.

    1. The block is inside the loop.
    2. Nothing writes an element between its copy and the block's read of it.

    ```mlir
    %pack = transform.tir.cache_read %Y[1] local at %j0
    ```
  }];
}

def CacheWriteOp : Tir_CacheOp<"cache_write"> {
  let summary = "Makes a block write a temporary, which is then copied out";
  let description = [{
    Outputs count from 0 in the order of their first stores. Names are as in
    `cache_read`, and the result is the block that copies out. If old values
    matter, a block `C_local_fill` first copies them in.

    With `at`, each iteration of that loop stages the tile that it writes.
    Without it, the cache stands in for the block's whole nest. Other blocks
    that use the buffer meanwhile use the cache too.

    1. The block is inside the loop.
    2. While the cache stands in, the buffer is used by plain loads and stores
       alone, and not through a view or a call.
    3. If the block writes only some elements of its tile, the others are read
       and written back unchanged. That is refused under threads that are not
       tir's, such as those of `scf.forall`.

    ```mlir
    %store = transform.tir.cache_write %Y[0] local at %i1
    ```
  }];
}

def DecomposeReductionOp : Tir_TransformOp<"decompose_reduction"> {
  let summary = "Moves a block's init into a block of its own";
  let description = [{
    Block `Y` becomes `Y_update`, and keeps its handle. The result is the new
    block `Y_init`, in copies of the spatial loops, just before the given loop.
    Its predicate keeps it to the first iteration of any reduce loop further
    out, and from running if the reduction is empty.

    1. The block has an `init`, and only loops are between it and the loop.
    2. Nothing in the loop has to run before an `init`.

    ```mlir
    %init = transform.tir.decompose_reduction %Y at %k
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Handle:$loop);
  let results = (outs Tir_Handle:$init);
  let assemblyFormat = "$block `at` $loop attr-dict";
}

class Tir_LoopKindOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$loop);
  let assemblyFormat = "$loop attr-dict";
}

def ParallelOp : Tir_LoopKindOp<"parallel"> {
  let summary = "Runs the iterations of a loop on several threads";
  let description = [{
    Of nested parallel loops only the outermost gets threads: fuse them to share
    out both.

    1. The loop is serial.
    2. Private temporaries aside, no iteration writes an element that another
       reads or writes.
  }];
}

def VectorizeOp : Tir_LoopKindOp<"vectorize"> {
  let summary = "Runs the iterations of a loop as the lanes of vectors";
  let description = [{
    A constant extent is the width of the vectors. A dynamic one is worked
    through a register at a time.

    1. The rules of `parallel`.
    2. A constant extent is at most 256.
    3. The body holds loads, stores, elementwise ops, branches, checks, and
       serial or unrolled loops whose extents are the same in all lanes.
  }];
}

def UnrollOp : Tir_LoopKindOp<"unroll"> {
  let summary = "Runs a loop as copies of its body";
  let description = [{
    1. The loop is serial, and its extent is constant.
    2. With the unrolled loops around and inside it, it makes at most 8,192 ops.
       A vector op counts once for every 16 lanes.
  }];
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_TIRTRANSFORMOPS_TD
