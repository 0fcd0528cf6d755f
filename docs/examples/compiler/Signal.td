include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Signal_Dialect : Dialect {
  let name = "signal";
  let cppNamespace = "::example";
}

def Signal_CorrelateOp : Op<Signal_Dialect, "correlate"> {
  let summary = "output[i] = the sum over k of input[i + k] * taps[k]";
  let arguments = (ins Arg<MemRefRankOf<[F32], [1]>, "", [MemRead]>:$input,
                       Arg<MemRefRankOf<[F32], [1]>, "", [MemRead]>:$taps,
                       Arg<MemRefRankOf<[F32], [1]>, "", [MemWrite]>:$output);
  let assemblyFormat = "$input `with` $taps `into` $output attr-dict `:` type(operands)";
}
