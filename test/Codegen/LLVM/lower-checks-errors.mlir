// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-lower-checks

llvm.func @not_lowered(%x: f32) -> f32 {
  // expected-error @below {{'arith.negf' cannot be lowered to LLVM}}
  %y = arith.negf %x : f32
  llvm.return %y : f32
}

// -----

// expected-error @below {{the name "snprintf" is needed for the C library; rename this symbol}}
llvm.func @snprintf(%ok: i1) {
  tir.check %ok, "no"
  llvm.return
}
