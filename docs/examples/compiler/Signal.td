include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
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

def Signal_IntegrateOp : Op<Signal_Dialect, "integrate", [Pure, SameOperandsAndResultType]> {
  let summary = "result[i] = input[i] + leak * result[i - 1]";
  let arguments = (ins 1DTensorOf<[F32]>:$input, F32Attr:$leak);
  let results = (outs 1DTensorOf<[F32]>:$result);
  let assemblyFormat = "$input `leak` $leak attr-dict `:` type($input)";
}
