"""Measures what a step of a schedule costs, on a convolution that is tiled into 20 loops."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import tir_mlir
from tir_mlir import te
from tir_mlir.tir import Schedule, ScheduleError

REPEATS = 5
Step = Callable[[Schedule, list[Any]], object]


def tile_convolution() -> tuple[Schedule, list[Any]]:
    """A padded 3 x 3 layer of ResNet-18 with a ReLU, in tiles that do not all divide."""
    x, w = te.placeholder((1, 64, 56, 56), name="X"), te.placeholder((64, 64, 3, 3), name="W")

    def pad(n: Any, c: Any, i: Any, j: Any) -> Any:
        return te.if_then_else(te.all(i >= 1, i < 57, j >= 1, j < 57), x[n, c, i - 1, j - 1], 0)

    padded = te.compute((1, 64, 58, 58), pad, "pad")
    k, r, s = (
        te.reduce_axis((0, size), name) for size, name in zip((64, 3, 3), "krs", strict=True)
    )
    conv = te.compute(
        x.shape,
        lambda n, f, i, j: te.sum(padded[n, k, i + r, j + s] * w[f, k, r, s], [k, r, s]),
        "conv",
    )
    relu = te.compute(x.shape, lambda *at: te.max(conv[at], 0), "relu")
    sch = Schedule(te.create_prim_func([x, w, relu]), seed=0)
    tiles = [[1, 1], [2, 2, 4], [2, 3, 2], [1, 2, 8], [8], [3]]
    *axes, last = sch.get_loops("conv")
    n, f, i, j, c, y = (sch.split(a, [None, *t]) for a, t in zip(axes, tiles, strict=True))
    loops = [n[0], f[0], i[0], j[0], n[1], f[1], i[1], j[1], c[0], y[0]]
    loops += [n[2], f[2], i[2], j[2], c[1], y[1], last, f[3], i[3], j[3]]
    sch.reorder(*loops)
    return sch, loops


STEPS: dict[str, Step] = {
    "split": lambda sch, loops: sch.split(loops[14], [None, 3]),
    "fuse": lambda sch, loops: sch.fuse(*loops[:4]),
    "reorder": lambda sch, loops: sch.reorder(*reversed(loops)),
    "loop_partition": lambda sch, loops: sch.loop_partition(loops[2], [1, None]),
    "add_unit_loop": lambda sch, loops: sch.add_unit_loop("conv"),
    "reorder_block_iter_var": lambda sch, _: sch.reorder_block_iter_var("conv", range(6, -1, -1)),
    "parallel": lambda sch, loops: sch.parallel(loops[1]),
    "parallel, of a reduce loop": lambda sch, loops: sch.parallel(loops[8]),
    "vectorize": lambda sch, loops: sch.vectorize(loops[19]),
    "unroll": lambda sch, loops: sch.unroll(loops[18]),
    "bind": lambda sch, loops: sch.bind(loops[5], "threadIdx.x"),
    "compute_at": lambda sch, loops: sch.compute_at("pad", loops[9]),
    "reverse_compute_at": lambda sch, loops: sch.reverse_compute_at("relu", loops[7]),
    "compute_inline": lambda sch, _: sch.compute_inline("pad"),
    "fuse_reduction_epilogue": lambda sch, _: sch.fuse_reduction_epilogue("conv", "relu"),
    "cache_read": lambda sch, loops: sch.cache_read("conv", 1, "local", at=loops[9]),
    "cache_write": lambda sch, loops: sch.cache_write("conv", 0, "local", at=loops[7]),
    "reindex": lambda sch, _: sch.reindex("conv", ("read", 0)),
    "decompose_reduction": lambda sch, loops: sch.decompose_reduction("conv", loops[8]),
    "rfactor": lambda sch, loops: sch.rfactor(loops[8], 0),
    "transform_layout": lambda sch, _: sch.transform_layout(
        "conv", "W", lambda f, k, r, s: [f // 16, k, r, s, f % 16]
    ),
    "transform_block_layout": lambda sch, _: sch.transform_block_layout(
        "conv", lambda n, f, i, j, k, r, s: [n, f, i * 56 + j, k * 9 + r * 3 + s]
    ),
    "blockize": lambda sch, loops: sch.blockize(loops[14]),
    "sample_compute_location": lambda sch, _: sch.sample_compute_location("pad"),
}


def time_step(step: Step, start: Schedule, loops: list[Any]) -> tuple[float, bool]:
    """The median time, and whether the step is accepted."""
    times, is_accepted = [], True
    for _ in range(REPEATS):
        sch, begin = start.copy(), time.perf_counter()
        try:
            step(sch, loops)
        except ScheduleError:
            is_accepted = False
        times.append(time.perf_counter() - begin)
    return statistics.median(times), is_accepted


def time_exhaustion() -> float:
    """A step with more pairs of accesses than the analysis has a budget for."""
    stores = (f"A[i * 1024 + {k}, j] = A[i * 1024 + {k + 512}, j]" for k in range(400))
    head = "@T.prim_func\ndef f(A: T.Buffer((65536, 64))):\n  for i, j in T.grid(64, 64):"
    sch = Schedule(tir_mlir.script.from_source("\n    ".join([head, *stores])))
    return time_step(lambda sch, _: sch.parallel(sch.get_loop("i")), sch, [])[0]


def report() -> None:
    sch, loops = tile_convolution()
    print(f"\nOne step on a convolution in {len(loops)} loops (target: a median under 10 ms)")
    results = {name: time_step(step, sch, loops) for name, step in STEPS.items()}
    for name, (seconds, is_accepted) in results.items():
        print(f"  {name:<44}{seconds * 1e3:>6.2f} ms{'' if is_accepted else '  (refused)'}")
    median = statistics.median(seconds for seconds, _ in results.values())
    print(f"  {'median':<44}{median * 1e3:>6.2f} ms")
    print(f"  {'a step that uses up its budget (under 2 s)':<44}{time_exhaustion():>6.2f} s")
