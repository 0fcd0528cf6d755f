# RUN: %pytest %s
"""An intrinsic is run against its description, by whatever way it comes into a program."""

import re
import subprocess

import numpy as np
import pytest
from samples import parse

import tir_mlir as tvm
from tir_mlir.tir import Schedule, ScheduleError, TensorIntrin

ROW = "X: T.Buffer(8, '{0}'), Y: T.Buffer(8, '{0}')"
DOT = "A: T.Buffer(64, '{0}'), B: T.Buffer(64, '{0}'), C: T.Buffer(1, '{1}')"
VIEW = "memref<8xf32, strided<[1], offset: ?>>"


def row(value, dtype="float32", loop="range(8)"):
    return parse(ROW.format(dtype), f"for i in {loop}:\n    Y[i] = {value}")


def in_mlir(body, declarations=""):
    text = f"""{declarations}
    func.func @f(%X: {VIEW}, %Y: {VIEW}) {{
      %start = arith.constant 0 : index
      {body}
      return
    }}"""
    return tvm.IRModule.from_mlir(text)["f"]


def tensorize(description, implementation):
    sch = Schedule(description)
    sch.tensorize(sch.get_loop("i"), TensorIntrin(description, implementation))
    return sch


@pytest.mark.parametrize(
    ("dtype", "described", "implemented", "example"),
    [
        (
            "float32",
            "X[i] * 2",
            "X[i] * 3",
            r"with X\[\d\] = \S+, and 0 elsewhere, they differ in Y",
        ),
        ("float32", "X[i] + 1", "X[i]", "all elements 0, .* gives 0, and the description 1"),
        ("float32", "X[i]", "X[7 - i]", "differ in Y"),
        ("float32", "X[i] / 3", "X[i] * T.float32(1 / 3)", "differ in Y"),
        ("float32", "X[i] * X[i] - 1", "T.fma(X[i], X[i], T.float32(-1))", "differ in Y"),
        (
            "float32",
            "T.max(X[i], 0)",
            "T.Select(X[i] > 0, X[i], T.float32(0))",
            "description -?nan",
        ),
        ("float32", "-X[i]", "0 - X[i]", "gives 0, and the description -0"),
        ("float32", "T.exp(X[i])", "T.exp(T.min(X[i], 8))", "differ in Y"),
        ("float16", "X[i] * 4", "X[i] * 8 / 2", "implementation gives -?inf"),
        ("int8", "X[i] + 1", "T.min(X[i], 126) + 1", r"X\[\d\] = 127, .* description -128"),
        ("int32", "X[i] // 2", "T.truncdiv(X[i], 2)", r"X\[\d\] = -"),
    ],
)
def test_a_wrong_map_is_refused_with_a_counterexample(dtype, described, implemented, example):
    with pytest.raises(ScheduleError, match=f"(?s)does not do what it describes.*{example}"):
        tensorize(row(described, dtype), row(implemented, dtype))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", "X[i] * X[i] + X[i] / 3"),
        ("float32", "T.tanh(X[i]) + T.exp(X[i])"),
        ("float64", "T.log(X[i])"),
        ("bfloat16", "T.sqrt(X[i]) * X[i]"),
        ("float32", "T.Cast('float32', T.Cast('int32', X[i]))"),
        ("int32", "X[i] * 1103515245 + (X[i] >> 3)"),
        ("bool", "not X[i]"),
    ],
)
def test_a_vectorized_map_is_accepted(dtype, value):
    TensorIntrin(row(value, dtype), row(value, dtype, "T.vectorized(8)")).check()


def dots(dtype, total, term):
    """A sum of 64 terms in order, and in 8 lanes."""
    tiles = DOT.format(dtype, total)
    lanes = f"""
        S = T.alloc_buffer(8, '{total}')
        for j in range(8):
            S[j] = 0
        for k in range(8):
            for j in T.vectorized(8):
                S[j] += {term.replace("[i]", "[8 * k + j]")}
        for j in range(8):
            C[0] += S[7 - j]
    """
    return parse(tiles, f"for i in range(64):\n    C[0] += {term}"), parse(tiles, lanes)


@pytest.mark.parametrize(
    ("dtype", "total", "term"),
    [
        ("float32", "float32", "A[i] * B[i]"),
        ("float32", "float32", "A[i] * 1000.1 - B[i] * 999.9"),
        ("float64", "float64", "T.exp(A[i]) * B[i]"),
        ("float16", "float16", "A[i] * B[i]"),
        ("bfloat16", "bfloat16", "A[i] * A[i] + B[i]"),
        ("float16", "float32", "T.Cast('float32', A[i]) * T.Cast('float32', B[i])"),
    ],
)
def test_a_sum_may_be_reordered(dtype, total, term):
    TensorIntrin(*dots(dtype, total, term)).check(trials=64)


@pytest.mark.parametrize(
    ("dtype", "term"),
    [
        ("float32", "A[i] * B[i] * 1.001"),
        ("float32", "T.Cast('float32', T.Cast('float16', A[i])) * B[i]"),
        ("bfloat16", "A[i] * B[i] * 1.0078125"),
    ],
)
def test_a_sum_may_not_lose_accuracy(dtype, term):
    with pytest.raises(ScheduleError, match=r"differ in C\[0\]"):
        tensorize(dots(dtype, dtype, "A[i] * B[i]")[0], dots(dtype, dtype, term)[1])


