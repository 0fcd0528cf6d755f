//===- Passes.td - Passes from tir toward LLVM -------------*- tablegen -*-===//

#ifndef TIR_CONVERSION_PASSES_TD
#define TIR_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def BufferizePass : Pass<"tir-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn tensors into buffers, and free those buffers";
  let description = [{
    Runs upstream's one-shot bufferization and ownership-based deallocation.
    Signatures get memrefs with no layout. A public function never writes a
    tensor argument, and its caller owns each tensor result. Memrefs that the
    program had before stay the program's to free, and a function without
    tensors is left as it is.
  }];
  let options = [
    Option<"fusible", "fusible", "bool", "false",
           "Give each tensor a scoped buffer of its own, and make views copies">
  ];
}

def ConvertLinalgToTirPass : Pass<"linalg-to-tir", "::mlir::ModuleOp"> {
  let summary = "Import linalg, on tensors or memrefs, as blocks";
  let description = [{
    Bufferizes first. Each structured op becomes one block, named after the op,
    and a softmax becomes four. Pads, packs, unpacks, concatenations, slices and
    reshapes become blocks that gather. A fill before a reduction becomes its
    `init`, if the reduction is known not to be empty. The function gets
    `tir.auto_schedule`. An op on elements that tir lacks stays as it is.

    A reduction that would round to `f16` or `bf16` at each step is kept in
    `f32`, and a second block rounds its result. So is a softmax.
  }];
}

def ConvertTirToLinalgPass : Pass<"tir-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Turn blocks into linalg.generic, and leave no tir";
  let description = [{
    A block takes in as many of the loops around it as indexing maps can
    describe. The other loops, and blocks that do not fit, become `scf`. All
    loops are serial, and a check becomes a `cf.assert` without its values.
  }];
  let options = [
    Option<"keepTir", "keep-tir", "bool", "false",
           "Leave the other loops, the buffers and the checks as tir">
  ];
}

