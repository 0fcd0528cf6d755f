// RUN: tir-opt %s --split-input-file --verify-diagnostics --remarks-filter='tir-.*' \
// RUN:   --tir-prepare-pipeline --tir-set-target="cpu=haswell triple=x86_64-unknown-linux-gnu" \
// RUN:   --tir-apply-schedule --tir-auto-schedule=only-marked -o /dev/null

// A kernel tells of what was inlined in it, and nothing here is slow.
!t = tensor<64x64xf32>
func.func @layer(%a: !t, %b: !t, %c: !t) -> !t {
  // expected-remark @below {{kernel @layer_matmul has the contraction rule; it holds "matmul", "add" and "abs"}}
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %sum = linalg.add ins(%product, %a : !t, !t) outs(%c : !t) -> !t
  %size = linalg.abs ins(%sum : !t) outs(%c : !t) -> !t
  return %size : !t
}

// -----

// The last steps of a sum across lanes are scalar, as they must be.
!t = tensor<64x24xf32>
func.func @softmax(%x: !t) -> !t {
  // expected-remark @below {{has the row rule}}
  %y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

// The plain loops for a call with overlapping or empty buffers are not reported.
!m = memref<?x?xf32>
func.func @dynamic(%a: !m, %b: !m, %c: !m) {
  // expected-remark @below {{has the contraction rule}}
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  return
}

// -----

func.func @short_rows(%x: tensor<100x5xf32>, %s: tensor<100xf32>) -> tensor<100xf32> {
  // expected-remark @below {{has the row rule}}
  // expected-remark @below {{stays scalar: it reduces 5 elements, which fill less than two vectors}}
  %y = linalg.reduce { arith.addf } ins(%x : tensor<100x5xf32>) outs(%s : tensor<100xf32>) dimensions = [1]
  return %y : tensor<100xf32>
}

// -----

func.func @long_row(%x: tensor<1000003xf32>, %s: tensor<f32>) -> tensor<f32> {
  // expected-remark @below {{has the full reduction rule}}
  // expected-remark @below {{runs on one thread: its length is not known to be a multiple of 16384}}
  %y = linalg.reduce { arith.addf } ins(%x : tensor<1000003xf32>) outs(%s : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}

// -----

func.func @scan(%X: memref<1001xf32>) attributes {tir.auto_schedule} {
  tir.for %i in 1000 {
    // expected-remark @below {{has the map rule}}
    // expected-remark-re @below {{stays scalar: block "S" writes X[1] at {{.*}} and reads it at}}
    tir.block "S" (spatial %v in 1000 = %i) {
      %x = tir.load %X[%v] : memref<1001xf32>
      tir.store %x, %X[%v + 1] : memref<1001xf32>
    }
  }
  return
}

// -----

// Neither axis is a whole subscript of its operand.
func.func private @strided(%A: memref<128x64xf32>, %B: memref<64x128xf32>, %C: memref<64x64xf32>)
    attributes {tir.auto_schedule} {
  tir.for %i in 64 {
    tir.for %j in 64 {
      tir.for %k in 64 {
        // expected-remark @below {{has the reduction rule}}
        // expected-remark @below {{the contraction rule is refused: block "C" has no axis for the lanes}}
        tir.block "C" (spatial %vi in 64 = %i, spatial %vj in 64 = %j, reduce %vk in 64 = %k) {
          %a = tir.load %A[%vi * 2, %vk] : memref<128x64xf32>
          %b = tir.load %B[%vk, %vj * 2] : memref<64x128xf32>
          %c = tir.load %C[%vi, %vj] : memref<64x64xf32>
          %product = arith.mulf %a, %b : f32
          %sum = arith.addf %c, %product : f32
          tir.store %sum, %C[%vi, %vj] : memref<64x64xf32>
        }
      }
    }
  }
  return
}

// -----

func.func @not_asked(%Y: memref<100xf32>, %x: f32) {
  tir.for %i in 100 {
    // expected-remark @below {{block "Y" is outside any kernel: the rules leave @not_asked alone}}
    tir.block "Y" (spatial %v in 100 = %i) {
      tir.store %x, %Y[%v] : memref<100xf32>
    }
  }
  return
}

// -----

func.func @triangle(%Y: memref<100x100xf32>, %x: f32) attributes {tir.auto_schedule} {
  tir.for %i in 100 {
    tir.for %j in %i {
      // expected-remark @below {{block "Y" is outside any kernel: loop 'j' has an extent that depends on an outer loop}}
      tir.block "Y" (spatial %vi in 100 = %i, spatial %vj in 100 = %j) {
        tir.store %x, %Y[%vi, %vj] : memref<100x100xf32>
      }
    }
  }
  return
}

// -----

func.func @branch(%Y: memref<100xf32>, %x: f32, %n: index) attributes {tir.auto_schedule} {
  tir.if (%n < 3) {
    tir.for %i in 100 {
      // expected-remark @below {{block "Y" is outside any kernel: fusion does not look inside 'tir.if'}}
      tir.block "Y" (spatial %v in 100 = %i) {
        tir.store %x, %Y[%v] : memref<100xf32>
      }
    }
  }
  return
}

// -----

func.func @upstream(%Y: memref<?xf32>, %x: f32, %n: index, %one: index) {
  // expected-remark @below {{'scf.for' is outside any kernel: 'scf.for' is no block, and no tir loop}}
  scf.for %i = %one to %n step %one {
    memref.store %x, %Y[%i] : memref<?xf32>
  }
  return
}

// -----

!half = memref<100xf32, strided<[1], offset: ?>>
func.func @overlap(%X: memref<200xf32>, %at: index, %to: index) {
  %a = memref.subview %X[%at] [100] [1] : memref<200xf32> to !half
  %b = memref.subview %X[%to] [100] [1] : memref<200xf32> to !half
  // expected-remark @below {{block "abs" is outside any kernel: it writes}}
  // expected-remark @below {{stays scalar}}
  linalg.abs ins(%a : !half) outs(%b : !half)
  return
}

// -----

!c = memref<100xcomplex<f16>>
func.func @complex(%a: !c, %b: !c) {
  // expected-remark @below {{'linalg.add' is outside any kernel: it could not be imported as a block}}
  linalg.add ins(%a, %a : !c, !c) outs(%b : !c)
  return
}

// -----

// expected-remark @below {{function @by_hand has the schedule that it is written with; it holds "Y"}}
func.func @by_hand(%Y: memref<100xf32>, %x: f32, %ok: i1) {
  tir.for parallel %i in 100 {
    // expected-remark @below {{the check "no" runs inside a loop: it is not proved, and the program has it there}}
    tir.check %ok, "no"
    // expected-remark @below {{loop 'i' of block "Y" stays scalar: nothing forbids it, but its schedule vectorizes no loop}}
    tir.block "Y" (spatial %v in 100 = %i) {
      tir.store %x, %Y[%v] : memref<100xf32>
    }
  }
  return
}

// -----

module attributes {transform.with_named_sequence} {
  // expected-remark @below {{function @scripted has the script's schedule; it holds "Y"}}
  func.func @scripted(%Y: memref<64xf32>, %x: f32) {
    tir.for %i in 64 {
      tir.block "Y" (spatial %v in 64 = %i) {
        tir.store %x, %Y[%v] : memref<64xf32>
      }
    }
    return
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %Y = transform.tir.get_block "Y" in %root
    %i = transform.tir.get_loops %Y
    transform.tir.vectorize %i
    transform.yield
  }
}
