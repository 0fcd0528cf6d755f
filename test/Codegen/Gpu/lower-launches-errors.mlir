// RUN: tir-opt %s --verify-diagnostics --tir-lower-launches

module attributes {gpu.container_module} {
  func.func @main(%n: index, %x: tuple<f32>) {
    // expected-error @below {{a GPU kernel cannot take 'tuple<f32>'}}
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n)
        args(%x : tuple<f32>)
    // expected-error @below {{a launch with clusters, or on a stream of its own, is not supported}}
    gpu.launch_func @kernels::@kernel clusters in (%n, %n, %n) blocks in (%n, %n, %n)
        threads in (%n, %n, %n) args(%x : tuple<f32>)
    return
  }

  gpu.module @kernels {
    llvm.func @kernel(%x: f32) attributes {gpu.kernel, nvvm.kernel} {
      llvm.return
    }
  }
}
