// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-verify

func.func @scan_marked_spatial(%B: memref<3x8xi32>) {
  // expected-note @below {{loop 'row' has independent iterations}}
  tir.for %row in 3 {
    // expected-error @below {{loop 'i' cannot run in parallel}}
    tir.for parallel %i in 7 {
      tir.block "S" (spatial %r in 3 = %row, spatial %v in 7 = %i) {
        %x = tir.load %B[%r, %v] : memref<3x8xi32>
        // expected-note @below {{block "S" writes B[0, 1] at i = 0 and reads it at i = 1}}
        tir.store %x, %B[%r, %v + 1] : memref<3x8xi32>
      }
    }
  }
  return
}

// -----

func.func @loaded_index(%I: memref<8xindex>, %B: memref<8xi32>, %x: i32) {
  // expected-error @below {{loop 'i' cannot be vectorized}}
  tir.for vectorized %i in 8 {
    %j = tir.load %I[%i] : memref<8xindex>
    // expected-note @below {{writes B and writes B, at indices that cannot be told apart}}
    tir.store %x, %B[%j] : memref<8xi32>
  }
  return
}

// -----

func.func @view(%B: memref<9xi32>) {
  %V = memref.subview %B[1] [8] [1] : memref<9xi32> to memref<8xi32, strided<[1], offset: 1>>
  // expected-error @below {{loop 'i' cannot run in parallel}}
  tir.for parallel %i in 8 {
    %x = tir.load %B[%i] : memref<9xi32>
    // expected-note @below {{through views that may overlap}}
    tir.store %x, %V[%i] : memref<8xi32, strided<[1], offset: 1>>
  }
  return
}

// -----

// Arguments are apart only if every call in the module keeps them so.
func.func private @shift(%A: memref<9xi32>, %B: memref<9xi32>) {
  // expected-error @below {{loop 'i' cannot run in parallel}}
  tir.for parallel %i in 8 {
    %x = tir.load %A[%i] : memref<9xi32>
    // expected-note @below {{writes B, and 'tir.load' reads A, which may be the same memory}}
    tir.store %x, %B[%i + 1] : memref<9xi32>
  }
  return
}
func.func @caller(%X: memref<9xi32>) {
  call @shift(%X, %X) : (memref<9xi32>, memref<9xi32>) -> ()
  return
}

// -----

func.func private @unknown()
func.func @call() {
  // expected-error @below {{loop 'i' cannot run in parallel}}
  tir.for parallel %i in 8 {
    // expected-note @below {{'func.call' has effects that cannot be analysed}}
    func.call @unknown() : () -> ()
  }
  return
}

// -----

// A temporary is not private if a value flows through it.
func.func @carried_temporary(%B: memref<8xi32>) {
  %T = tir.alloc_buffer "T" : memref<i32>
  // expected-error @below {{loop 'i' cannot run in parallel}}
  tir.for parallel %i in 8 {
    %x = tir.load %B[%i] : memref<8xi32>
    tir.if (%i mod 2 == 0) {
      // expected-note @below {{writes T[] at i = 0}}
      tir.store %x, %T[] : memref<i32>
    }
    %t = tir.load %T[] : memref<i32>
    tir.store %t, %B[%i] : memref<8xi32>
  }
  return
}

// -----

func.func @triangle() {
  // expected-error @below {{loop 'i' cannot be vectorized}}
  tir.for vectorized %i in 8 {
    // expected-note @below {{loop 'j' inside it has an extent that may differ between lanes}}
    tir.for %j in %i {
    }
  }
  return
}

// -----

func.func @no_vector_form(%n: index) {
  // expected-error @below {{loop 'i' cannot be vectorized}}
  tir.for vectorized %i in 8 {
    // expected-note @below {{'scf.for' inside it has no vector form}}
    scf.for %j = %i to %n step %n {
    }
  }
  return
}

// -----

func.func @wide() {
  // expected-error @below {{its 257 lanes are more than the limit of 256}}
  tir.for vectorized %i in 257 {
  }
  return
}

// -----

func.func @long() {
  // expected-error @below {{that makes 1000000000000 ops, more than the limit of 8192}}
  tir.for unrolled %i in 1000000 {
    tir.for unrolled %j in 1000000 {
    }
  }
  return
}

// -----

func.func @out_of_bounds(%B: memref<8xi32>) {
  tir.for %i in 8 {
    // expected-error @below {{reads B[8] at i = 7, which is out of bounds for memref<8xi32>}}
    %x = tir.load %B[%i + 1] : memref<8xi32>
  }
  return
}

// -----

func.func @iterator() {
  tir.for %i in 8 {
    // expected-error @below {{block "B" binds iterator 'v' to 4 at i = 4, which is outside its extent of 4}}
    tir.block "B" (spatial %v in 4 = %i) {
    }
  }
  return
}

// -----

func.func @overflow() {
  tir.for %i in 8 {
    // expected-error @below {{has index arithmetic that overflows 64 bits}}
    tir.for %j in %i * 4611686018427387904 {}
  }
  return
}
