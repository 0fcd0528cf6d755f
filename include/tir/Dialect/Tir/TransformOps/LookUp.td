//===- LookUp.td - Finding blocks and loops ----------------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_LOOKUP_TD
#define TIR_DIALECT_TIR_TRANSFORMOPS_LOOKUP_TD

include "tir/Dialect/Tir/TransformOps/Base.td"

class Tir_LookUpOp<string mnemonic> : Tir_TransformOp<mnemonic, 0> {
  let arguments = (ins Tir_Handle:$root, StrAttr:$name,
                       OptionalAttr<StrAttr>:$function,
                       OptionalAttr<Tir_Position>:$nth);
  let results = (outs Tir_NewHandle:$found);
  let syntax = [{
    $name `in` $root (`function` $function^)? (`nth` $nth^)? attr-dict
  }];
}

class Tir_ListOp<string mnemonic> : Tir_TransformOp<mnemonic, 0> {
  let arguments = (ins Tir_Handle:$target);
  let results = (outs Variadic<Tir_NewHandle>:$found);
  let syntax = "$target `` custom<Results>(type($found)) attr-dict";
}

def GetBlockOp : Tir_LookUpOp<"get_block"> {
  let summary = "Finds a block by its name";
  let description = [{
    Where names repeat, `function "name"` and `nth 1` (from 0, in the order of
    the text) narrow the search. `""` fits every block. `"root"` finds the
    function, which can be searched and annotated.

    1. Exactly one block fits.

    ```mlir on chain
    %C = transform.tir.get_block "C" in %root
    transform.tir.annotate %C "found" = true
    ```
  }];
}

def GetLoopOp : Tir_LookUpOp<"get_loop"> {
  let summary = "Finds a loop by its name";
  let description = [{
    Like `get_block`. It also reaches a loop that holds no block.

    1. Exactly one loop fits.

    ```mlir on chain
    %i = transform.tir.get_loop "i" in %root nth 1
    transform.tir.unroll %i
    ```
  }];
}

def GetLoopsOp : Tir_ListOp<"get_loops"> {
  let summary = "Lists the loops around a block";
  let description = [{
    They come outermost first, and start inside the enclosing block.

    1. There is one result for each loop.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    transform.tir.unroll %j
    ```
  }];
}

def GetChildBlocksOp : Tir_ListOp<"get_child_blocks"> {
  let summary = "Lists the outermost blocks in a loop or block";
  let description = [{
    They come in the order of the text.

    1. There is one result for each block that is found.

    ```mlir on chain
    %top = transform.tir.get_block "root" in %root
    %first, %second = transform.tir.get_child_blocks %top
    transform.tir.annotate %second "found" = true
    ```
  }];
}

def GetProducersOp : Tir_ListOp<"get_producers"> {
  let summary = "Lists the blocks that a block depends on";
  let description = [{
    These are the earlier blocks with the same parent that write a buffer which
    it uses.

    1. There is one result for each block that is found.

    ```mlir on chain
    %C = transform.tir.get_block "C" in %root
    %B = transform.tir.get_producers %C
    transform.tir.annotate %B "found" = true
    ```
  }];
}

def GetConsumersOp : Tir_ListOp<"get_consumers"> {
  let summary = "Lists the blocks that depend on a block";
  let description = [{
    These are the later blocks with the same parent that use a buffer which it
    writes.

    1. There is one result for each block that is found.

    ```mlir on chain
    %B = transform.tir.get_block "B" in %root
    %C = transform.tir.get_consumers %B
    transform.tir.annotate %C "found" = true
    ```
  }];
}

def GetOutputBlocksOp : Tir_ListOp<"get_output_blocks"> {
  let summary = "Lists the child blocks whose stores are seen outside";
  let description = [{
    These write a buffer that the given block does not allocate itself.

    1. There is one result for each block that is found.

    ```mlir on chain
    %top = transform.tir.get_block "root" in %root
    %C = transform.tir.get_output_blocks %top
    transform.tir.annotate %C "found" = true
    ```
  }];
}

def GetOp : Tir_TransformOp<"get", 0> {
  let summary = "Gives the extent of a loop";
  let description = [{
    A handle of a script is its op already, so this reads the one thing that
    other ops can use. In Python, `get` describes a loop or a block, and gives
    the value of a sample.

    1. The extent is constant.

    ```mlir on double
    %B = transform.tir.get_block "B" in %root
    %i, %j = transform.tir.get_loops %B
    %n = transform.tir.get %i
    %j0, %j1 = transform.tir.split %j by [?, %n]
    ```
  }];
  let arguments = (ins Tir_Handle:$loop);
  let results = (outs Tir_NewNumber:$extent);
  let syntax = "$loop attr-dict";
}

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_LOOKUP_TD
