// RUN: tir-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown attribute 'tir.fast'}}
module attributes {tir.fast} {
}

// -----

func.func @f(%A: memref<4xf32>,
             // expected-error @below {{unknown attribute 'tir.readonly'; did you mean 'tir.read_only'?}}
             %B: memref<4xf32> {tir.readonly}) {
  return
}

// -----

// expected-error @below {{'tir.cpu' cannot stand on this func.func; it belongs on: module}}
func.func @f() attributes {tir.cpu = "haswell"} {
  return
}

// -----

// expected-error @below {{'tir.constant' cannot stand on this result; it belongs on: argument}}
func.func private @f() -> (memref<4xf32> {tir.constant})

// -----

func.func @f(%A: memref<4xf32>) {
  // expected-error @below {{'tir.spare_lanes' cannot stand on this tir.load; it belongs on: tir.store}}
  %x = tir.load %A[0] {tir.spare_lanes} : memref<4xf32>
  return
}

// -----

// expected-error @below {{'tir.name' takes a string, and has 3 : i64}}
func.func private @f(memref<4xf32> {tir.name = 3})

// -----

// A `false` would have counted as the promise.
// expected-error @below {{'tir.constant' takes no value, and has false}}
func.func private @f(memref<4xf32> {tir.constant = false})

// -----

func.func @f() {
  // expected-error @below {{'tir.alignments' takes lists of four integers}}
  %T = tir.alloc_buffer "T" {tir.alignments = [[0, 1]]} : memref<4xf32>
  return
}

// -----

// expected-error @below {{'tir.unsigned' is for signless integers of more than one bit, not for 'memref<4xf32>'}}
func.func private @f(memref<4xf32> {tir.unsigned})
