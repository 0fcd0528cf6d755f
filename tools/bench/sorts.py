"""Times scans, sorts, top-k and scatters beside JAX, PyTorch and NumPy: `tools/dev bench sorts`."""

import argparse
import functools
import importlib
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from host import SETTLE_SECONDS, describe_cpu
from numpy.typing import NDArray
from peers import time_calls
from results import print_rows

import tir_mlir

SECONDS = 0.1
TOLERANCE = 1e-4
PEERS = ["JAX", "PyTorch", "NumPy"]

Array = NDArray[Any]


@dataclass
class Case:
    name: str
    inputs: list[Array]
    # Computes `%y` from `%x0`, `%x1` and so on, and has the types of the results.
    body: str
    results: list[str]
    # Each takes its library, and then the inputs. They are in the order of `PEERS`.
    peers: list[Callable[..., Any]]

    @property
    def program(self) -> str:
        parameters = ", ".join(f"%x{i}: {type_of(x)}" for i, x in enumerate(self.inputs))
        values = ", ".join(f"%y#{i}" for i in range(len(self.results)))
        types = ", ".join(self.results)
        return (
            f"func.func @main({parameters}) -> ({types}) {{{self.body} return {values}: {types}}}"
        )


def tensor(shape: tuple[int, ...], element: str = "f32") -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def type_of(array: Array) -> str:
    return tensor(array.shape, f"{array.dtype.kind}{array.itemsize * 8}")


