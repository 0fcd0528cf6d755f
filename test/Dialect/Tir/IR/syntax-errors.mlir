// RUN: tir-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @below {{unknown loop kind 'fast'}}
  tir.for fast %i in 4 {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected an integer, a value or '(' in an index expression}}
  tir.for %i in {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{integer does not fit in a 64-bit index}}
  tir.for %i in 9223372036854775808 {}
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{has an index expression that overflows 64 bits}}
  %0 = tir.index %n * 9223372036854775807 * 4
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{a constant divisor must be positive}}
  %0 = tir.index %n mod 0
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{divides by -2; a constant divisor must be positive}}
  %0 = "tir.index"(%n) <{map = affine_map<()[s] -> (s floordiv -2)>}> : (index) -> index
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs a map with no dimensions and one symbol per index operand}}
  %0 = "tir.index"() <{map = affine_map<()[s] -> (s)>}> : () -> index
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs 1 index expression(s), but has 2}}
  %0 = "tir.index"() <{map = affine_map<() -> (1, 2)>}> : () -> index
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs a body with 1 index argument(s)}}
  "tir.for"() <{loop_name = "i", kind = 0 : i32, map = affine_map<() -> (1)>}> ({ tir.yield }) : () -> ()
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{expected '<', '<=', '==', '>=' or '>'}}
  tir.if (%n) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected 'spatial' or 'reduce'}}
  tir.block "B" (scan %v in 4 = 0) {}
  return
}

// -----

func.func @f() {
  // expected-error @below {{has more than one tir.init}}
  tir.block "B" () { tir.init {} tir.init {} }
  return
}

// -----

func.func @f() {
  // expected-error @below {{expects parent op 'tir.block'}}
  tir.init {}
  return
}

// -----

func.func @f(%X: memref<4xf32>) {
  // expected-error @below {{has 2 subscript(s) for a buffer of rank 1}}
  %0 = tir.load %X[0, 0] : memref<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs 1 dynamic size(s), but has 0}}
  %T = tir.alloc_buffer "T" : memref<?xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs a type without a layout or a memory space}}
  %T = tir.alloc_buffer "T" : memref<4xf32, 3>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must be memref of index or a supported element type}}
  %T = tir.alloc_buffer "T" : memref<4xi3>
  return
}

// -----

func.func @f() {
  // expected-error @below {{is too large to allocate}}
  %T = tir.alloc_buffer "T" : memref<4294967296x4294967296xf32>
  return
}

// -----

func.func @f(%n: index, %ok: i1) {
  // expected-error @below {{has 1 value(s) for a message that shows 0}}
  tir.check %ok, "no holes" (%n : index)
  return
}

// -----

func.func @escapes_through_a_view() -> memref<?xf32> {
  // expected-error @below {{cannot be freed or leave its block}}
  %T = tir.alloc_buffer "T" : memref<4xf32>
  %view = memref.cast %T : memref<4xf32> to memref<?xf32>
  // expected-note @below {{it is used here}}
  return %view : memref<?xf32>
}
