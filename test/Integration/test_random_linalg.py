# RUN: %pytest %s
# SHARDS: 4
"""Random linalg programs give what stock MLIR's loops give, exactly, by every road.

TIR_LINALG_SEEDS=FIRST:END runs other seeds.
"""

import os

import numpy as np
import pytest
import stock
from harness import EMULATED, run, tool
from linalg_programs import Program

SEEDS = range(*map(int, os.environ.get("TIR_LINALG_SEEDS", "0:80").split(":")))


def transform(text, *passes):
    done = tool("tir-opt", "--linalg-to-tir", *passes, stdin=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("seed", SEEDS)
def test_program(seed):
    program = Program(seed)
    text, inputs = program.text(), program.inputs()
    ranks = [len(result.shape) for result in program.results]
    expected = stock.run(text, inputs, ranks, program.dtype)

    def check(results):
        for actual, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, text, strict=True)

    check(run(text, inputs, flags=["--threads=3"], outputs=len(ranks)))
    # In the emulator, under the rules for a GPU: half with random numbers.
    rules = ["--tir-set-target=chip=sm_90", f"--tir-auto-schedule=seed={seed // 2 % 2 * seed}"]
    check(run(transform(text, *rules), inputs, flags=EMULATED, outputs=len(ranks)))
    # The rules for each target, with random numbers, and then one more road for each seed.
    cpu = ["haswell", "skylake-avx512", "neoverse-n1"][seed % 3]
    rules = [f"--tir-set-target=cpu={cpu}", f"--tir-auto-schedule=seed={seed % 2 * seed}"]
    scheduled = transform(text, *rules, "--tir-set-target=cpu=native")
    if seed % 5 == 0:
        back = transform(scheduled, "--tir-to-linalg")
        check(stock.run(back, inputs, ranks, program.dtype))
    else:
        flags = [[], ["--sanitize"], ["--via-linalg"], []][seed % 5 - 1]
        check(run(scheduled, inputs, flags=["--threads=3", *flags], outputs=len(ranks)))
