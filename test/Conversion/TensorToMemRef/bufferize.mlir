// RUN: tir-opt %s --tir-bufferize | FileCheck %s
// RUN: tir-opt %s --tir-bufferize=fusible | FileCheck %s --check-prefix=FUSIBLE

// A tensor argument is never written, and a temporary is freed.
// CHECK-LABEL: @last_of_exp
// CHECK-SAME:    %[[X:[^ ]*]]: memref<8xf32> {{.*}}tir.read_only
// CHECK:       %[[TEMPORARY:.*]] = memref.alloc
// CHECK:       linalg.generic {{.*}} ins(%[[X]] : {{.*}} outs(%[[TEMPORARY]] :
// CHECK:       memref.subview %[[TEMPORARY]][5] [3] [1]
// CHECK:       memref.dealloc %[[TEMPORARY]]

// The slice is a gather, which can be inlined, and the temporary is scoped.
// FUSIBLE-LABEL: @last_of_exp
// FUSIBLE:       %[[TEMPORARY:.*]] = tir.alloc_buffer
// FUSIBLE-NOT:   memref.subview
// FUSIBLE:       tir.name = "extract_slice"
// FUSIBLE:         memref.load %[[TEMPORARY]]
// FUSIBLE-NOT:   memref.dealloc
func.func @last_of_exp(%x: tensor<8xf32>) -> tensor<3xf32> {
  %y = math.exp %x : tensor<8xf32>
  %last = tensor.extract_slice %y[5] [3] [1] : tensor<8xf32> to tensor<3xf32>
  return %last : tensor<3xf32>
}
