// x * x + 2, in the style of upstream's GPU tests, with one linalg op among the rest.

!row = memref<4xf32>

memref.global "private" constant @x : !row = dense<[0.0, 1.0, 2.0, 3.0]>

func.func private @printMemrefF32(memref<*xf32>)

func.func @main() {
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %two = arith.constant 2.0 : f32
  %x = memref.get_global @x : !row
  %device = gpu.alloc () : !row
  gpu.memcpy %device, %x : !row, !row
  linalg.square ins(%device : !row) outs(%device : !row)

  %host = memref.alloc() : !row
  %unranked = memref.cast %host : !row to memref<*xf32>
  gpu.host_register %unranked : memref<*xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%nx = %four, %ny = %one, %nz = %one) {
    %square = memref.load %device[%tx] : !row
    %sum = arith.addf %square, %two : f32
    memref.store %sum, %host[%tx] : !row
    gpu.terminator
  }
  call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()

  gpu.dealloc %device : !row
  memref.dealloc %host : !row
  return
}
