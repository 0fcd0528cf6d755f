"""Times compiled libraries against unchecked code in tir-run: `tools/dev bench libraries`."""

import ctypes
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import linalg_text
import numpy as np
from host import TIR_RUN, call, describe_cpu, get_environment
from peers import aligned, time_calls
from results import print_rows
from workloads import get_workloads

ROUNDS = 5
WORKLOADS = [
    "matmul 128x128x128",
    "matmul 1000x777x513",
    "conv 64>64",
    "softmax",
    "bias",
    "attention",
]
# Where a DLManagedTensor keeps its deleter.
DELETER_OFFSET = 56


def time_library(path: str, *files: str) -> dict[str, Any]:
    """As a C program would call it, with malloc as it comes."""
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.argtypes, get_pointer.restype = [ctypes.py_object, ctypes.c_char_p], ctypes.c_void_p
    capsules = [aligned(np.load(file)).__dlpack__() for file in files]
    result, function = ctypes.c_void_p(), ctypes.CDLL(path).work_main
    arguments: list[Any] = [ctypes.c_void_p(get_pointer(each, b"dltensor")) for each in capsules]
    arguments.append(ctypes.byref(result))
    if function(*arguments) or not result.value:
        sys.exit("the call failed")
    address = ctypes.c_size_t.from_address(result.value + DELETER_OFFSET).value
    delete = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
    return time_calls(lambda: (delete(result), function(*arguments)))


def race(folder: Path, program: str, inputs: list[Any], threads: int) -> list[str]:
    (source := folder / "work.mlir").write_text(program)
    call([TIR_RUN.with_name("tir-compile"), source, "-o", library := folder / "libwork.so"])
    files = [folder / f"{position}.npy" for position in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    flags = ["--bench", "--json", f"--threads={threads}", *(f"--input={file}" for file in files)]
    plain = {name: value for name, value in get_environment().items() if "MALLOC_" not in name}
    plain |= {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    jit, compiled = [], []
    for _ in range(ROUNDS):
        jit.append(json.loads(call([TIR_RUN, source, "--trust-accesses", *flags]))["min_s"])
        report = subprocess.check_output([sys.executable, __file__, library, *files], env=plain)
        compiled.append(json.loads(report)["min_s"])
    return [f"{min(compiled) * 1e6:,.1f} us", f"{min(jit) / min(compiled):.2f}x"]


def main() -> None:
    workloads = {
        workload.name: (workload.program, workload.inputs())
        for workload in get_workloads()
        if workload.name.startswith(tuple(WORKLOADS))
    }
    shape = 256, 256
    inputs = [np.full(each, 0.01, np.float32) for each in (shape, shape, shape[1:])]
    workloads["25 layers of 256x256"] = linalg_text.chain(100, shape), inputs
    # The library checks each of these reads.
    table = np.arange(4096, dtype=np.float32)
    places = np.random.default_rng(0).choice(table, 1 << 20)
    workloads["gather of 1M from 4096"] = (
        linalg_text.gather(table.size, places.size),
        [table, places],
    )
    rows = [["Library", "1 thread", "Over tir-run", "2 threads", "Over tir-run"]]
    with tempfile.TemporaryDirectory() as name:
        for title, workload in workloads.items():
            rows.append([title, *race(Path(name), *workload, 1), *race(Path(name), *workload, 2)])
    print(describe_cpu())
    print_rows(rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(time_library(*sys.argv[1:])))
    else:
        main()
