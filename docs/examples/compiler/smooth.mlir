// Prints the correlation of six samples with three taps.

memref.global "private" constant @samples : memref<6xf32> = dense<[1.0, 2.0, 4.0, 8.0, 16.0, 32.0]>
memref.global "private" constant @taps : memref<3xf32> = dense<[0.25, 0.5, 0.25]>

func.func @main() {
  %samples = memref.get_global @samples : memref<6xf32>
  %taps = memref.get_global @taps : memref<3xf32>
  %smooth = memref.alloca() : memref<4xf32>
  signal.correlate %samples with %taps into %smooth : memref<6xf32>, memref<3xf32>, memref<4xf32>
  %c0 = arith.constant 0 : index
  %all = vector.load %smooth[%c0] : memref<4xf32>, vector<4xf32>
  vector.print %all : vector<4xf32>
  return
}
