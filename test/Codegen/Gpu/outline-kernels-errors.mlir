// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-outline-kernels

func.func private @elsewhere()

func.func @main(%n: index) {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
             threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    // expected-error @below {{a GPU kernel cannot call @elsewhere, which has no body}}
    func.call @elsewhere() : () -> ()
    gpu.terminator
  }
  return
}

// -----

func.func @main(%n: index) {
  // expected-error @below {{a launch with tokens or clusters is not supported}}
  %token = gpu.launch async blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
                            threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    gpu.terminator
  }
  return
}

// -----

gpu.module @mine {
  // expected-error @below {{all kernels go into one module, so each op beside them needs a name}}
  %one = arith.constant 1 : index
}