def show(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{size:,}" for size in shape)


def draw(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


ADD = "{ ^bb0(%a: f32, %b: f32): %c = arith.addf %a, %b : f32 tir_graph.yield %c : f32 }"


def top_k(rows: int, length: int, k: int) -> Case:
    def partition(np: Any, x: Array) -> tuple[Array, Array]:
        at = np.argpartition(x, -k)[:, -k:]
        at = np.take_along_axis(at, np.argsort(-np.take_along_axis(x, at, 1)), 1)
        return np.take_along_axis(x, at, 1), at

    x, results = draw(rows, length), [tensor((rows, k)), tensor((rows, k), "i32")]
    body = f"%y:2 = tir_graph.top_k %x0 dimension 1 : {type_of(x)} -> {', '.join(results)}"
    peers = [lambda jax, x: jax.lax.top_k(x, k), lambda torch, x: torch.topk(x, k), partition]
    return Case(f"top {k} of {show(x.shape)}", [x], body, results, peers)


def sort(rows: int, length: int) -> Case:
    x = draw(rows, length)
    peers = [
        lambda jax, x: jax.numpy.sort(x),
        lambda torch, x: torch.sort(x).values,
        lambda np, x: np.sort(x),
    ]
    body = f"%y = tir_graph.sort %x0 dimension 1 : {type_of(x)}"
    return Case(f"sort {show(x.shape)}", [x], body, [type_of(x)], peers)


def argsort(rows: int, length: int) -> Case:
    x, positions = draw(rows, length), tensor((rows, length), "i32")
    body = f"""%empty = tensor.empty() : {positions}
    %iota = linalg.map outs(%empty : {positions}) (%old: i32) {{
      %i = linalg.index 1 : index
      %n = arith.index_cast %i : index to i32
      linalg.yield %n : i32
    }}
    %keys, %y = tir_graph.sort %x0, %iota dimension 1 : {type_of(x)}, {positions}"""
    peers = [
        lambda jax, x: jax.numpy.argsort(x),
        lambda torch, x: torch.argsort(x),
        lambda np, x: np.argsort(x),
    ]
    return Case(f"argsort {show(x.shape)}", [x], body, [positions], peers)


def cumsum(axis: int, *shape: int) -> Case:
    x = draw(*shape)
    peers = [
        lambda jax, x: jax.numpy.cumsum(x, axis),
        lambda torch, x: torch.cumsum(x, axis),
        lambda np, x: np.cumsum(x, axis),
    ]
    body = f"%y = tir_graph.scan %x0 dimension {axis} : {type_of(x)} {ADD}"
    return Case(f"cumsum {show(shape)}, axis {axis}", [x], body, [type_of(x)], peers)


def scatter(adds: bool, count: int, rows: int, *width: int) -> Case:
    """Into zeros. Ours and JAX's drop an update that is out of bounds."""
    shape, rng = (rows, *width), np.random.default_rng(count)
    at = rng.integers(rows, size=count) if adds else rng.permutation(rows)[:count]
    updates, whole = draw(count, *width), tensor(shape)
    body = f"""%zero = arith.constant 0.0 : f32
    %rows = arith.constant {rows} : index
    %empty = tensor.empty() : {whole}
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : {whole}) -> {whole}
    %y = tir_graph.scatter %x1 into %zeros : {type_of(updates)}, {whole} {{
    ^bb0(%i: index{", %j: index" * len(width)}):
      %raw = tensor.extract %x0[%i] : tensor<{count}xi32>
      %row = arith.index_cast %raw : i32 to index
      %keep = arith.cmpi ult, %row, %rows : index
      tir_graph.yield %row, {"%j, " * len(width)}%keep : {"index, " * len(shape)}i1
    }} {f"combine {ADD}" * adds}"""

    def in_jax(jax: Any, at: Any, updates: Any) -> Any:
        places = jax.numpy.zeros(shape).at[at]
        return places.add(updates) if adds else places.set(updates)

    def in_torch(torch: Any, at: Any, updates: Any) -> Any:
        zeros = torch.zeros(shape)
        return zeros.index_add_(0, at, updates) if adds else zeros.index_put_([at], updates)

    def in_numpy(np: Any, at: Array, updates: Array) -> Any:
        zeros = np.zeros(shape, np.float32)
        np.add.at(zeros, at, updates) if adds else zeros.__setitem__(at, updates)
        return zeros

    name = f"scatter{'-add' * adds} {show(updates.shape)} into {show(shape)}"
    return Case(name, [at.astype(np.int32), updates], body, [whole], [in_jax, in_torch, in_numpy])


def get_cases() -> Iterator[Case]:
    yield from (top_k(64, 32000, k) for k in (1, 10, 100))
    yield top_k(1024, 1000, 5)
    yield top_k(4096, 64, 8)
    yield top_k(1, 1_000_000, 50)
    for shape in [(8192, 32), (256, 1000), (1, 1_000_000)]:
        yield sort(*shape)
        yield argsort(*shape)
    yield cumsum(1, 1024, 1024)
    yield cumsum(0, 1024, 1024)
    yield cumsum(0, 1_000_000)
    yield scatter(True, 4096, 8000, 256)
    yield scatter(True, 65536, 1000, 16)
    yield scatter(False, 4096, 8000, 256)
    yield scatter(True, 1_000_000, 10000)
    yield scatter(False, 500_000, 1_000_000)


def get_first(result: Any) -> Array:
    return np.from_dlpack(result[0] if isinstance(result, tuple | list) else result)


def race(case: Case, rounds: int, pause: float) -> list[str]:
    """A row of the table. All contenders allocate their results."""
    jax, torch = map(importlib.import_module, ["jax", "torch"])
    start = time.perf_counter()
    ours = tir_mlir.build(tir_mlir.IRModule.from_mlir(case.program)).entry_func
    compile_s = time.perf_counter() - start
    jitted, on_device = jax.jit(functools.partial(case.peers[0], jax)), jax.device_put(case.inputs)
    calls: list[Callable[[], Any]] = [
        functools.partial(ours, *case.inputs),
        lambda: jax.block_until_ready(jitted(*on_device)),
        functools.partial(case.peers[1], torch, *map(torch.from_numpy, case.inputs)),
        functools.partial(case.peers[2], np, *case.inputs),
    ]
    actual, expected = get_first(calls[0]()), get_first(calls[1]())
    scale = np.abs(expected).max() * (expected.dtype.kind == "f")
    if not np.abs(actual - expected).max() <= TOLERANCE * scale:
        raise SystemExit(f"{case.name}: the result is not JAX's")
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for position, call in enumerate(calls):
            time.sleep(pause)
            best[position] = min(best[position], time_calls(call, SECONDS)["min_s"])
    ratios = [f"{each / best[0]:.2f}x" for each in best[1:]]
    return [case.name, f"{best[0] * 1e6:,.0f} us", *ratios, f"{compile_s:.2f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the cases")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    # XLA has no setting for its threads, and starts one for each core that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    importlib.import_module("torch").set_num_threads(options.threads)

    print(f"{describe_cpu()}; {options.threads} thread(s)")
    pause = SETTLE_SECONDS * (options.threads > 1)
    cases = (case for case in get_cases() if re.search(options.only, case.name))
    rows = [race(case, options.rounds, pause) for case in cases]
    print_rows([["Work", "Time", *PEERS, "Compile"], *rows])


if __name__ == "__main__":
    main()
