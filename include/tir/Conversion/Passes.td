//===- Passes.td - Into and out of tir ---------------------*- tablegen -*-===//

#ifndef TIR_CONVERSION_PASSES_TD
#define TIR_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerTosaPass : Pass<"tir-lower-tosa", "::mlir::ModuleOp"> {
  let summary = "Not public: turn TOSA into linalg on tensors";
  let description = [{
    Infers shapes, and applies upstream's conversions to TOSA's ops alone. An op
    that cannot be converted is an error. [TOSA](../front-ends.md#tosa) lists
    where the result differs from upstream's.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect",
    "::mlir::bufferization::BufferizationDialect", "::mlir::index::IndexDialect",
    "::mlir::shape::ShapeDialect", "::mlir::tir::graph::GraphDialect"
  ];
}

def LowerQuantPass : Pass<"tir-lower-quant", "::mlir::ModuleOp"> {
  let summary = "Not public: turn quantized types into integers, and their casts into maps";
  let description = [{
    `quant.qcast` and `quant.dcast` compute what upstream's `--lower-quant-ops`
    does. Each quantized type then becomes its storage type, such as `i8` or
    `ui8`, in signatures too.
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::mlir::shape::ShapeDialect",
    "::mlir::tir::TirDialect"
  ];
}

def LowerTensorOpsPass : Pass<"tir-lower-tensor-ops", "::mlir::ModuleOp"> {
  let summary = "Not public: lower the tensor ops that upstream cannot bufferize";
  let description = [{
    `tensor.gather` and `tensor.bitcast` become `linalg.generic`, and
    `tensor.scatter` becomes `tir_graph.scatter`.
  }];
  let dependentDialects = [
    "::mlir::shape::ShapeDialect", "::mlir::tir::TirDialect", "::mlir::tir::graph::GraphDialect"
  ];
}

def ExpandComplexPass : Pass<"tir-expand-complex", "::mlir::ModuleOp"> {
  let summary = "Not public: compute on the two parts of complex numbers";
  let description = [{
    Applies upstream's `--convert-complex-to-standard`. Sums, differences and
    products in a vectorized loop stay, since the vectorizer computes them
    without taking the parts apart.
  }];
  let dependentDialects = [
    "::mlir::complex::ComplexDialect", "::mlir::math::MathDialect"
  ];
}

def MakeSignlessPass : Pass<"tir-make-signless", "::mlir::ModuleOp"> {
  let summary = "Not public: make signed and unsigned integer types signless";
  let description = [{
    `arith` takes only signless integers, so front ends put casts around it.
    This makes `ui8` and `si8` an `i8` everywhere, and removes those casts. An
    argument, a result or a temporary that was unsigned gets `tir.unsigned`.

    ```mlir
    func.func @f(%x: tensor<4xui8>)                // before
    func.func @f(%x: tensor<4xi8> {tir.unsigned})  // after
    ```

    An op whose meaning may depend on the sign of its types, such as one of
    TOSA's, keeps them.
  }];
  let dependentDialects = ["::mlir::tir::TirDialect"];
}

def BufferizePass : Pass<"tir-bufferize", "::mlir::ModuleOp"> {
  let summary = "Not public: turn tensors into buffers, and free those buffers";
  let description = [{
    Runs upstream's one-shot bufferization and ownership-based deallocation.
    Signatures get memrefs with no layout. A public function never writes a
    tensor argument, and its caller owns each tensor result. Memrefs that the
    program had before stay the program's to free, and a function without
    tensors is left as it is.
  }];
  let options = [
    Option<"fusible", "fusible", "bool", "false",
           "Give each tensor a scoped buffer of its own, and make views copies">
  ];
}

def ConvertLinalgToTirPass : Pass<"linalg-to-tir", "::mlir::ModuleOp"> {
  let summary = "Import linalg, on tensors or memrefs, as blocks";
  let description = [{
    Bufferizes first. Each structured op becomes one block, named after the op,
    and a softmax becomes four. Pads, packs, unpacks, concatenations, slices and
    reshapes become blocks that gather. A fill before a reduction becomes its
    `init`, if the reduction is known not to be empty. The function gets
    `tir.auto_schedule`. An op on elements that tir lacks stays as it is.

    A reduction that would round to `f16` or `bf16` at each step is kept in
    `f32`, and a second block rounds its result. So is a softmax.
  }];
}

def ConvertTirToLinalgPass : Pass<"tir-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Turn blocks into linalg.generic, and leave no tir";
  let description = [{
    A block takes in as many of the loops around it as indexing maps can
    describe. The other loops, and blocks that do not fit, become `scf`. All
    loops are serial, and a check becomes a `cf.assert` without its values.
  }];
  let options = [
    Option<"keepTir", "keep-tir", "bool", "false",
           "Leave the other loops, the buffers and the checks as tir">
  ];
}

def ApproximateMathPass : Pass<"tir-approximate-math", "::mlir::ModuleOp"> {
  let summary = "Not public: compute math functions without calls";
  let description = [{
    Each function of `f32` or `f64` that would call libm becomes arithmetic.
    Scalars get the same formulas as vectors, so that no schedule changes a
    value. The [errors](../linalg.md#vector-math) are a few units in the last
    place. Nothing is done for a CPU that cannot fuse a multiply with an add.
  }];
  let dependentDialects = [
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def ExpandMathPass : Pass<"tir-expand-math", "::mlir::ModuleOp"> {
  let summary = "Not public: replace the math ops that are made of simpler ones";
  let description = [{
    `math.fpowi` and `math.ipowi` become repeated squaring, of all lanes at
    once. `math.isnan` and its kin become comparisons, and `math.sincos` a sine
    and a cosine. This is for every target.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def LowerVectorOpsPass : Pass<"tir-lower-vector-ops", "::mlir::ModuleOp"> {
  let summary = "Not public: lower what upstream's vectorizer makes";
  let description = [{
    A transfer under `vector.mask` takes the mask as an operand, so that it can
    be checked. Contractions become outer products, and other reductions of
    several dimensions, and scans, become plain vector ops. A contraction of
    more than 32,768 points becomes loops, and a larger vector is refused.
  }];
  let dependentDialects = [
    "::mlir::linalg::LinalgDialect", "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"
  ];
}

def LowerExpansionsPass : Pass<"tir-lower-expansions", "::mlir::ModuleOp"> {
  let summary = "Not public: lower a view that parts a size into dynamic ones";
  let description = [{
    Such a `memref.expand_shape` becomes a `memref.reinterpret_cast`. Upstream's
    `--expand-strided-metadata` takes only one dynamic size in each group.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ConvertToSCFPass : Pass<"tir-to-scf", "::mlir::ModuleOp"> {
  let summary = "Not public: lower tir to scf, memref and arith";
  let description = [{
    Only `tir.check` is left. An outermost parallel loop becomes `scf.parallel`,
    and any other loop `scf.for`.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::mlir::tir::TirDialect"];
}

#endif // TIR_CONVERSION_PASSES_TD
