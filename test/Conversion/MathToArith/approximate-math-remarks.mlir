// RUN: tir-opt %s --verify-diagnostics --remarks-filter=tir-vectorize \
// RUN:   --tir-set-target="cpu=haswell triple=x86_64-unknown-linux-gnu" --tir-approximate-math

func.func @main(%x: vector<8xf32>, %wide: vector<4xf64>) -> (vector<8xf32>, vector<4xf64>) {
  %y = math.sin %x : vector<8xf32>
  // expected-remark @below {{'arith.remf' on f64 stays scalar: it calls libm for each lane}}
  %z = arith.remf %wide, %wide : vector<4xf64>
  return %y, %z : vector<8xf32>, vector<4xf64>
}
