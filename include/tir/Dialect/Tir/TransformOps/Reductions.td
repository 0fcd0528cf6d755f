//===- Reductions.td - Reductions and tensor intrinsics ----*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_REDUCTIONS_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_REDUCTIONS_TD

include "tir/Dialect/Tir/TransformOps/Base.td"

def DecomposeReductionOp : Tir_TransformOp<"decompose_reduction"> {
  let summary = "Moves a block's init into a block of its own";
  let description = [{
    Block `Y` becomes `Y_update`, and keeps its handle. The result is the new
    block `Y_init`, in copies of the spatial loops, just before the given loop.
    Its predicate keeps it to the first iteration of any reduce loop further
    out, and from running if the reduction is empty.

    1. The block has an `init`, and only loops are between it and the loop.
    2. Nothing in the loop has to run before an `init`.

    ```mlir on row_sum
    %S = transform.tir.get_block "S" in %root
    %i, %k = transform.tir.get_loops %S
    %init = transform.tir.decompose_reduction %S at %k
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Handle:$loop);
  let results = (outs Tir_NewHandle:$init);
  let syntax = "$block `at` $loop attr-dict";
}

def RFactorOp : Tir_TransformOp<"rfactor"> {
  let summary = "Gives each iteration of a reduce loop a partial result";
  let description = [{
    The result is a block named like `S_rf`, in which the loop is spatial. It
    writes a temporary whose dimension `axis` is that loop. The old block joins
    the partial results, and keeps its init, so a bias is added once. Where a
    selection meets a NaN, it does that point again in the old order.

    1. The loop is a reduce loop of a perfect, rectangular nest around one block,
       whose spatial points do not depend on each other.
    2. The block updates sums, products, minima, maxima or bitwise reductions; or
       it selects a value and its index, as argmax does.
    3. Its init, if any, comes first, and runs in the first iteration.
    4. A selection gives the same index for equal values as before.

    ```mlir on row_sum
    %S = transform.tir.get_block "S" in %root
    %i, %k = transform.tir.get_loops %S
    %k0, %k1 = transform.tir.split %k by [?, 2]
    %partial = transform.tir.rfactor %k1 axis 0
    ```
  }];
  let arguments = (ins Tir_Handle:$loop, I64Attr:$factor_axis);
  let results = (outs Tir_NewHandle:$partial);
  let syntax = "$loop `axis` $factor_axis attr-dict";
}

def BlockizeOp : Tir_TransformOp<"blockize"> {
  let summary = "Puts a block around a loop, or around the nests of blocks";
  let description = [{
    Around a loop with one block `B`, the new block is `B_o`. Its iterators count
    the tiles, and those of `B` the points in one. An init moves to the new
    block, as a block `B_init`, unless that would change the result.

    1. The target is one loop, or blocks that have one parent.
    2. The init of that parent is not among them, or between them.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %j0, %j1 = transform.tir.split %j by [?, 3]
    %outer = transform.tir.blockize %j1
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$targets);
  let results = (outs Tir_NewHandle:$block);
  let syntax = "$targets attr-dict";
}

def TensorizeOp : Tir_TransformOp<"tensorize", 1, [NoTerminator]> {
  let summary = "Has lowering replace a nest of loops by an intrinsic";
  let description = [{
    The intrinsic is a name such as `"contract_4x16x4_f32"`, or a region that
    holds a module with the functions `@description` and `@implementation`. The
    loops stay, under the annotation `tensor_intrin`, so later steps still see
    what they do. See
    [Tensor intrinsics](../../intrinsics.md).

    1. The loop, or the one nest in the block, has the loops, loads, arithmetic
       and stores of the description, on a tile of each buffer.
    2. It has no predicate or init that the description lacks.
    3. A tile that it writes is not in the buffer of another tile.
    4. Run on test data, the implementation does what the description does.

    ```mlir on matmul
    %C = transform.tir.get_block "C" in %root
    %i, %j, %k = transform.tir.get_loops %C
    %init = transform.tir.decompose_reduction %C at %i
    %i0, %i1 = transform.tir.split %i by [?, 2]
    transform.tir.tensorize %i1 "contract_2x6x3_f32"
    ```
  }];
  let arguments = (ins Tir_Handle:$target, OptionalAttr<StrAttr>:$tensor_intrin);
  let regions = (region MaxSizedRegion<1>:$source);
  let syntax = "$target ($tensor_intrin^)? ($source^)? attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static ::llvm::StringRef getDefaultDialect() { return "builtin"; }
  }];
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_REDUCTIONS_TD
