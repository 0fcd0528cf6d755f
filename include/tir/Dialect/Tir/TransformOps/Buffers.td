//===- Buffers.td - Caches, scopes and layouts -------------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_BUFFERS_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_BUFFERS_TD

include "tir/Dialect/Tir/TransformOps/Base.td"

class Tir_CacheOp<string mnemonic> : Tir_TransformOp<mnemonic> {
  let arguments = (ins Tir_Handle:$block, Tir_Position:$index,
                       Tir_Scope:$scope, Optional<Tir_Handle>:$at);
  let results = (outs Tir_NewHandle:$copy);
  let syntax = "$block `[` $index `]` $scope (`at` $at^)? attr-dict";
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

    ```mlir on matmul
    %C = transform.tir.get_block "C" in %root
    %i, %j, %k = transform.tir.get_loops %C
    %pack = transform.tir.cache_read %C[1] local at %j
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

    ```mlir on matmul
    %C = transform.tir.get_block "C" in %root
    %i, %j, %k = transform.tir.get_loops %C
    %store = transform.tir.cache_write %C[0] local at %j
    ```
  }];
}

def ReindexOp : Tir_TransformOp<"reindex"> {
  let summary = "Makes a block use a copy that its iterators index directly";
  let description = [{
    Buffers count as in `cache_read` and `cache_write`. The result is the block
    that copies.

    1. The block uses one element of the buffer, which its iterators alone give.
    2. Nothing else in its nest writes the buffer, or uses it if it is an output.
    3. An output has an element for each point, and no old value is read.

    ```mlir on window
    %S = transform.tir.get_block "S" in %root
    %copy = transform.tir.reindex %S[0] read
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Position:$index,
                       UnitAttr:$is_write);
  let results = (outs Tir_NewHandle:$copy);
  let syntax = [{
    $block `[` $index `]` (`write` $is_write^):(`read`)? attr-dict
  }];
}

def SetScopeOp : Tir_TransformOp<"set_scope"> {
  let summary = "Moves an output of a block to another scope";
  let description = [{
    The scope is added to the name of the buffer.

    1. The buffer is a temporary, or the scope is `global`.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    transform.tir.set_scope %B[0] shared
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Position:$index, Tir_Scope:$scope);
  let syntax = "$block `[` $index `]` $scope attr-dict";
}

def StorageAlignOp : Tir_TransformOp<"storage_align"> {
  let summary = "Pads the rows of an output of a block";
  let description = [{
    Lowering makes the stride of `axis`, modulo `factor`, equal to `offset`.

    1. The buffer is a temporary, and has that axis.
    2. The factor is from 1 to 65,536, and the offset is not negative.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    transform.tir.storage_align %B[0] axis 0 factor 8 offset 1
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Position:$index, I64Attr:$axis,
                       I64Attr:$factor, I64Attr:$offset);
  let syntax = [{
    $block `[` $index `]` `axis` $axis `factor` $factor `offset` $offset
    attr-dict
  }];
}

def TransformLayoutOp : Tir_TransformOp<"transform_layout"> {
  let summary = "Moves each element of a buffer to where a map says";
  let description = [{
    All loads and stores of the buffer change. If it is a parameter, so does its
    shape, and the caller must lay the array out in the new way. With `pad`, a
    new block sets the elements that the map does not reach, unless the buffer is
    only read.

    1. The buffer is used by `tir.load` and `tir.store` alone. It is a temporary,
       or a parameter of constant shape of a function that the module never calls.
    2. The map is one-to-one, and has no negative result.
    3. For `pad`, an inverse of the map is found.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    transform.tir.transform_layout %B[0] write
        by affine_map<(i, j) -> (j floordiv 4, i, j mod 4)> pad 0.0
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Position:$index,
                       UnitAttr:$is_write, AffineMapAttr:$index_map,
                       OptionalAttr<AnyAttr>:$pad_value);
  let syntax = [{
    $block `[` $index `]` (`write` $is_write^):(`read`)? `by` $index_map
    (`pad` $pad_value^)? attr-dict
  }];
}

def TransformBlockLayoutOp : Tir_TransformOp<"transform_block_layout"> {
  let summary = "Gives a block new iterators, and a loop for each";
  let description = [{
    The handles of its old loops die.

    1. The block's own loops are serial, and give each of its points once.
    2. Its spatial points do not depend on each other.
    3. The map is one-to-one, an inverse is found, and it mixes no spatial
       iterator with a reduce one.
    4. If it has reduce iterators, it is a recognised reduction.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    transform.tir.transform_block_layout %B by affine_map<(i, j) -> (i * 6 + j)>
    ```
  }];
  let arguments = (ins Tir_Handle:$block, AffineMapAttr:$index_map);
  let syntax = "$block `by` $index_map attr-dict";
}

def PadEinsumOp : Tir_TransformOp<"pad_einsum"> {
  let summary = "Rounds the extents of a block up to multiples";
  let description = [{
    New blocks, named like `A_pad`, copy the inputs into buffers that are padded
    with zeros, and the output back. A multiple is at most 65,536.

    1. The block has a serial loop of its own for each iterator, and no predicate.
    2. Its subscripts are distinct iterators. It has one output, whose old values
       it does not read.
    3. It only computes: it holds no block, branch or integer division.
    4. If a reduce iterator is padded, it sums a product whose factors all use it.

    ```mlir on row_sum
    %S = transform.tir.get_block "S" in %root
    transform.tir.pad_einsum %S [1, 4]
    ```
  }];
  let arguments = (ins Tir_Handle:$block, DenseI64ArrayAttr:$padding);
  let syntax = "$block $padding attr-dict";
}

def DecomposePaddingOp : Tir_TransformOp<"decompose_padding"> {
  let summary = "Fills in the constant of a padding block beforehand";
  let description = [{
    The result is a block named like `B_pad_const`, just before the loop. The old
    block then runs only where its condition holds.

    1. Only loops are between the block and the loop.
    2. The block stores `if_then_else(condition, value, constant)`, where the
       condition compares its iterators.
    3. It writes each element once, and nothing else in the loop uses the buffer.

    ```mlir on border
    %B = transform.tir.get_block "B" in %root
    %i = transform.tir.get_loops %B
    %fill = transform.tir.decompose_padding %B at %i
    ```
  }];
  let arguments = (ins Tir_Handle:$block, Tir_Handle:$loop);
  let results = (outs Tir_NewHandle:$fill);
  let syntax = "$block `at` $loop attr-dict";
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_BUFFERS_TD
