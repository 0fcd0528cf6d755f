"""Runs one peer in a process of its own: `peers.py PEER THREADS RESULT.npy`.

Each line of input names a piece of work. The answer is a line of JSON with its times, or `null` if
the peer does not do that work. The first time, the result is saved for checking.
"""

import ctypes
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info, threadpool_limits
from workloads import Workload, get_workloads

# As `tir-run --bench` does.
SECONDS = 0.5
ALIGNMENT = 64
# Plain loops would take minutes over more.
MAX_LOOP_FLOPS = 1e9
LLVM = Path(os.environ.get("MLIR_DIR", "/usr/lib/llvm-22/lib/cmake/mlir")).parents[2] / "bin"

Array = NDArray[np.float32]
# A call, and the way from what it returns to an array.
Runner = tuple[Callable[[], Any], Callable[[Any], Array]]


def aligned(array: Array) -> Array:
    """A copy of `array` that starts on a cache line, as the arguments of tir-run do."""
    room = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    copy = room[start : start + array.nbytes].view(np.float32).reshape(array.shape)
    copy[...] = array
    return copy


def time_calls(call: Callable[[], Any], seconds: float = SECONDS) -> dict[str, Any]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return {"min_s": min(times), "median_s": statistics.median(times)}


def describe_numpy() -> str:
    libraries = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'unknown')} kernels)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return f"NumPy {np.__version__} on {', '.join(libraries) or 'an unknown BLAS'}"


def run_numpy(workload: Workload, inputs: list[Array], threads: int) -> tuple[Runner | None, str]:
    if not workload.dynamic:
        return None, ""
    threadpool_limits(threads)
    a, b = inputs
    c = aligned(a @ b)
    return (lambda: np.matmul(a, b, out=c), np.asarray), describe_numpy()


def run_torch(workload: Workload, inputs: list[Array], threads: int) -> tuple[Runner | None, str]:
    torch = importlib.import_module("torch")
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    tensors = [torch.from_numpy(array) for array in inputs]
    version = torch.__version__.partition("+")[0]
    return (lambda: workload.torch(torch, *tensors), np.asarray), f"PyTorch {version}"


def run_mlir(workload: Workload, inputs: list[Array], threads: int) -> tuple[Runner | None, str]:
    """Upstream's fusion and loops, then clang at -O3 for this CPU. They use one thread."""
    if threads > 1 or workload.flops > MAX_LOOP_FLOPS:
        return None, ""
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %all = transform.structured.match ops{["linalg.softmax"]} in %root
            : (!transform.any_op) -> !transform.any_op
        transform.structured.decompose_interface %all : (!transform.any_op) -> !transform.any_op
        transform.yield } }"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.mlir").write_text(script)
        passes = f"""--transform-preload-library=transform-library-paths={folder}/script.mlir
            --transform-interpreter --linalg-fuse-elementwise-ops --one-shot-bufferize=BUFFERS
            --buffer-results-to-out-params=OUTPUTS --buffer-deallocation-pipeline
            --convert-linalg-to-loops --expand-strided-metadata --lower-affine --convert-scf-to-cf
            --convert-math-to-llvm --convert-math-to-libm --finalize-memref-to-llvm
            --convert-func-to-llvm=use-bare-ptr-memref-call-conv --convert-to-llvm
            --reconcile-unrealized-casts""".split()
        buffers = "bufferize-function-boundaries function-boundary-type-conversion="
        passes = [
            each.replace("BUFFERS", buffers + "identity-layout-map").replace(
                "OUTPUTS", "hoist-static-allocs modify-public-functions"
            )
            for each in passes
        ]
        runtime = LLVM.parent / "lib"
        link = [f"-L{runtime}", f"-Wl,-rpath,{runtime}", "-lmlir_c_runner_utils", "-lm"]
        clang = [f"{LLVM}/clang", "-w", "-O3", "-march=native", "-shared", "-fPIC", "-xir", "-"]
        text = workload.program.replace("@main", "@work")
        for command in (
            [f"{LLVM}/mlir-opt", *passes],
            [f"{LLVM}/mlir-translate", "--mlir-to-llvmir"],
            [*clang, "-o", f"{folder}/work.so", *link],
        ):
            text = subprocess.check_output(command, input=text, text=True)
        function = ctypes.CDLL(f"{folder}/work.so").work
    output = aligned(np.zeros(workload.result_shape, np.float32))
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in [*inputs, output]]
    return (lambda: function(*pointers), lambda _: output), "stock MLIR 22"


def run_iree(workload: Workload, inputs: list[Array], threads: int) -> tuple[Runner | None, str]:
    compiler, runtime = map(importlib.import_module, ["iree.compiler", "iree.runtime"])
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
    code = compiler.compile_str(workload.program, target_backends=["llvm-cpu"], extra_args=flags)
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    module = runtime.load_vm_flatbuffer(code, driver="local-task" if threads > 1 else "local-sync")
    arrays = [runtime.asdevicearray(module._context.config.device, array) for array in inputs]
    version = importlib.import_module("importlib.metadata").version("iree-base-compiler")
    return (lambda: module.main(*arrays), np.asarray), f"IREE {version}"


def run_tvm(workload: Workload, inputs: list[Array], threads: int) -> tuple[Runner | None, str]:
    """Through Relax's default pipeline, with no tuning."""
    if workload.flops > MAX_LOOP_FLOPS:
        return None, ""
    os.environ["TVM_NUM_THREADS"] = str(threads)
    torch, tvm, front = map(importlib.import_module, ["torch", "tvm", "tvm.relax.frontend.torch"])
    model = type(
        "Model", (torch.nn.Module,), {"forward": lambda _, *x: workload.torch(torch, *x)}
    )()
    exported = torch.export.export(model, tuple(map(torch.from_numpy, inputs)))
    module = front.from_exported_program(exported, unwrap_unit_return_tuple=True)
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    main = tvm.relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())["main"]
    arrays = [tvm.runtime.tensor(array) for array in inputs]
    return (lambda: main(*arrays), lambda result: result.numpy()), f"TVM {tvm.__version__}, untuned"


PEERS = {
    "numpy": run_numpy,
    "torch": run_torch,
    "mlir": run_mlir,
    "iree": run_iree,
    "tvm": run_tvm,
}


def main() -> None:
    peer, threads, result = sys.argv[1:]
    workloads = {workload.name: workload for workload in get_workloads()}
    current = None
    for line in sys.stdin:
        workload = workloads[line.strip()]
        if is_new := workload is not current:
            current = workload
            runner, library = PEERS[peer](
                workload, [aligned(x) for x in workload.inputs()], int(threads)
            )
        if runner and is_new:
            np.save(result, runner[1](runner[0]()))
        print(json.dumps(runner and time_calls(runner[0]) | {"library": library}), flush=True)


if __name__ == "__main__":
    main()
