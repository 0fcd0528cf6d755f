// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-to-llvm-pipeline

// expected-error @below {{'func.func' cannot be lowered to LLVM with the type '(tuple<f32>) -> ()'}}
func.func @tuples(%x: tuple<f32>) {
  return
}

// -----

// expected-error @below {{the name "snprintf" is needed for the C library; rename this symbol}}
func.func @snprintf(%ok: i1) {
  cf.assert %ok, "failed"
  return
}

// -----

// expected-error @below {{unknown CPU 'z80'}}
module attributes {tir.cpu = "z80"} {
}

// -----

func.func @f() {
  return
}
// expected-error @below {{this name is reserved for the entry point of @f}}
func.func @_tir_call_f(%x: i32) {
  return
}
