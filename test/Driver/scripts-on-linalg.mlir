// RUN: tir-opt %s --split-input-file --tir-prepare-pipeline --tir-apply-schedule \
// RUN:   --tir-auto-schedule=only-marked | FileCheck %s

// What a script leaves as linalg in its loops gets a default schedule. The
// result is neither computed twice nor copied.
// CHECK-LABEL: func private @tiled_matmul(
// CHECK: tir.for vectorized
// CHECK-LABEL: func @tiled(
// CHECK: %[[RESULT:.*]] = memref.alloc()
// CHECK-NOT: call
// CHECK: scf.for
// CHECK: call @tiled_matmul(
// CHECK-NOT: call
// CHECK: return %[[RESULT]]
!t = tensor<64x64xf32>
func.func @tiled(%a: !t, %b: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%zeros : !t) -> !t
  %r = linalg.add ins(%product, %a : !t, !t) outs(%empty : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!h) -> !h
    %tile, %loop = transform.structured.fuse %add tile_sizes [16] : (!h) -> (!h, !h)
    transform.yield
  }
}

// -----

// A handle follows its op through the import, from inside an included sequence
// too. A nest that the script does not touch is left to the rules.
// CHECK-LABEL: func private @mixed_exp(
// CHECK-LABEL: func @mixed(
// CHECK-SAME: attributes {found
// CHECK: scf.for
// CHECK: tir.for %d0 in 16
// CHECK-NEXT: tir.for %d2 in 64
// CHECK-NEXT: tir.for %d1 in 64
// CHECK-NEXT: tir.block "matmul"
// CHECK: call @mixed_exp(
!t = tensor<64x64xf32>
func.func @mixed(%a: !t, %b: !t, %c: !t) -> !t {
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %r = linalg.exp ins(%product : !t) outs(%c : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @steps(%matmul: !h {transform.consumed}) {
    %tile, %loop = transform.structured.tile_using_for %matmul tile_sizes [16] : (!h) -> (!h, !h)
    %i, %j, %k = transform.tir.get_loops %tile
    transform.tir.reorder %k, %j
    transform.yield
  }
  transform.named_sequence @__transform_main(%root: !h) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!h) -> !h
    %function = transform.structured.match ops{["func.func"]} in %root : (!h) -> !h
    transform.include @steps failures(propagate) (%matmul) : (!h) -> ()
    transform.annotate %function "found" : !h
    transform.yield
  }
}

// -----

// A match for an op of tir asks for the import. Handles and parameters may have
// any type. `foreach` takes a handle with nothing in it.
// CHECK-LABEL: func @typed(
// CHECK: tir.for %d0_0 in 2
// CHECK-NEXT: tir.for unrolled %d0_1 in 4
!t = tensor<8xf32>
func.func @typed(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}
!h = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !h) {
    %none = transform.structured.match ops{["linalg.matmul"]} in %root : (!h) -> !h
    transform.foreach %none : !h {
    ^bb0(%each: !h):
      %generic = transform.structured.generalize %each : (!h) -> !h
    }
    %block = transform.structured.match ops{["tir.block"]} in %root : (!h) -> !transform.op<"tir.block">
    %loop = transform.tir.get_loops %block
    %for = transform.cast %loop : !h to !transform.op<"tir.for">
    %four = transform.param.constant 4 : i32 -> !transform.param<i32>
    %outer, %inner = transform.tir.split %for by [?, %four]
    transform.tir.unroll %inner
    transform.yield
  }
}

// -----

// A script beside a nested module sees into that.
// CHECK-LABEL: module @payload
// CHECK: tir.for unrolled
module @payload {
  func.func @nested(%a: tensor<8xf32>) -> tensor<8xf32> {
    %r = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
    return %r : tensor<8xf32>
  }
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %loop = transform.tir.get_loop "d0" in %root
    transform.tir.unroll %loop
    transform.yield
  }
}

// -----

// A nested module may have a script of its own.
// CHECK-LABEL: module @own
// CHECK: scf.for
module {
  module @own {
    func.func @inner(%a: tensor<8xf32>) -> tensor<8xf32> {
      %r = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
      return %r : tensor<8xf32>
    }
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %exp = transform.structured.match ops{["linalg.exp"]} in %root : (!transform.any_op) -> !transform.any_op
        %tile, %loop = transform.structured.tile_using_for %exp tile_sizes [4]
            : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
        transform.yield
      }
    }
  }
}
