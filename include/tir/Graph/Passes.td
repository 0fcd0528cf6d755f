//===- Passes.td - Passes of the graph level ---------------*- tablegen -*-===//

#ifndef TIR_GRAPH_PASSES_TD
#define TIR_GRAPH_PASSES_TD

include "mlir/Pass/PassBase.td"

class Graph_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::tir::graph::GraphDialect"];
}

def RaiseCompositesPass : Graph_Pass<"tir-raise-composites"> {
  let summary = "Find softmax, norms and attention in plain linalg";
  let description = [{
    Looks through broadcasts, transposes, reshapes and conversions between
    floats, and does not mind how the arithmetic is cut into ops.

    | Spelled out | Becomes |
    |---|---|
    | `exp(x - max(x)) / sum(exp(x - max(x)))` | `linalg.softmax` |
    | `(x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon)`, over static sizes; or the same without `mean(x)` | `tir_graph.norm` |
    | A product, any maps, a softmax, and a second product along its axis | `tir_graph.attention` |

    These are rewrites by algebra, so the last bits of a result can change. A
    formula is left alone if something else uses its inner values, as when the
    weights of attention are returned too.
  }];
}

def DecomposeCompositesPass : Graph_Pass<"tir-decompose-composites"> {
  let summary = "Replace attention, softmax and norms by the linalg that is their meaning";
  let description = [{
    Each stage is a `linalg.generic`, with a name for its block, such as
    `softmax_max`. The two products of attention get the annotation `fuse_rows`.
    `--linalg-to-tir` starts with this pass.
  }];
}

#endif // TIR_GRAPH_PASSES_TD
