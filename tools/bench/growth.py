"""How time and memory grow with a program, and whether modules leak: `tools/dev bench growth`.

Each measurement has a process of its own, and follows a small one that loads all that is needed.
The two sizes take turns, and the fastest round of each counts.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from host import describe_cpu

import tir_mlir
from tir_mlir import ops

X = np.ones((16, 32), "float32")


def write_chain(blocks: int, name: str = "main", first: int = 0) -> str:
    """Each block sums a window of the one before, so no two can be fused or are alike."""
    lines = ["@T.prim_func", f"def {name}(B0: T.Buffer((16, 32)), B{blocks}: T.Buffer((16, 32))):"]
    lines += [f"    B{i} = T.alloc_buffer((16, 32))" for i in range(1, blocks)]
    for i in range(1, blocks + 1):
        lines += [
            "    for i, j, k in T.grid(16, 32, 3):",
            f'        with T.block("B{i}"):',
            '            vi, vj, vk = T.axis.remap("SSR", [i, j, k])',
            "            with T.init():",
            f"                B{i}[vi, vj] = {first + i}",
            f"            B{i}[vi, vj] += B{i - 1}[(vi + vk) % 16, vj]",
        ]
    return "\n".join(lines) + "\n"


def compile_blocks(count: int) -> None:
    mod = tir_mlir.script.from_source(write_chain(count))
    tir_mlir.build(tir_mlir.script.from_source(mod.script()))


def schedule_blocks(count: int) -> None:
    tir_mlir.build(tir_mlir.auto_schedule(tir_mlir.script.from_source(write_chain(count))).mod)


def compile_functions(count: int) -> None:
    functions = "".join(write_chain(1, f"f{i}", i) for i in range(count))
    text = "@I.ir_module\nclass Module:\n" + re.sub("(?m)^(?=.)", "    ", functions)
    tir_mlir.build(tir_mlir.auto_schedule(tir_mlir.script.from_source(text)).mod)


def take_steps(count: int) -> None:
    """Five on each block of a function, and then all again from the trace."""
    mod = tir_mlir.script.from_source(write_chain(count // 5))
    sch = tir_mlir.tir.Schedule(mod)
    for block in range(1, count // 5 + 1):
        i, j, k = sch.get_loops(f"B{block}")
        _, inner = sch.split(j, [None, 8])
        sch.reorder(k, inner)
        sch.vectorize(inner)
        sch.parallel(i)
        sch.decompose_reduction(f"B{block}", k)
    sch.trace.apply_to_schedule(tir_mlir.tir.Schedule(mod))
    sch.trace.mlir()


def repeat_steps(count: int) -> None:
    """On one nest, which keeps its size."""
    sch = tir_mlir.tir.Schedule(tir_mlir.script.from_source(write_chain(1)))
    i, j, _ = sch.get_loops("B1")
    for _ in range(count // 2):
        sch.reorder(j, i)
        sch.reorder(i, j)
    sch.trace.mlir()


def compile_operators(count: int) -> None:
    """Layers of five, each with its own weights."""
    weights = [np.full((32, 32), i, "float32") for i in range(count // 5)]

    def model(x: Any) -> Any:
        for i, weight in enumerate(weights):
            x = ops.softmax(ops.relu(ops.matmul(x, weight) + i) + x, -1)
        return x

    tir_mlir.graph(model).prepare(X)


CASES: dict[str, tuple[Callable[[int], None], int]] = {
    "blocks in a function, as written": (compile_blocks, 100),
    "blocks in a function, by the rules": (schedule_blocks, 50),
    "functions in a module": (compile_functions, 50),
    "primitives, five on each block": (take_steps, 250),
    "primitives, all on one nest": (repeat_steps, 1000),
    "operators in a graph": (compile_operators, 50),
}


def read_megabytes(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(workload: Callable[[int], None], count: int) -> tuple[float, float]:
    """Seconds of all threads, and the most memory that it added."""
    workload(5)
    start, before = time.process_time(), read_megabytes("VmRSS")
    workload(count)
    return time.process_time() - start, read_megabytes("VmHWM") - before


class _Heap(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def take_stock() -> tuple[int, int, int, int]:
    """Bytes that malloc has given out, Python's objects, mappings, and open files."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Heap
    counts = mallinfo().counts
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return counts[4] + counts[7], len(gc.get_objects()), mappings, len(os.listdir("/proc/self/fd"))


def build_and_drop(number: int) -> None:
    if number % 2:
        tir_mlir.graph(lambda x: ops.relu(x) + number)(X)
        return
    sch = tir_mlir.tir.Schedule(tir_mlir.script.from_source(write_chain(1, f"f{number}", number)))
    sch.parallel(sch.get_loops("B1")[0])
    tir_mlir.build(sch.mod)(X, X.copy())


def find_leaks(count: int) -> list[int]:
    """What `count` more modules add, after a tenth as many."""
    for number in range(count // 10):
        build_and_drop(count + number)
    before = take_stock()
    for number in range(count):
        build_and_drop(number)
    return [new - old for new, old in zip(take_stock(), before, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help='a pattern for the cases, or "leaks"')
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    os.environ["TIR_MLIR_CACHE_BYTES"] = "0"
    print(
        f"{describe_cpu()}\n\n| | Count | Time | Memory | Tenfold: time | Memory |\n{'|---' * 6}|"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (workload, count) in CASES.items():
            if re.search(options.only, name):
                sizes = (count, 10 * count) * options.rounds
                runs = [pool.apply(measure, (workload, size)) for size in sizes]
                few, many = min(runs[::2]), min(runs[1::2])
                cells = [name, f"{count:,}", f"{few[0]:.2f} s", f"{few[1]:.0f} MiB"]
                cells += [f"{many[0] / few[0]:.1f}x", f"{many[1]:.0f} MiB"]
                print(f"| {' | '.join(cells)} |", flush=True)
        if re.search(options.only, "leaks"):
            form = "\n1,000 modules leave {:,} bytes, {} objects, {} mappings and {} open files."
            print(form.format(*pool.apply(find_leaks, (1000,))))


if __name__ == "__main__":
    main()
