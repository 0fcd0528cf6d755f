"""What the tests of tuning share."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tir_mlir as tvm
from tir_mlir import te

BIN = Path(os.environ.get("TIR_BIN_DIR", Path(__file__).parents[2] / "build" / "bin"))


def matmul_text(m=24, k=40, n=48, name="main"):
    a, b, c = (f"tensor<{x}x{y}xf32>" for x, y in [(m, k), (k, n), (m, n)])
    return f"""func.func @{name}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %d = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %d : {c}
    }}"""


def matmul(m=24, k=40, n=48, names="ABCk"):
    a, b = te.placeholder((m, k), name=names[0]), te.placeholder((k, n), name=names[1])
    r = te.reduce_axis((0, k), names[3])
    c = te.compute((m, n), lambda i, j: te.sum(a[i, r] * b[r, j], axis=r), name=names[2])
    return te.create_prim_func([a, b, c])


def integers(*shapes):
    """Sums of their products are exact in any order."""
    generator = np.random.default_rng(0)
    return [generator.integers(-9, 9, shape).astype("float32") for shape in shapes]


def check_matmul(mod, m=24, k=40, n=48, **options):
    a, b, c = integers((m, k), (k, n), (m, n))
    tvm.build(mod, **options)(a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def read(path, kind=None):
    """Each line must be whole."""
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    return [record for record in records if kind in (None, record["kind"])]


def read_trials(path):
    return [record for record in read(path, "trial") if record["trace"]]


def tool(name, *arguments, **options):
    command = [BIN / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


class Rigged(ThreadPoolExecutor):
    """Runs each job, and then replaces its times, so that no test depends on a clock.

    `ratio` takes the job and a candidate's position in it. `hardware` takes nothing.
    """

    def __init__(self, ratio=lambda job, position: 0.5, hardware=None):
        super().__init__(2)
        self.ratio, self.hardware = ratio, hardware

    def submit(self, function, job):
        def run():
            timing = job.timing and job.timing._replace(seconds=0)
            outcome = function(type(job)(job.workload, timing, job.modules, job.timeout))
            rounds = len(outcome.default_seconds) and job.timing.least
            # In proportion to the size of the kernel's arguments, if they are dynamic.
            outcome.default_seconds = [1e-3 * max(job.workload.sizes or [1])] * rounds
            outcome.seconds = [
                own
                if isinstance(own, str)
                else [time * self.ratio(job, i) for time in outcome.default_seconds]
                for i, own in enumerate(outcome.seconds)
            ]
            if self.hardware:
                outcome.setting = outcome.setting._replace(hardware=self.hardware())
            return outcome

        return super().submit(run)
