// The envelope of a signal. Its middle step is an op that tir does not know, in
// the generic form so that tir-opt can read it too.

!t = tensor<?xf32>

func.func @envelope(%samples: !t) -> !t {
  %power = linalg.square ins(%samples : !t) outs(%samples : !t) -> !t
  %smooth = "signal.integrate"(%power) {leak = 0.5 : f32} : (!t) -> !t
  %level = linalg.sqrt ins(%smooth : !t) outs(%smooth : !t) -> !t
  return %level : !t
}
