module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %u = transform.tir.add_unit_loop %B
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.annotate %i "note" = "rows"
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "S"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %arg1[%vi] : memref<4xf32>
          }
          %0 = tir.load %arg1[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %arg1[%vi] : memref<4xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      %i, %k = transform.tir.get_loops %S
      transform.tir.bind %i to "blockIdx.x"
      transform.tir.bind %k to "threadIdx.x"
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %j0, %j1 = transform.tir.split %j by [?, 3]
      %outer = transform.tir.blockize %j1
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x3xf32> {tir.name = "A"}, %arg1: memref<3x6xf32> {tir.name = "B"}, %arg2: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.for %k in 3 {
          tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j, reduce %vk in 3 = %k) {
            tir.init {
              tir.store %cst, %arg2[%vi, %vj] : memref<4x6xf32>
            }
            %0 = tir.load %arg2[%vi, %vj] : memref<4x6xf32>
            %1 = tir.load %arg0[%vi, %vk] : memref<4x3xf32>
            %2 = tir.load %arg1[%vk, %vj] : memref<3x6xf32>
            %3 = arith.mulf %1, %2 : f32
            %4 = arith.addf %0, %3 : f32
            tir.store %4, %arg2[%vi, %vj] : memref<4x6xf32>
          }
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      %i, %j, %k = transform.tir.get_loops %C
      %pack = transform.tir.cache_read %C[1] local at %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x3xf32> {tir.name = "A"}, %arg1: memref<3x6xf32> {tir.name = "B"}, %arg2: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.for %k in 3 {
          tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j, reduce %vk in 3 = %k) {
            tir.init {
              tir.store %cst, %arg2[%vi, %vj] : memref<4x6xf32>
            }
            %0 = tir.load %arg2[%vi, %vj] : memref<4x6xf32>
            %1 = tir.load %arg0[%vi, %vk] : memref<4x3xf32>
            %2 = tir.load %arg1[%vk, %vj] : memref<3x6xf32>
            %3 = arith.mulf %1, %2 : f32
            %4 = arith.addf %0, %3 : f32
            tir.store %4, %arg2[%vi, %vj] : memref<4x6xf32>
          }
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      %i, %j, %k = transform.tir.get_loops %C
      %store = transform.tir.cache_write %C[0] local at %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %C = transform.tir.get_block "C" in %root
      %i, %j = transform.tir.get_loops %C
      transform.tir.compute_at %B at %i
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.compute_inline %B
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<6xf32> {tir.name = "A"}, %arg1: memref<8xf32> {tir.name = "B"}) {
    %c1 = arith.constant 1 : index
    %c7 = arith.constant 7 : index
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 8 {
      tir.block "B" (spatial %vi in 8 = %i) {
        %0 = arith.cmpi sle, %c1, %vi : index
        %1 = arith.cmpi slt, %vi, %c7 : index
        %2 = arith.andi %0, %1 : i1
        %3 = scf.if %2 -> (f32) {
          %4 = tir.load %arg0[%vi - 1] : memref<6xf32>
          scf.yield %4 : f32
        } else {
          scf.yield %cst : f32
        }
        tir.store %3, %arg1[%vi] : memref<8xf32>
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i = transform.tir.get_loops %B
      %fill = transform.tir.decompose_padding %B at %i
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "S"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %arg1[%vi] : memref<4xf32>
          }
          %0 = tir.load %arg1[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %arg1[%vi] : memref<4xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      %i, %k = transform.tir.get_loops %S
      %init = transform.tir.decompose_reduction %S at %k
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %ij = transform.tir.fuse %i, %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    %S = tir.alloc_buffer "S" : memref<4xf32>
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %S[%vi] : memref<4xf32>
          }
          %0 = tir.load %S[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %S[%vi] : memref<4xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.block "C" (spatial %vi in 4 = %i) {
        %0 = tir.load %S[%vi] : memref<4xf32>
        %1 = arith.maximumf %0, %cst : f32
        tir.store %1, %arg1[%vi] : memref<4xf32>
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      transform.tir.fuse_kernels "main" in %root
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    %S = tir.alloc_buffer "S" : memref<4xf32>
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %S[%vi] : memref<4xf32>
          }
          %0 = tir.load %S[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %S[%vi] : memref<4xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.block "C" (spatial %vi in 4 = %i) {
        %0 = tir.load %S[%vi] : memref<4xf32>
        %1 = arith.maximumf %0, %cst : f32
        tir.store %1, %arg1[%vi] : memref<4xf32>
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      %C = transform.tir.get_block "C" in %root
      transform.tir.fuse_reduction_epilogue %C into %S
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %n = transform.tir.get %i
      %j0, %j1 = transform.tir.split %j by [?, %n]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      transform.tir.annotate %C "found" = true
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %top = transform.tir.get_block "root" in %root
      %first, %second = transform.tir.get_child_blocks %top
      transform.tir.annotate %second "found" = true
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %C = transform.tir.get_consumers %B
      transform.tir.annotate %C "found" = true
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %i = transform.tir.get_loop "i" in %root nth 1
      transform.tir.unroll %i
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.unroll %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %top = transform.tir.get_block "root" in %root
      %C = transform.tir.get_output_blocks %top
      transform.tir.annotate %C "found" = true
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      %B = transform.tir.get_producers %C
      transform.tir.annotate %B "found" = true
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %head, %rest = transform.tir.loop_partition %j by [2, ?]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %C = transform.tir.get_block "C" in %root
      %i, %j = transform.tir.get_loops %B
      %p, %q = transform.tir.get_loops %C
      %both = transform.tir.merge %i, %p
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "S"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %arg1[%vi] : memref<4xf32>
          }
          %0 = tir.load %arg1[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %arg1[%vi] : memref<4xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      transform.tir.pad_einsum %S [1, 4]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.parallel %i
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "S"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %k in 3 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 3 = %k) {
          tir.init {
            tir.store %cst, %arg1[%vi] : memref<4xf32>
          }
          %0 = tir.load %arg1[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi + %vk] : memref<6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %arg1[%vi] : memref<4xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      %copy = transform.tir.reindex %S[0] read
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x3xf32> {tir.name = "A"}, %arg1: memref<3x6xf32> {tir.name = "B"}, %arg2: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.for %k in 3 {
          tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j, reduce %vk in 3 = %k) {
            tir.init {
              tir.store %cst, %arg2[%vi, %vj] : memref<4x6xf32>
            }
            %0 = tir.load %arg2[%vi, %vj] : memref<4x6xf32>
            %1 = tir.load %arg0[%vi, %vk] : memref<4x3xf32>
            %2 = tir.load %arg1[%vk, %vj] : memref<3x6xf32>
            %3 = arith.mulf %1, %2 : f32
            %4 = arith.addf %0, %3 : f32
            tir.store %4, %arg2[%vi, %vj] : memref<4x6xf32>
          }
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      %i, %j, %k = transform.tir.get_loops %C
      transform.tir.reorder %k, %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.reorder_block_iter_var %B [1, 0]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %C = transform.tir.get_block "C" in %root
      transform.tir.reverse_compute_at %C at %i
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      transform.tir.reverse_compute_inline %C
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4xf32> {tir.name = "S"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %k in 6 {
        tir.block "S" (spatial %vi in 4 = %i, reduce %vk in 6 = %k) {
          tir.init {
            tir.store %cst, %arg1[%vi] : memref<4xf32>
          }
          %0 = tir.load %arg1[%vi] : memref<4xf32>
          %1 = tir.load %arg0[%vi, %vk] : memref<4x6xf32>
          %2 = arith.addf %0, %1 : f32
          tir.store %2, %arg1[%vi] : memref<4xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %S = transform.tir.get_block "S" in %root
      %i, %k = transform.tir.get_loops %S
      %k0, %k1 = transform.tir.split %k by [?, 2]
      %partial = transform.tir.rfactor %k1 axis 0
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %n = transform.tir.sample_categorical [2, 3] weights [0.5, 0.5] decision 1
      %j0, %j1 = transform.tir.split %j by [?, %n]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %place = transform.tir.sample_compute_location %B decision 1
      transform.tir.compute_at %B at %place
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %a, %b = transform.tir.sample_perfect_tile %j innermost 4 decision [2, 3]
      %j0, %j1 = transform.tir.split %j by [%a, %b]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.seed 7
      %a, %b = transform.tir.sample_perfect_tile %j
      %j0, %j1 = transform.tir.split %j by [%a, %b]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.set_scope %B[0] shared
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %j0, %j1 = transform.tir.split %j by [?, 4]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.storage_align %B[0] axis 0 factor 8 offset 1
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x3xf32> {tir.name = "A"}, %arg1: memref<3x6xf32> {tir.name = "B"}, %arg2: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 0.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.for %k in 3 {
          tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j, reduce %vk in 3 = %k) {
            tir.init {
              tir.store %cst, %arg2[%vi, %vj] : memref<4x6xf32>
            }
            %0 = tir.load %arg2[%vi, %vj] : memref<4x6xf32>
            %1 = tir.load %arg0[%vi, %vk] : memref<4x3xf32>
            %2 = tir.load %arg1[%vk, %vj] : memref<3x6xf32>
            %3 = arith.mulf %1, %2 : f32
            %4 = arith.addf %0, %3 : f32
            tir.store %4, %arg2[%vi, %vj] : memref<4x6xf32>
          }
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %C = transform.tir.get_block "C" in %root
      %i, %j, %k = transform.tir.get_loops %C
      %init = transform.tir.decompose_reduction %C at %i
      %i0, %i1 = transform.tir.split %i by [?, 2]
      transform.tir.tensorize %i1 "contract_2x6x3_f32"
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.transform_block_layout %B by affine_map<(i, j) -> (i * 6 + j)>
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "C"}) {
    %cst = arith.constant 2.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %B = tir.alloc_buffer "B" : memref<4x6xf32>
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %B[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "C" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %B[%vi, %vj] : memref<4x6xf32>
          %1 = arith.addf %0, %cst_0 : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      transform.tir.transform_layout %B[0] write
          by affine_map<(i, j) -> (j floordiv 4, i, j mod 4)> pad 0.0
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    } {tir.annotations = {note = "rows"}}
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.unannotate %i "note"
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.unroll %j
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      %width = transform.tir.vector_lanes f64 registers 1
      %j0, %j1 = transform.tir.split %j by [?, %width]
      transform.yield
    }
  }
}
// -----
module {
  func.func @main(%arg0: memref<4x6xf32> {tir.name = "A"}, %arg1: memref<4x6xf32> {tir.name = "B"}) {
    %cst = arith.constant 2.000000e+00 : f32
    tir.for %i in 4 {
      tir.for %j in 6 {
        tir.block "B" (spatial %vi in 4 = %i, spatial %vj in 6 = %j) {
          %0 = tir.load %arg0[%vi, %vj] : memref<4x6xf32>
          %1 = arith.mulf %0, %cst : f32
          tir.store %1, %arg1[%vi, %vj] : memref<4x6xf32>
        }
      }
    }
    return
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op) {
      %B = transform.tir.get_block "B" in %root
      %i, %j = transform.tir.get_loops %B
      transform.tir.vectorize %j
      transform.yield
    }
  }
}
