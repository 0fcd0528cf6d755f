// RUN: tir-opt %s --tir-flatten-constants | FileCheck %s

// CHECK: @weights(dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi32>) {{.*}}: !llvm.array<6 x i32>
llvm.mlir.global private constant @weights(dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>)
    : !llvm.array<2 x array<3 x i32>>
