// RUN: tir-opt %s --split-input-file --tir-prepare-pipeline --tir-apply-schedule --verify-diagnostics

!t = tensor<8xf32>
func.func @f(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    // expected-note @below {{this found no linalg.matmul, and no linalg.add}}
    %ops = transform.structured.match ops{["linalg.matmul", "linalg.add"]} in %root : (!h) -> !h
    %cast = transform.cast %ops : !h to !h
    // expected-error @below {{this step needs an op, and the script has matched none}}
    %generic = transform.structured.generalize %cast : (!h) -> !h
    transform.yield
  }
}

// -----

!t = tensor<8xf32>
func.func @f(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    %block = transform.tir.get_block "exp" in %root
    // expected-note @below {{this found no linalg.exp}}
    // expected-note @below {{linalg is imported by now}}
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!h) -> !h
    // expected-error @below {{this step needs an op, and the script has matched none}}
    %loop = transform.tir.get_loops %exp
    transform.yield
  }
}

// -----

!t = tensor<8xf32>
func.func @f(%a: !t) -> !t {
  %empty = tensor.empty() : !t
  %r = linalg.exp ins(%a : !t) outs(%empty : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    // expected-note @below {{the handle was made here}}
    %empty = transform.structured.match ops{["tensor.empty"]} in %root : (!h) -> !h
    // expected-error @below {{this step needs an op that the import of linalg has replaced}}
    %loop = transform.tir.get_loops %empty
    transform.yield
  }
}

// -----

!t = tensor<8x8xf32>
func.func @f(%a: !t) -> !t {
  // expected-warning @below {{tiling is not thread safe at axis #2}}
  %r = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  // expected-error @below {{the script tiles a reduction with scf.forall, whose threads would race}}
  transform.named_sequence @__transform_main(%root: !h) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!h) -> !h
    %tile, %loop = transform.structured.tile_using_forall %matmul tile_sizes [0, 0, 4] : (!h) -> (!h, !h)
    transform.yield
  }
}

// -----

!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @is_exp(%op: !h {transform.readonly}) -> !h {
    // expected-error @below {{this step works on linalg, which is imported by then}}
    transform.match.operation_name %op ["linalg.exp"] : !h
    transform.yield %op : !h
  }
  transform.named_sequence @look(%op: !h {transform.readonly}) {
    %loop = transform.tir.get_loops %op
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !h {transform.consumed}) {
    // expected-note @below {{the import comes before this}}
    %new = transform.foreach_match in %root @is_exp -> @look : (!h) -> !h
    transform.yield
  }
}

// -----

!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @is_exp(%op: !h {transform.readonly}) -> !h {
    transform.match.operation_name %op ["linalg.exp"] : !h
    transform.yield %op : !h
  }
  transform.named_sequence @find(%root: !h {transform.readonly}) -> !h {
    // expected-note @below {{this found no op}}
    %all = transform.collect_matching @is_exp in %root : (!h) -> !h
    transform.yield %all : !h
  }
  transform.named_sequence @__transform_main(%root: !h) {
    %all = transform.include @find failures(propagate) (%root) : (!h) -> !h
    // expected-error @below {{this step needs an op, and the script has matched none}}
    %generic = transform.structured.generalize %all : (!h) -> !h
    transform.yield
  }
}

// -----

!t = tensor<8xf32>
func.func @f(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!h) -> !h
    // expected-note @below {{the handle was made here}}
    %result = transform.get_result %exp[0] : (!h) -> !transform.any_value
    %loop = transform.tir.get_loops %exp
    // expected-error @below {{this step needs a value that the import of linalg has replaced}}
    %again = transform.get_defining_op %result : (!transform.any_value) -> !h
    transform.yield
  }
}

// -----

// expected-error @below {{a script must be a transform.named_sequence @__transform_main, and not a transform.sequence}}
transform.sequence failures(propagate) {
^bb0(%root: !transform.any_op):
}
