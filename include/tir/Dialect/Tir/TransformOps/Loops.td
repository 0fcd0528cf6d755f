//===- Loops.td - Changing loops, and their kinds ----------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_LOOPS_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_LOOPS_TD

include "tir/Dialect/Tir/TransformOps/Base.td"

class Tir_FactorsOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$loop, DenseI64ArrayAttr:$factors,
                       Variadic<Tir_Number>:$parameters);
  let results = (outs Variadic<Tir_NewHandle>:$parts);
  let syntax = [{
    $loop `by` custom<Factors>($factors, $parameters, type($parts)) attr-dict
  }];
  let hasVerifier = 1;
}

def SplitOp : Tir_FactorsOp<"split"> {
  let summary = "Replaces a loop by a nest of loops";
  let description = [{
    The factors are the new extents, outermost first: integers, parameters, or
    `?` for one that is inferred. Loop `j` becomes `j_0`, `j_1`, ..., and its
    handle dies. If the factors overshoot, a predicate skips the excess. The new
    loops are serial, whatever its kind was.

    1. The loop is not bound to a GPU index.
    2. The factors are positive, and at most one is `?`.
    3. If none is, their product is at least the extent.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %j0, %j1 = transform.tir.split %j by [?, 4]
    ```
  }];
}

def FuseOp : Tir_TransformOp<"fuse"> {
  let summary = "Replaces a nest of loops by one loop";
  let description = [{
    Loops `i` and `j` become `i_j_fused`, which is serial, and their handles
    die.

    1. No loop is bound, and each is all that is inside the one before.
    2. No extent depends on another of the loops.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %ij = transform.tir.fuse %i, %j
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$loops);
  let results = (outs Tir_NewHandle:$fused);
  let syntax = "$loops attr-dict";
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

    ```mlir on matmul
    %C = transform.tir.get_block "C" in %root
    %i, %j, %k = transform.tir.get_loops %C
    transform.tir.reorder %k, %j
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$loops);
  let syntax = "$loops attr-dict";
}

def MergeOp : Tir_TransformOp<"merge"> {
  let summary = "Replaces loops that stand side by side by one";
  let description = [{
    So it does with the loops around each, up to those that they share. The new
    loops are named like `i_m`, and the handles of the old ones die.

    1. The loops are not bound, and equally deep. Each is all that is inside
       the loops that it leaves.
    2. At each depth the extents are equal.
    3. Nothing overtakes what it depends on, or a check that it may rely on.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    %C = transform.tir.get_block "C" in %root
    %i, %j = transform.tir.get_loops %B
    %p, %q = transform.tir.get_loops %C
    %both = transform.tir.merge %i, %p
    ```
  }];
  let arguments = (ins Variadic<Tir_Handle>:$loops);
  let results = (outs Tir_NewHandle:$merged);
  let syntax = "$loops attr-dict";
}

def LoopPartitionOp : Tir_FactorsOp<"loop_partition"> {
  let summary = "Cuts a loop into loops that follow each other";
  let description = [{
    The factors are the lengths of the parts, and `?` takes what the others
    leave. With no `?`, a further loop takes any rest. The last part gets the
    blocks with their handles, and the others get copies.

    1. The loop is not bound to a GPU index.
    2. The lengths are positive, and at most one is `?`.
    3. Unless the `?` is last, the other lengths fit in the extent.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %head, %rest = transform.tir.loop_partition %j by [2, ?]
    ```
  }];
}

def AddUnitLoopOp : Tir_TransformOp<"add_unit_loop"> {
  let summary = "Puts a loop of one iteration around a loop or block";
  let description = [{
    The new loop is called `u`.

    1. The target is not the root block.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %u = transform.tir.add_unit_loop %B
    ```
  }];
  let arguments = (ins Tir_Handle:$target);
  let results = (outs Tir_NewHandle:$loop);
  let syntax = "$target attr-dict";
}

def ReorderBlockIterVarOp : Tir_TransformOp<"reorder_block_iter_var"> {
  let summary = "Changes the order in which a block lists its iterators";
  let description = [{
    The loops stay as they are.

    1. The order lists the position of each iterator once.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    transform.tir.reorder_block_iter_var %B [1, 0]
    ```
  }];
  let arguments = (ins Tir_Handle:$block, DenseI64ArrayAttr:$new_order);
  let syntax = "$block $new_order attr-dict";
}

class Tir_LoopKindOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$loop);
  let syntax = "$loop attr-dict";
}

def ParallelOp : Tir_LoopKindOp<"parallel"> {
  let summary = "Runs the iterations of a loop on several threads";
  let description = [{
    Of nested parallel loops only the outermost gets threads: fuse them to share
    out both.

    1. The loop is not bound to a GPU index.
    2. Private temporaries aside, no iteration writes an element that another
       reads or writes.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    transform.tir.parallel %i
    ```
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

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    transform.tir.vectorize %j
    ```
  }];
}

def UnrollOp : Tir_LoopKindOp<"unroll"> {
  let summary = "Runs a loop as copies of its body";
  let description = [{
    1. The loop is not bound to a GPU index, and its extent is constant.
    2. With the unrolled loops around and inside it, it makes at most 8,192 ops.
       A vector op counts once for every 16 lanes.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    transform.tir.unroll %j
    ```
  }];
}

def BindOp : Tir_TransformOp<"bind"> {
  let summary = "Gives the iterations of a loop to a GPU index";
  let description = [{
    The index is `blockIdx`, `threadIdx` or `vthread`, with `.x`, `.y` or `.z`.
    On a CPU the loop runs in order.

    1. The loop is not bound to another index.
    2. The rule of `parallel` holds. Among threads, it does not count the terms
       of a recognised reduction, nor a store that each thread makes alike.
    3. If a loop around it has the same index, nothing inside uses that loop.

    ```mlir on row_sum
    %S = transform.tir.get_block "S" in %root
    %i, %k = transform.tir.get_loops %S
    transform.tir.bind %i to "blockIdx.x"
    transform.tir.bind %k to "threadIdx.x"
    ```
  }];
  let arguments = (ins Tir_Handle:$loop, StrAttr:$thread_axis);
  let syntax = "$loop `to` $thread_axis attr-dict";
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_LOOPS_TD
