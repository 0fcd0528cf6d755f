// RUN: tir-opt %s --verify-diagnostics --tir-emulate-kernels

module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @kernel() attributes {gpu.kernel, nvvm.kernel} {
      // expected-error @below {{cuda-emu cannot run 'nvvm.cluster.wait'}}
      nvvm.cluster.wait
      llvm.return
    }
  }
}
