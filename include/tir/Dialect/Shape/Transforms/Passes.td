//===- Passes.td - Passes on the shape dialect -------------*- tablegen -*-===//

#ifndef TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_TD
#define TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Shape_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = [
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::tir::TirDialect", "::mlir::func::FuncDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def ProveShapeConstraintsPass : Shape_Pass<"tir-prove-shape-constraints"> {
  let summary = "Drop constraints that hold, and refuse those that cannot";
  let description = [{
    First moves each `shape.cstr_*` as early as its operands allow, together
    with the pure ops that compute them. It leaves `shape.assuming`, and a loop
    that is known to run, but never a branch or any other loop, and it does not
    pass an assertion.

    Then a constraint that repeats an earlier one is replaced by that one's
    witness, and one that is proved by `shape.const_witness true`. One that is
    proved false is an error. If it may not run, it is kept with a warning
    instead.
  }];
  let options = [
    Option<"requireProof", "require-proof", "bool", "false",
           "Make each constraint that is not proved an error">,
    Option<"remarks", "remarks", "bool", "false",
           "Say in a remark what became of each constraint">
  ];
}

def RemoveShapeConstraintsPass : Shape_Pass<"tir-remove-shape-constraints"> {
  let summary = "Take all constraints for true";
  let description = [{
    Like upstream's `--remove-shape-constraints`, replaces constraints by
    `shape.const_witness true`. It also replaces `shape.cstr_require`, and it
    refuses a constraint that is proved false.
  }];
  let options = [
    Option<"keepFacts", "keep-facts", "bool", "false",
           "Leave each condition behind as a tir.assume">,
    Option<"remarks", "remarks", "bool", "false",
           "Emit a remark for each constraint that is removed">
  ];
}

def LowerShapePass : Shape_Pass<"tir-lower-shape"> {
  let summary = "Lower all ops and types of the shape dialect";
  let description = [{
    A shape of known rank becomes index values, and any other a
    `tensor<?xindex>`. Constraints become `tir.check`, and so does whatever
    upstream leaves undefined. `shape.assuming` is inlined, `shape.func` becomes
    `func.func`, and `shape.function_library` is removed. No shape op is ever
    folded.
  }];
}

def CheckOperandSizesPass : Shape_Pass<"tir-check-operand-sizes"> {
  let summary = "Not public: check the dynamic sizes that upstream's ops take on trust";
  let description = [{
    Adds a `tir.check` that the operands of a structured `linalg` op agree on
    the extent of each loop and hold all that it touches, that those of an
    elementwise op or a copy have one shape, and that a `tensor.cast` or
    `memref.cast` is true. On tensors, it also checks that slices are inside,
    and that the sizes of a concatenation or a reshape fit.
  }];
}

def SimplifyChecksPass : Shape_Pass<"tir-simplify-checks"> {
  let summary = "Not public: drop checks that must pass, and give equal sizes one value";
  let description = [{
    Removes each `tir.check`, `tir.assume` and `cf.assert` that follows from
    those before it. After one that makes two sizes equal, uses of the later
    size become uses of the earlier. A `tir.assume` inside another op is
    removed once it has served for this.
  }];
}

#endif // TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_TD
