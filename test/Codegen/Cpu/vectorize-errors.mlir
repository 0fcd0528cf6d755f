// RUN: tir-opt %s --verify-diagnostics --tir-vectorize

func.func private @elsewhere(index)

func.func @calls() {
  // expected-error @below {{loop 'i' cannot be vectorized}}
  tir.for vectorized %i in 8 {
    // expected-note @below {{'func.call' inside it has no vector form}}
    func.call @elsewhere(%i) : (index) -> ()
  }
  return
}
