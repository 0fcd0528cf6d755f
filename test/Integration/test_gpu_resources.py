# RUN: %pytest %s
"""Kernels stay within a GPU's parameter space and local memory, whatever the program asks for."""

import json
import os
import re

import numpy as np
import pytest
from harness import integers, need_toolkit, run, run_on_gpus, tool


def compile_to(form, program):
    output = "-" if form == "ptx" else os.devnull
    done = tool("tir-compile", "-", "--target=cuda", f"--emit={form}", "-o", output, stdin=program)
    assert not done.stderr
    return done.stdout


def expect(program, inputs, expected):
    for (actual,) in run_on_gpus(program, inputs):
        np.testing.assert_array_equal(actual, expected)


def mix_buffers(count):
    """One kernel that reads `count` buffers, each with a weight of its own."""
    t = "memref<8xi32>"
    rows = [f"memref<8xi32, strided<[1], offset: {8 * n}>>" for n in range(count)]
    buffers = "".join(
        f"%B{n} = memref.subview %A[{8 * n}] [8] [1] : !all to {rows[n]}\n" for n in range(count)
    )
    steps = "".join(
        f"""%x{n} = tir.load %B{n}[%t] : {rows[n]}
        %m{n} = arith.muli %s{n}, %three : i32  %s{n + 1} = arith.addi %m{n}, %x{n} : i32
        """
        for n in range(count)
    )
    return f"""!all = memref<{8 * count}xi32>
    func.func @main(%A: !all, %R: {t}) {{ {buffers}
      %s0 = arith.constant 0 : i32  %three = arith.constant 3 : i32
      tir.for bound "threadIdx.x" %t in 8 {{ {steps} tir.store %s{count}, %R[%t] : {t} }}
      return }}"""


@pytest.mark.parametrize(("count", "parameters"), [(101, 510), (102, 103), (530, 512)])
def test_many_buffers(count, parameters):
    """All descriptors fit; only the addresses do; or some of those go to a table."""
    program, a = mix_buffers(count), integers(count, 8)
    expected = np.zeros(8, np.int32)
    for row in a:
        expected = expected * 3 + row
    expect(program, [a.ravel()], expected)
    assert len(re.findall(r"(?m)^\s*\.param ", compile_to("ptx", program))) == parameters
    need_toolkit()
    compile_to("cubin", program)


MAKERS = {
    "temporary": '%S = tir.alloc_buffer "S" : !s',
    "stack": "%S = memref.alloca() : !s",
    "view": """%T = tir.alloc_buffer "T" : memref<2xHALFxi32>
      %S = memref.collapse_shape %T [[0, 1]] : memref<2xHALFxi32> into !s""",
}


def use_array(maker, size, rows="3", blocks="5", threads=4):
    """Each thread fills an array with multiples of its element, and picks one by that."""
    t = f"memref<{rows}x{blocks}x{threads}xi32>"
    return f"""!s = memref<{size}xi32>
    func.func @main(%A: {t}, %B: {t}) {{
      %0 = arith.constant 0 : index  %rows = memref.dim %A, %0 : {t}
      %1 = arith.constant 1 : index  %blocks = memref.dim %A, %1 : {t}
      tir.for bound "blockIdx.y" %r in %rows {{ tir.for bound "blockIdx.x" %b in %blocks {{
        tir.for bound "threadIdx.x" %t in {threads} {{
          {MAKERS[maker].replace("HALF", str(size // 2))}
          %x = tir.load %A[%r, %b, %t] : {t}
          tir.for %i in 10 {{
            %n = arith.index_cast %i : index to i32
            %y = arith.muli %x, %n : i32
            tir.store %y, %S[%i * {size // 10}] : !s }}
          %place = arith.index_cast %x : i32 to index
          %z = tir.load %S[(%place mod 10) * {size // 10}] : !s
          tir.store %z, %B[%r, %b, %t] : {t} }} }} }}
      return }}"""


def count_local_bytes(program):
    return sum(map(int, re.findall(r"\.local .*\[(\d+)\]", compile_to("ptx", program))))


@pytest.mark.parametrize("maker", MAKERS)
def test_only_small_arrays_are_in_local_memory(maker):
    a = integers(3, 5, 4)
    for size in (500, 30000):
        expect(use_array(maker, size), [a], a * (a % 10))
    assert 0 < count_local_bytes(use_array(maker, 500)) <= 2048
    assert count_local_bytes(use_array(maker, 30000)) == 0


@pytest.mark.parametrize("maker", ["temporary", "view"])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [((3, 9), "39"), ((5, 2), "52"), ((3, 9), "??"), ((5, 2), "?2"), ((0, 3), "??")],
)
def test_blocks_take_turns_with_the_memory_of_large_arrays(maker, shape, sizes):
    """A block needs 60 MB, so four are launched at a time."""
    program, a = use_array(maker, 3750000, *sizes), integers(*shape, 4)
    (actual,) = run(program, [a, a], flags=["--target=cuda-emu"])
    np.testing.assert_array_equal(actual, a * (a % 10))


def test_that_memory_does_not_grow_with_the_grid():
    flags = ["--target=cuda-emu", "--profile", "--json"]
    done = tool("tir-run", "-", *flags, stdin=use_array("temporary", 3750000, "3", "9"))
    assert [kernel["calls"] for kernel in json.loads(done.stdout)["kernels"]] == [3 * 3]
