//===- Passes.td - Passes on the tir dialect ---------------*- tablegen -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMS_PASSES_TD
#define TIR_DIALECT_TIR_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tir_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::tir::TirDialect"];
}

def SetTargetPass : Tir_Pass<"tir-set-target"> {
  let summary = "Name the CPU, and the GPU, that the module is compiled for";
  let description = [{
    Sets the module's `tir.cpu` and `tir.triple` attributes, which later passes
    and `transform.tir.vector_lanes` read. With neither they use the CPU that
    they run on, and with only a triple, the least CPU of that. `tir.chip` names
    a GPU, and the default rules are then those for GPUs.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", [{""}],
           "LLVM's name of a CPU, or 'native'; empty keeps the attribute">,
    Option<"triple", "triple", "std::string", [{""}],
           "A triple of Linux on x86-64 or AArch64; empty keeps the attribute">,
    Option<"chip", "chip", "std::string", [{""}],
           "A GPU such as sm_90; 'any' sets sm_80 unless there is one; 'none' removes it">
  ];
}

def ProveAccessesPass : Tir_Pass<"tir-prove-accesses"> {
  let summary = "Not public: mark what needs no check, before any schedule";
  let description = [{
    Proofs are easiest here, and a schedule that is accepted touches the same
    elements. Marks that the input has are removed.
  }];
  let options = [
    Option<"checkExtents", "check-extents", "bool", "false",
           "Test at a function's start that its loops stay inside its buffers">
  ];
}

def ApplySchedulePass : Tir_Pass<"tir-apply-schedule"> {
  let summary = "Run transform scripts on the module";
  let description = [{
    Runs and removes the script that the module itself holds, if any, then the
    one in the file `schedule`. A script is a `transform.named_sequence` called
    `@__transform_main`.

    The trace is a script of the `transform.tir.*` steps that were accepted,
    with all parameters as numbers. It leaves out other transform ops.
  }];
  let options = [
    Option<"schedule", "schedule", "std::string", [{""}],
           "A file that holds a transform script">,
    Option<"trace", "trace", "std::string", [{""}],
           "A file to write the trace to; '-' is standard output">
  ];
  let dependentDialects = [];
}

def AutoSchedulePass : Tir_Pass<"tir-auto-schedule"> {
  let summary = "Fuse blocks into kernels, and give those default schedules";
  let description = [{
    The rules are ordinary [primitives](primitives.md), so they are proved like
    any other, and their trace replays to the same IR. Loops that are scheduled
    already stay as they are.

    With a [tuning database](../tuning.md), what has a result there gets that
    schedule, even in a function without the mark. The module's attribute
    `tir.tuned_kernels` then says how many results were used.
  }];
  let options = [
    Option<"onlyMarked", "only-marked", "bool", "false",
           "Leave alone a function without tir.auto_schedule">,
    Option<"trace", "trace", "std::string", [{""}],
           "A file to write the trace to; '-' is standard output">,
    Option<"seed", "seed", "uint64_t", "0",
           "Unless 0, draw the numbers of the rules at random">,
    Option<"tuningDatabase", "tuning-db", "std::string", [{""}],
           "A file of tuning records, to take schedules from">,
    Option<"hardware", "hardware", "std::string", [{""}],
           "Use only the records of this hardware (default: this one for the native CPU, else any)">,
    Option<"threads", "threads", "unsigned", "0",
           "Use the records of at least so many threads, or with any hardware and none such, of the most (default: the usual number for the native CPU)">
  ];
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::tir::TirDialect"];
}

def HoistConstantsPass : Tir_Pass<"tir-hoist-constants"> {
  let summary = "Run the kernels on constants only in the first call";
  let description = [{
    Their results become globals. So do the panels that a kernel packs from a
    constant. Calls from other threads wait until the first has made them.
  }];
}

def ProfileKernelsPass : Tir_Pass<"tir-profile-kernels"> {
  let summary =
      "Not public: tell the host when each call of a kernel starts and ends";
  let description = "This is what `tir-run --profile` runs.";
}

def VerifyPass : Tir_Pass<"tir-verify"> {
  let summary = "Check loop kinds, limits and bounds";
  let description = [{
    Proves every parallel, vectorized and unrolled loop legal, by the rules of
    the primitive that makes such a loop. Refuses a subscript or an iterator
    that is proved to leave its range, and an intrinsic that a run shows to
    differ from its description. The passes that lower tir rely on this one
    having run.
  }];
}

def PlaceBuffersPass : Tir_Pass<"tir-place-buffers"> {
  let summary = "Move each temporary into the loop that it is private to";
  let description = [{
    A temporary is private to a loop if it is used only there and no value flows
    from one iteration to a later one. This is what gives each thread and each
    vector lane its own copy, so it must run before any other lowering.
  }];
}

def LowerBlocksPass : Tir_Pass<"tir-lower-blocks"> {
  let summary = "Replace blocks by their bodies";
  let description = [{
    Iterators become their bindings, and predicates and `init`s become `tir.if`.
    Index arithmetic is folded into the ops that use it, `cf.assert` becomes
    `tir.check`, and bound loops become serial.
  }];
}

def CheckAccessesPass : Tir_Pass<"tir-check-accesses"> {
  let summary = "Check the subscripts of every load and store at run time";
  let description = [{
    So are integer divisors, the accesses of the affine and vector dialects, and
    memref's views, casts, copies and atomics. Any other op that touches a
    buffer is an error. With `only-unproved`, a check leaves the loops around it
    where its subscripts are known outside them.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect", "::mlir::tir::TirDialect",
    "::mlir::vector::VectorDialect"
  ];
  let options = [
    Option<"onlyTemporaries", "only-temporaries", "bool", "false",
           "Check only the accesses to tir.alloc_buffer">,
    Option<"onlyUnproved", "only-unproved", "bool", "false",
           "Check only the accesses that are not proved to be in bounds">,
    Option<"afterProofs", "after-proofs", "bool", "false",
           "Not public: believe the marks, since --tir-prove-accesses has run">
  ];
}

def PoisonBuffersPass : Tir_Pass<"tir-poison-buffers"> {
  let summary = "Fill temporaries with values that show when they are read";
  let description = [{
    Floats get NaN, and integers get 0xA5 in every byte.
  }];
  let options = [
    Option<"onlyUnproved", "only-unproved", "bool", "false",
           "Leave out a temporary that is proved to be written before it is read">,
    Option<"afterProofs", "after-proofs", "bool", "false",
           "Not public: believe the marks, since --tir-prove-accesses has run">
  ];
}

def CompactBuffersPass : Tir_Pass<"tir-compact-buffers"> {
  let summary = "Shrink each temporary to the tile that it holds";
  let description = [{
    The tile is what the accesses touch during one life of the buffer.
    Subscripts become relative to its corner. A tile of constant size is padded
    as `storage_align` asks.
  }];
}

def LowerIntrinsicsPass : Tir_Pass<"tir-lower-intrinsics"> {
  let summary = "Replace tensorized loops by their intrinsics";
  let description = [{
    Until here a tensorized loop is its description, which the analyses
    understand. A loop that does not match the description stays as it is, with
    a warning.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tir::TirDialect", "::mlir::ub::UBDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def PartitionLoopsPass : Tir_Pass<"tir-partition-loops"> {
  let summary = "Take guards out of hot loops";
  let description = [{
    Whole tiles get a copy of the code with no guards, and guards on a serial
    loop become its bounds. A last tile whose size is known gets shorter loops;
    one whose size is not keeps its guards, which later become masks. First,
    extents and conditions are made exact for values too large for 64-bit sums.
  }];
}

def StageTransposesPass : Tir_Pass<"tir-stage-transposes"> {
  let summary = "Not public: transpose small tiles in registers";
  let description = [{
    In an unrolled loop around a vectorized one, a load that is consecutive along
    the unrolled loop would be a gather. It becomes vector loads and shuffles.
  }];
  let dependentDialects = ["::mlir::tir::TirDialect", "::mlir::vector::VectorDialect"];
}

def UnrollPass : Tir_Pass<"tir-unroll"> {
  let summary = "Replace unrolled loops by copies of their bodies";
}

def VectorizePass : Tir_Pass<"tir-vectorize"> {
  let summary = "Replace vectorized loops by vector ops";
  let description = [{
    Consecutive elements are loaded and stored as vectors, and others are
    gathered and scattered. Branches that differ between lanes become masks. A
    multiply and the add that takes it into a reduction become `vector.fma`.
  }];
  let dependentDialects = [
    "::mlir::scf::SCFDialect", "::mlir::tir::TirDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def AllocateBuffersPass : Tir_Pass<"tir-allocate-buffers"> {
  let summary = "Put temporaries on the stack or the heap";
  let description = [{
    A temporary of at most 32 KiB goes on the stack, up to 256 KiB for a
    function. Others are on the heap from their first use to their last.
    Either kind is allocated outside serial loops where it can be. The same
    limits hold for the program's own `memref.alloca`. Every
    `memref.alloc` is checked for a bad size and for lack of memory.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::tir::TirDialect"];
}

#endif // TIR_DIALECT_TIR_TRANSFORMS_PASSES_TD
