//===- GraphOps.td - Composite ops on tensors --------------*- tablegen -*-===//

#ifndef TIR_GRAPH_GRAPHOPS_TD
#define TIR_GRAPH_GRAPHOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/IndexingMapOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "tir_graph";
  let cppNamespace = "::mlir::tir::graph";
  let summary = "The composite ops of the graph level";
  let description = [{
    A program at the graph level is linalg on tensors. An op is here only where
    plain linalg would lose what a fast kernel needs, or cannot say it. Softmax
    is upstream's `linalg.softmax`.

    Each op has one decomposition, which is its meaning. It computes in `f32`
    where its operands are narrower floats, which is called the *wide type*
    below. `--tir-raise-composites` finds attention, softmax and norms in plain
    linalg.

    These ops are not public: they may change, so do not store them.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect",
    "::mlir::tir::TirDialect"
  ];
}

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, traits>;

def Graph_Float
    : Type<And<[AnyFloat.predicate, CPred<"::mlir::tir::isElementType($_self)">]>,
           "supported float">;
def Graph_Floats : RankedTensorOf<[Graph_Float]>;

def Graph_AttentionOp : Graph_Op<"attention", [
    DestinationStyleOpInterface,
    IndexingMapOpInterface, RecursiveMemoryEffects, RecursivelySpeculatable,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>,
    SingleBlock]> {
  let summary = "`softmax(scores(query @ key.T)) @ value`";
  let description = [{
    Its loops are the dimensions of the result, then the *keys*, and then the
    *depth* of a query and a key. The last dimension of the result is the
    *width* of a value, and the others are its *rows*. Each operand has an
    indexing map from those loops, so that heads can be shared and keys
    transposed.

    The region turns the product of a query and a key into a score, both of the
    wide type. It also gets an element of each of `extras`, such as a mask, and
    the position along each row dimension and among the keys.

    A row whose scores are all minus infinity gives NaN, or zeros with
    `zeroes_masked_rows`. With `weights_type`, the exponentials are rounded to
    that type before they multiply the values. The sums are divided last.
    `init` gives only the shape.

    ```mlir
    %y = tir_graph.attention {indexing_maps = [
           affine_map<(m, n, s, e) -> (m, e)>, affine_map<(m, n, s, e) -> (s, e)>,
           affine_map<(m, n, s, e) -> (s, n)>, affine_map<(m, n, s, e) -> (m, n)>]}
         ins(%q, %k, %v : tensor<9x8xf32>, tensor<7x8xf32>, tensor<7x4xf32>)
         outs(%empty : tensor<9x4xf32>) {
    ^bb0(%product: f32, %m: index, %s: index):
      %score = arith.mulf %product, %scale : f32
      tir_graph.yield %score : f32
    } -> tensor<9x4xf32>
    ```
  }];
  let arguments = (ins Graph_Floats:$query, Graph_Floats:$key,
                       Graph_Floats:$value,
                       Variadic<AnyRankedTensor>:$extras, Graph_Floats:$init,
                       AffineMapArrayAttr:$indexing_maps,
                       UnitAttr:$zeroes_masked_rows,
                       OptionalAttr<TypeAttrOf<Graph_Float>>:$weights_type);
  let results = (outs Graph_Floats:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    attr-dict `ins` `(` $query `,` $key `,` $value `:` type($query) `,`
    type($key) `,` type($value) `)`
    (`extras` `(` $extras^ `:` type($extras) `)`)?
    `outs` `(` $init `:` type($init) `)` $region `->` type($result)
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
    ::llvm::ArrayRef<int64_t> getShape(::mlir::OpOperand *operand) {
      return ::llvm::cast<::mlir::ShapedType>(operand->get().getType()).getShape();
    }
    unsigned getWidthLoop() { return getType().getRank() - 1; }
    unsigned getKeysLoop() { return getWidthLoop() + 1; }
    unsigned getDepthLoop() { return getWidthLoop() + 2; }
  }];
  let hasRegionVerifier = 1;
}

def Graph_NormOp : Graph_Op<"norm", [Pure,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "`(input - mean) * rsqrt(variance + epsilon)`, along some dimensions";
  let description = [{
    The heart of a layer, group, batch or RMS norm. Scaling and shifting are a
    map after it. Unless it is `centered`, the mean is taken to be 0. All results
    are of the wide type, and the statistics lack `dimensions`.

    It takes two passes, since the mean of squares less the squared mean would
    cancel. A centered row of equal elements gives exactly 0. `tir.sum_type` asks
    for wider sums, here as on `linalg.softmax`.

    ```mlir
    %y, %mean, %variance = tir_graph.norm centered %x, %epsilon dimensions [1]
        : tensor<4x8xf16>, f32 -> tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_Floats:$input, Graph_Float:$epsilon,
                       DenseI64ArrayAttr:$dimensions, UnitAttr:$centered);
  let results = (outs Graph_Floats:$normalized, Graph_Floats:$mean,
                      Graph_Floats:$variance);
  let assemblyFormat = [{
    (`centered` $centered^)? $input `,` $epsilon `dimensions` $dimensions
    attr-dict `:` type(operands) `->` type(results)
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "::mlir::Value":$epsilon,
      "::llvm::ArrayRef<int64_t>":$dimensions, "bool":$centered)>];
  let hasVerifier = 1;
}

def Graph_ScatterOp : Graph_Op<"scatter", [
    AllTypesMatch<["dest", "result"]>, AllElementTypesMatch<["source", "dest"]>,
    DestinationStyleOpInterface, RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>,
    SingleBlock]> {
  let summary = "`dest`, with each element of `source` put where the region says";
  let description = [{
    The region gets the subscripts of an element of `source`, and gives those of
    its place. Elements go in order, so the last one for a place stays. Where
    nothing reads `dest` afterwards it is updated in place, at a cost that
    depends only on the size of `source`.

    ```mlir
    %new = tir_graph.scatter %row into %cache : tensor<64xf32>, tensor<?x64xf32> {
    ^bb0(%i: index):
      tir_graph.yield %at, %i : index, index
    }
    ```
  }];
  let arguments = (ins AnyRankedTensor:$source, AnyRankedTensor:$dest);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $source `into` $dest attr-dict `:` type($source) `,` type($dest) $region
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getDestMutable(); }
  }];
  let hasRegionVerifier = 1;
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator,
    ParentOneOf<["AttentionOp", "ScatterOp"]>]> {
  let summary = "Ends the region of a composite op";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // TIR_GRAPH_GRAPHOPS_TD