def ApproximateMathPass : Pass<"tir-approximate-math", "::mlir::ModuleOp"> {
  let summary = "Compute common math functions without calls";
  let description = [{
    This is for `f32`: exp, log, tanh and erf in vectors and anywhere in a
    kernel; sin, cos, tan and remainders in vectors. The
    [errors](../linalg.md#vector-math) are a few units in the last place.
  }];
  let dependentDialects = [
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def SaturateCastsPass : Pass<"tir-saturate-casts", "::mlir::ModuleOp"> {
  let summary = "Not public: define each cast from a float to an integer";
  let description = [{
    A value beyond the integer's range gives the nearest end of that, and NaN
    gives 0. Upstream leaves both undefined, and CPUs and GPUs differ on them.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def WidenBuffersPass : Pass<"tir-widen-buffers", "::mlir::ModuleOp"> {
  let summary = "Not public: keep a temporary in f32, if it is only read as that";
  let description = [{
    This is for a temporary of `f16` or `bf16` whose elements a vectorized loop
    broadcasts, as those of a matmul's left operand. They are then extended in
    vectors as they are stored, and not one by one at each use. No value changes.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def GuardOverlapsPass : Pass<"tir-guard-overlaps", "::mlir::ModuleOp"> {
  let summary = "Not public: keep plain loops for a call on memrefs that overlap";
  let description = [{
    Linalg does not promise that a buffer which it writes is apart from the
    others. So a public function with `tir.auto_schedule` tests that, and calls
    a copy of itself if it holds. Only the copy is then scheduled.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::tir::TirDialect"
  ];
}

def AddEntryPointsPass : Pass<"tir-add-entry-points", "::mlir::ModuleOp"> {
  let summary = "Give public functions a checked entry point";
  let description = [{
    The entry point fails if a buffer that the function writes overlaps another
    argument, and calls the function otherwise. Only functions on scalars and on
    memrefs with no layout get one. The pass also marks the arguments that are
    known not to overlap, for `--tir-annotate-functions`.
  }];
  let options = [
    Option<"checksOverlaps", "check-overlaps", "bool", "true",
           "Turn this off if each caller keeps the arguments apart">
  ];
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::scf::SCFDialect", "::mlir::tir::TirDialect"
  ];
}

def PlanWorkspacePass : Pass<"tir-plan-workspace", "::mlir::ModuleOp"> {
  let summary =
      "Not public: put the temporaries of a call in one buffer of the caller's";
  let description = [{
    Each checked entry point gets a last argument, a buffer of bytes that is
    aligned to 64. The module's `tir.workspace_bytes` is its size. It takes the
    place of the heap for the temporaries of static size that stand outside all
    loops and branches, in the function and in its kernels. Those whose lives do
    not meet share memory. It runs after `--tir-allocate-buffers`.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"
  ];
}

def ConvertToSCFPass : Pass<"tir-to-scf", "::mlir::ModuleOp"> {
  let summary = "Lower tir to scf, memref and arith";
  let description = [{
    Only `tir.check` is left. An outermost parallel loop becomes `scf.parallel`,
    and any other loop `scf.for`.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::mlir::tir::TirDialect"];
}

def ConvertToGPUPass : Pass<"tir-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower tir to gpu.launch, and the rest to scf";
  let description = [{
    Each outermost bound loop becomes a kernel, with the barriers that its
    dependences need. So does a parallel loop, with a block for each iteration,
    and any other nest on buffers, with one thread. [GPUs](../gpu.md) has the
    rules. It needs `--tir-verify` and `--tir-place-buffers` to have run.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::nvgpu::NVGPUDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::tir::TirDialect", "::mlir::ub::UBDialect", "::mlir::vector::VectorDialect"
  ];
}

def OutlineKernelsPass : Pass<"tir-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Not public: put all the kernels of a program in one gpu.module";
  let description = [{
    The module gets the chip as its target, and copies of the functions that the
    kernels call.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect", "::mlir::NVVM::NVVMDialect"
  ];
}

def AnnotateKernelsPass : Pass<"tir-annotate-kernels", "::mlir::ModuleOp"> {
  let summary =
      "Not public: finish the kernels after upstream's lowering to NVVM";
  let description = [{
    Tells LLVM which buffers nothing writes, and makes dynamic shared memory
    external. Math that the GPU has an instruction for becomes that, so only the
    rest needs libdevice.
  }];
}

def UseDeviceMemoryPass : Pass<"tir-use-device-memory", "::mlir::ModuleOp"> {
  let summary =
      "Not public: have the host copy the elements that it loads and stores";
  let description = [{
    Every buffer is taken to be on the GPU, unless it is on the stack. A global
    gets a copy on each device at its first use there.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::tir::TirDialect"];
}

def LowerLaunchesPass : Pass<"tir-lower-launches", "::mlir::ModuleOp"> {
  let summary = "Not public: call the runtime to launch kernels and to allocate";
  let description = [{
    A launch that fails ends in `tir.check`. The calls name the kernels by a
    global that `--tir-embed-kernels` or `--tir-emulate-kernels` defines.

    A kernel with over 4 KiB of parameters loses those that it does not use, and
    loads what still does not fit from a table. One that declares more memory
    than a GPU allows is an error.
  }];
  let options = [
    Option<"emulated", "emulated", "bool", "false",
           "Call the emulator, and leave the heap on the host">
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::tir::TirDialect"];
}

def EmbedKernelsPass : Pass<"tir-embed-kernels", "::mlir::ModuleOp"> {
  let summary = "Replace the gpu.module by its PTX and its cubin";
  let description = [{
    This follows `--tir-to-nvvm-pipeline`, and leaves only the LLVM dialect. The
    code then needs `libTirGpuRunner.so`. With no ptxas, or one that is too old
    for the chip, there is no cubin, and the driver compiles the PTX.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def EmulateKernelsPass : Pass<"tir-emulate-kernels", "::mlir::ModuleOp"> {
  let summary = "Not public: replace the gpu.module by code for the host";
  let description = [{
    NVVM's ops become calls into the emulator, and libdevice's functions those
    of libm. This ends `--tir-to-nvvm-pipeline="target=cuda-emu"`.
  }];
  let options = [
    Option<"sanitize", "sanitize", "bool", "false", "Check every access and barrier">,
    Option<"profile", "profile", "bool", "false", "Count sectors and bank conflicts">
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def AnnotateLoopsPass : Pass<"tir-annotate-loops", "::mlir::ModuleOp"> {
  let summary =
      "Not public: keep LLVM from unrolling the loop around a register tile";
  let description = [{
    Unrolled further, such a loop only runs out of address registers, and takes
    longer to compile. A schedule can still unroll it.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def LegalizeFloatsPass : Pass<"tir-legalize-floats", "::mlir::ModuleOp"> {
  let summary = "Not public: replace the float ops that upstream lowers badly";
  let description = [{
    `math.expm1` and `math.log1p` become libm calls, since upstream's formulas
    lose all precision near 0. A truncation to `bf16` goes through `f32`, since
    libgcc may lack the routine that LLVM would call, and becomes integer
    arithmetic that stays in vectors. Truncations lose their fast-math flags,
    which upstream's emulation of `f16` and `bf16` sets, and which would let the
    rounding between two ops be folded away. `math.clampf` becomes a minimum and
    a maximum, since upstream's expansion swaps them.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::vector::VectorDialect"
  ];
}

def HoistThreadBuffersPass : Pass<"tir-hoist-thread-buffers", "::mlir::ModuleOp"> {
  let summary = "Not public: make stack buffers once per thread";
  let description = [{
    Moves `memref.alloca` from the body of an OpenMP loop to the start of its
    parallel region. Only there does LLVM turn a tile into registers. A loop
    that ends its region also loses its own barrier.
  }];
}

def AnnotateFunctionsPass : Pass<"tir-annotate-functions", "::mlir::ModuleOp"> {
  let summary =
      "Not public: tell LLVM the CPU, and which arguments do not overlap";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def FlattenConstantsPass : Pass<"tir-flatten-constants", "::mlir::ModuleOp"> {
  let summary = "Not public: give each constant global one dimension";
  let description = [{
    LLVM makes an object of each row of a constant, which takes seconds for the
    weights of a convolution.
  }];
}

def DefineValuesPass : Pass<"tir-define-values", "::mlir::ModuleOp"> {
  let summary = "Not public: give NumPy's answer where LLVM has none";
  let description = [{
    A shift by the width or more moves all bits out. The least integer over -1 is
    itself, with the remainder 0. An `i1` in memory is true unless its byte is 0.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def HideFoldersPass : Pass<"tir-hide-folders", "::mlir::ModuleOp"> {
  let summary = "Not public: leave only the names of files in locations";
  let description = [{
    Messages and OpenMP's tables hold locations. After this pass, code does not
    depend on where its source was.
  }];
}

def LowerChecksPass : Pass<"tir-lower-checks", "::mlir::ModuleOp"> {
  let summary = "Lower tir.check, in a module that is otherwise LLVM";
  let description = [{
    A function that can fail or allocates gets a context argument, which holds
    the status, the message and a list of live allocations. A failure returns
    from each caller in turn; in a parallel region it ends the iteration, and is
    seen at the join.

    The checked entry point of `@f` is `i32 @_tir_call_f(ptr slots, ptr
    message)`. `@f` itself keeps its signature: on a failure it prints the
    message and exits with status 1.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::tir::TirDialect"];
}

#endif // TIR_CONVERSION_PASSES_TD
