# RUN: %pytest %s
"""Each limit that the manual gives: just inside, just outside and far outside.

The tools get a bounded address space and CPU time, so a refusal must come before the work.
"""

import os
import re
import resource

import pytest
from harness import script, tool


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    # ASan reserves terabytes.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 30, 12 << 30))


def run(program, *flags):
    return tool("tir-run", "-", *flags, stdin=program, preexec_fn=cap)


def function(body, size=1):
    return f"""func.func @f(%X: memref<{size}xi32>) {{
      %one = arith.constant 1 : i32
      {body.replace("STORE", f"tir.store %one, %X[%i] : memref<{size}xi32>")}
      return
    }}"""


def regions(count):
    # The module and the function are two.
    loops = "".join(f"tir.for %i{i} in 1 {{" for i in range(count - 3))
    return [function(loops + "tir.for %i in 1 { STORE }" + "}" * (count - 3))]


def brackets(count):
    nest = "[" * (count - 1) + "]" * (count - 1)
    return [f"module attributes {{a.b = {nest}}} {{ {function('')} }}"]


def results(count):
    types = ", ".join(["i32"] * min(count, 70000))
    return [function(f"%r:{count} = builtin.unrealized_conversion_cast %one : i32 to {types}")]


def expression(count):
    values = "".join(f"%k{i} = arith.index_cast %one : i32 to index\n" for i in range(count))
    total = " + ".join(f"%k{i}" for i in range(count))
    return [function(f"{values} %i = tir.index {total}\n STORE", 10**6)]


def lanes(count):
    return [function(f"tir.for vectorized %i in {count} {{ STORE }}", count)]


def unrolled(count):
    return [function(f"tir.for unrolled %i in {count} {{ STORE }}", count)]


def threads(count):
    return [function("tir.for parallel %i in 9 { STORE }", 9), f"--threads={count}"]


def elements(count):
    unused = f"""func.func private @g(%B: memref<{count}xi8>, %x: i8) {{
      tir.store %x, %B[0] : memref<{count}xi8>
      return
    }}"""
    return [function("") + unused]


def padding(count):
    body = """tir.for %k in 3 { tir.block "B" (spatial %i in 3 = %k) { STORE } }"""
    steps = f'%B = tir.get_block "B" in %root\n tir.pad_einsum %B [{count}]'
    return [function(body, 3) + script(steps)]


def bound(thread, count):
    return [
        function(f'tir.for bound "{thread}" %i in {count} {{ STORE }}', count),
        "--target=cuda-emu",
    ]


def gpu_threads(count):
    return bound("threadIdx.x", count)


def gpu_depth(count):
    return bound("threadIdx.z", count)


def shared_memory(count):
    kind = f"memref<{count}xi8>"
    body = f"""tir.for bound "blockIdx.x" %b in 1 {{
      %S = tir.alloc_buffer "S" shared : {kind}
      %byte = arith.constant 1 : i8
      tir.for %j in {count} {{ tir.store %byte, %S[%j] : {kind} }}
      tir.for bound "threadIdx.x" %i in 2 {{
        %s = tir.load %S[%i * {count - 1}] : {kind}
        %wide = arith.extsi %s : i8 to i32
        tir.store %wide, %X[%i] : memref<2xi32>
      }}
    }}"""
    return [function(body, 2), "--target=cuda-emu", "--chip=sm_80"]


@pytest.mark.parametrize(
    ("make", "limit", "far"),
    [
        (regions, 128, 400),
        (brackets, 512, 10**7),
        (results, 65536, 2**31),
        (expression, 1024, 10**5),
        (lanes, 256, 10**8),
        (unrolled, 8192, 10**8),
        (threads, 1024, 10**9),
        (padding, 65536, 2**62),
        (gpu_threads, 1024, 10**8),
        (gpu_depth, 64, 10**8),
        (shared_memory, 166912, 2**40),
    ],
)
def test_limit(make, limit, far):
    done = run(*make(limit))
    assert done.returncode == 0, done.stderr[:1000]
    # The parser leaves room for what lowering makes of an expression.
    for count in (4 * limit + 1 if make is expression else limit + 1, far):
        done = run(*make(count))
        assert done.returncode == 1
        assert re.search(rf"error: .*\b{limit}\b", done.stderr.replace(",", "")[:1000])


@pytest.mark.parametrize(
    "step",
    [
        "tir.unroll %root#2147483648",
        "tir.unroll %root // and\n #4294967295",
        "%l:2147483647 = tir.get_loops %root",
        "%l : 0x7fffffff, %m = tir.get_loops %root",
    ],
)
def test_a_result_that_is_only_claimed(step):
    done = run(function("") + script(step))
    assert done.returncode == 1
    assert re.search(r":\d+:\d+: error: .*limit of 65536 results", done.stderr)


@pytest.mark.parametrize("length", [900, 10**6])
def test_a_long_message_is_cut(length):
    done = run(function(f'%no = arith.constant false\n tir.check %no, "{"x" * length}"'))
    said = done.stderr.splitlines()[0]
    assert done.returncode == 1
    assert said.endswith("x" * 900)
    assert len(said) == 1023 if length > 1023 else said.count("x") == length


@pytest.mark.parametrize("rank", [15, 16, 64, 65, 5000])
def test_a_message_shows_the_first_extents(rank):
    program = f"""func.func @f() {{
      %a = shape.const_shape {[2] * rank} : !shape.shape
      call @g(%a) : (!shape.shape) -> ()
      return
    }}
    func.func @g(%a: !shape.shape) {{
      %b = shape.const_shape [3] : !shape.shape
      %w = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
      return
    }}"""
    done = run(program, "--entry=f")
    assert done.returncode == 1
    assert f"[{', '.join('2' * 15)}{']' if rank == 15 else ', ...]'}" in done.stderr


def test_the_size_of_a_buffer():
    assert run(*elements(2**60)).returncode == 0
    for count in (2**60 + 1, 2**63 - 1):
        assert "more than 2^60 elements" in run(*elements(count)).stderr