COPY = f"""%x = vector.load %X[%start] : {VIEW}, vector<8xf32>
    vector.store %x, %Y[%start] : {VIEW}, vector<8xf32>"""
BEFORE = f"""%before = arith.constant -1 : index
    %y = vector.load %X[%start] : {VIEW}, vector<1xf32>
    vector.store %y, %Y[%before] : {VIEW}, vector<1xf32>"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{COPY}\ncall @abort() : () -> ()", r"ends the process \(Aborted\)"),
        (f"{COPY}\n{BEFORE}", r"Y\[-1\], outside the tile"),
        (COPY.replace("%Y[", "%X["), "differ in Y"),
        (COPY.replace("vector<8x", "vector<9x"), "as an access outside a tile does"),
        (f'{COPY}\n%no = arith.constant false\ntir.check %no, "stop"', "it fails .*stop"),
    ],
)
def test_an_implementation_that_strays_or_stops(body, message):
    with pytest.raises(ScheduleError, match=message):
        tensorize(row("X[i]"), in_mlir(body, "func.func private @abort()"))


def test_the_helper_takes_a_tolerance():
    close = TensorIntrin(row("X[i] / 3"), row("X[i] * T.float32(1 / 3)"))
    with pytest.raises(AssertionError, match="differ in Y"):
        close.check()
    close.check(rtol=1e-6)


def test_a_right_one_is_used_and_a_refusal_changes_nothing():
    sch = Schedule(double := row("X[i] * 2"))
    with pytest.raises(ScheduleError):
        sch.tensorize(sch.get_loop("i"), TensorIntrin(double, row("X[i] + 2")))
    assert "tensor_intrin" not in sch.mod.mlir()
    sch.tensorize(sch.get_loop("i"), TensorIntrin(double, row("X[i] + X[i]")))
    tvm.build(sch.mod)(x := np.arange(8, dtype="float32"), y := np.zeros(8, "float32"))
    np.testing.assert_array_equal(y, 2 * x)


def tool(command, text):
    return subprocess.run(command.split(), input=text, capture_output=True, text=True)


@pytest.fixture(scope="module")
def doubling():
    return tensorize(row("X[i] * 2"), row("X[i] + X[i]"))


def test_an_annotation_is_no_way_around(doubling):
    wrong = tvm.IRModule({"description": row("X[i] * 2"), "implementation": row("X[i] * 3")})
    sch = Schedule(row("X[i] * 2"))
    with pytest.raises(ScheduleError, match="differ in Y"):
        sch.annotate(sch.get_loop("i"), "tensor_intrin", wrong.mlir())
    stored = tvm.IRModule.from_mlir(doubling.mod.mlir().replace("arith.addf", "arith.subf"))
    for target in ("llvm", "cuda-emu"):
        with pytest.raises(tvm.error.DiagnosticError, match="differ in Y"):
            tvm.build(stored, target)


@pytest.mark.parametrize(
    "command",
    [
        "tir-run -",
        "tir-compile - -o /dev/null --emit=obj --prefix=k",
        "tir-opt --tir-to-llvm-pipeline",
    ],
)
def test_the_tools(doubling, command):
    plain = Schedule(row("X[i] * 2")).mod.mlir().rstrip().removesuffix("}")
    for text in (doubling.mod.mlir(), plain + doubling.trace.mlir() + "}"):
        right = tool(command, text)
        assert (right.returncode, right.stderr) == (0, "")
        wrong = tool(command, text.replace("arith.addf", "arith.subf"))
        assert wrong.returncode == 1
        assert re.search(r"(?s):\d+: error: .*does not do what it describes.*in Y", wrong.stderr)


def test_what_only_the_emulator_runs():
    def scaled(factor):
        body = f"""%lane = gpu.thread_id x
        %wide = arith.index_cast %lane : index to i32
        %real = arith.sitofp %wide : i32 to f32
        %factor = arith.constant {factor} : f32
        %same = arith.maximumf %real, %factor : f32
        tir.for %i in 8 {{
          %x = tir.load %X[%i] : {VIEW}
          %y = arith.mulf %x, %same : f32
          tir.store %y, %Y[%i] : {VIEW}
        }}"""
        return TensorIntrin(row("X[i] * 2"), in_mlir(body))

    scaled(2.0).check()
    with pytest.raises(AssertionError, match="differ in Y"):
        scaled(3.0).check()


def test_what_cannot_be_run_here_says_so():
    types = f"({VIEW}, {VIEW})"
    foreign = in_mlir(
        f"call @on_the_board(%X, %Y) : {types} -> ()", f"func.func private @on_the_board{types}"
    )
    text = tensorize(row("X[i]"), foreign).mod.mlir()
    done = tool("tir-compile - -o /dev/null --emit=obj --prefix=k", text)
    assert done.returncode == 0
    assert re.search("cannot be run against its description here: .*'on_the_board'", done.stderr)
    with pytest.raises(ValueError, match="cannot be run here"):
        TensorIntrin(row("X[i]"), foreign).check()
