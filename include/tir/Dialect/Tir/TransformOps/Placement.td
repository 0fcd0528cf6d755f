//===- Placement.td - Where a block is computed ------------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_PLACEMENT_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_PLACEMENT_TD

include "tir/Dialect/Tir/TransformOps/Base.td"

class Tir_PlacementOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$block, Tir_Handle:$loop,
                       UnitAttr:$preserve_unit_loops);
  let syntax = [{
    $block `at` $loop (`preserve_unit_loops` $preserve_unit_loops^)? attr-dict
  }];
}

def ComputeAtOp : Tir_PlacementOp<"compute_at"> {
  let summary = "Moves a producer under a loop of its consumers";
  let description = [{
    Each iteration of the loop then computes just the tile that it reads. The
    block gets new loops `ax0`, `ax1`, ... for its spatial iterators (those of
    extent 1 only with `preserve_unit_loops`), then copies of its reduce loops.
    The handles of its old loops die. A `shared` tile is widened over the
    thread loops around it.

    The place may also come from `sample_compute_location`. The root then leaves
    the block where it is, and the block itself inlines it.

    1. The block and the loop have the same parent block.
    2. The block's spatial points do not depend on each other, and no loop
       serves both its spatial and its reduce iterators.
    3. It writes temporaries that nothing else writes, and does not read what
       they held before.
    4. All its consumers are under the loop, and read only what it computed.
    5. Nothing that it passes changes its inputs.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    %C = transform.tir.get_block "C" in %root
    %i, %j = transform.tir.get_loops %C
    transform.tir.compute_at %B at %i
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

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %C = transform.tir.get_block "C" in %root
    transform.tir.reverse_compute_at %C at %i
    ```
  }];
}

def ComputeInlineOp : Tir_TransformOp<"compute_inline"> {
  let summary = "Computes a producer wherever its result is read";
  let description = [{
    The block and its buffer go.

    1. The block is one store, with no init, to a temporary that nothing else
       writes.
    2. The subscripts of the store give the block's iterators.
    3. It computes all that is read of the temporary, before that is read.
    4. Its inputs are not written in between.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    transform.tir.compute_inline %B
    ```
  }];
  let arguments = (ins Tir_Handle:$block);
  let syntax = "$block attr-dict";
}

def ReverseComputeInlineOp : Tir_TransformOp<"reverse_compute_inline"> {
  let summary = "Does the work of a consumer in its producer";
  let description = [{
    The consumer and the buffer between the two go.

    1. The block and its one producer are each one store, with no init.
    2. The producer writes a temporary that nothing else uses.
    3. The block reads one element of it, whose subscripts give its iterators.
    4. It runs once for each of the same points, and keeps every dependence.

    ```mlir on chain
    %C = transform.tir.get_block "C" in %root
    transform.tir.reverse_compute_inline %C
    ```
  }];
  let arguments = (ins Tir_Handle:$block);
  let syntax = "$block attr-dict";
}

def FuseReductionEpilogueOp : Tir_TransformOp<"fuse_reduction_epilogue"> {
  let summary = "Does the work of a consumer in the last step of a reduction";
  let description = [{
    The consumer goes. The reduction keeps its own buffer, which lowering shrinks
    to what is live, so the epilogue may be any function, such as a ReLU.

    1. The reduction has an init, and one other store.
    2. The epilogue is one store, and keeps rules 3 and 4 of
       `reverse_compute_inline`.

    ```mlir on sum_relu
    %S = transform.tir.get_block "S" in %root
    %C = transform.tir.get_block "C" in %root
    transform.tir.fuse_reduction_epilogue %C into %S
    ```
  }];
  let arguments = (ins Tir_Handle:$reduction, Tir_Handle:$epilogue);
  let syntax = "$epilogue `into` $reduction attr-dict";
}

def FuseKernelsOp : Tir_TransformOp<"fuse_kernels"> {
  let summary = "Groups the blocks of a function into kernels";
  let description = [{
    The first step of a [default schedule](../../linalg.md). Maps are inlined
    where that saves memory traffic. Each group of the remaining blocks becomes a
    private function, named after its main block, and equal ones are made once.
    A block stays where it is unless it has one plain loop for each iterator.

    1. The function is in the module, and is no kernel itself.

    ```mlir on sum_relu
    transform.tir.fuse_kernels "main" in %root
    ```
  }];
  let arguments = (ins Tir_Handle:$root, StrAttr:$function);
  let syntax = "$function `in` $root attr-dict";
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_PLACEMENT_TD
