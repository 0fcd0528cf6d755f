# RUN: %pytest %s
"""What TVMScript means, against NumPy, and how it prints."""

import math
import pickle

import ml_dtypes
import numpy as np
import pytest
from samples import add, expect, mm_relu, parse, round_trips, whole

import tir_mlir as tvm
from tir_mlir.script import ir as I
from tir_mlir.script import tir as T

i32, f32 = np.int32, np.float32
X, N = whole(8) / 10, whole(8, dtype="int32")
INDEX = np.arange(8)
EXPRESSIONS = {
    "x + n * 2 - i": X + N * 2 - INDEX,
    "-x / 4 + x ** 2": -X / 4 + X**2,
    "n // 4 * 100 + n % 4 * 10 + T.ceildiv(n, 4)": N // 4 * 100 + N % 4 * 10 - (-N // 4),
    "n // -4 * 10 + n % (i - 9)": N // -4 * 10 + N % (INDEX - 9),
    "(i - 5) // 2 * 10 + (i - 5) % -3": (INDEX - 5) // 2 * 10 + (INDEX - 5) % -3,
    "T.truncdiv(n, 4) * 10 + T.truncmod(n, 4)": np.trunc(N / 4) * 10 + np.fmod(N, 4),
    "x // 0.25 + x % 0.25": X // f32(0.25) + X % f32(0.25),
    "(n << 2 | 1) ^ (~n >> 1 & 6)": (N << 2 | 1) ^ (~N >> 1 & 6),
    "0 < n <= 5 or not i != 7": (N > 0) & (N <= 5) | (INDEX == 7),
    "i < 7 and X[i + 1] > 0": np.append(X[1:] > 0, False),
    "n == 0 or 12 // n > 2": (N == 0) | (12 // np.where(N, N, 1) > 2),
    "T.if_then_else(1 <= i and i < 7, X[i - 1] + X[i + 1], 0)": np.pad(X[:-2] + X[2:], 1),
    "x if n > 0 else i": np.where(N > 0, X, INDEX),
    "T.Select(x < 0, -1, 1) + max(n, 2, i) + T.min(x, 0)": np.where(X < 0, -1, 1)
    + np.maximum(np.maximum(N, 2), INDEX)
    + np.minimum(X, 0),
    "X[(N[i] + 9) % 8] + X[T.min(i * 2, 7)]": X[(N + 9) % 8] + X[np.minimum(INDEX * 2, 7)],
    'T.Cast("int8", n * 100) + T.int32(x * 5)': (N * 100).astype("int8") + (X * 5).astype(i32),
    'x.astype("float16").astype("bfloat16")': X.astype("float16").astype(ml_dtypes.bfloat16),
    'T.reinterpret("float32", T.reinterpret("int32", x) & 0x7FFFFFFF)': np.abs(X),
    "T.abs(n) + abs(x) + T.popcount(i) + T.clz(T.int32(1))": np.abs(N)
    + np.abs(X)
    + np.bitwise_count(INDEX)
    + 31,
    "T.sigmoid(x) + T.hypot(x, n) + T.exp10(x)": 1 / (1 + np.exp(-X)) + np.hypot(X, N) + 10**X,
    "T.isnan(T.sqrt(x)) + T.isinf(1 / (x - x)) * 2": (X < 0) + 2,
    "T.floor(x) + T.ceil(x) * 10 + T.round(n / 2.0) * 100": np.floor(X)
    + np.ceil(X) * 10
    + np.rint(N / 2) * 100,
    "T.round_away(n / 2.0)": np.trunc(N / 2 + np.sign(N) / 2),
    "T.erf(x) + T.atan2(x, 2) + T.rsqrt(x + 1)": np.vectorize(math.erf)(X)
    + np.arctan2(X, 2)
    + (X + 1) ** -0.5,
    "sum(X[(i + d) % 8] * w for d, w in enumerate([1, 2]))": X + 2 * np.roll(X, -1),
    " + ".join(["x"] * 600): X * 600,
    **{f"T.{name}(x)": getattr(np, name)(X) for name in ["exp", "exp2", "sin", "tan", "tanh"]},
    **{f"T.{name}(x + 1)": getattr(np, name)(X + 1) for name in ["log", "log2", "log1p", "sqrt"]},
    **{f"T.a{name}(x)": getattr(np, f"arc{name}")(X) for name in ["sin", "cos", "sinh", "tanh"]},
}


@pytest.mark.parametrize("text", EXPRESSIONS, ids=lambda text: text[:60])
def test_expression(text):
    program = parse(
        'X: T.Buffer(8), N: T.Buffer[8, "int32"], Y: T.Buffer((8,), "float32")',
        f"for i in range(8):\n    x = X[i]\n    n: T.int32 = N[i]\n    Y[i] = {text}",
    )
    expect(program, [X, N], np.asarray(EXPRESSIONS[text]).astype(f32), rtol=2e-5)


def test_statements():
    @T.prim_func
    def program(n: T.int32, X: T.Buffer((8,), "int32"), Y: T.Buffer((4, 8), "int32")):
        """Lower bounds, steps, branches, and statements outside blocks."""
        for i in range(2, n):
            Y[0, i] = X[i - 2]
        for i in range(7, 0, -3):
            Y[1, i] += i
        for i in T.serial(1, 8, annotations={"note": [1, "two"]}):
            if i < 3:
                Y[2, i] = 1
            elif X[i] > 0:
                Y[2, i] = 2
            else:
                pass
        old = Y[0, 2]
        Y[0, 2] = 77
        Y[3, 0], Y[3, 1] = old, Y[3, 0] + 5
        assert n < 9, "too {many}"

    wanted = np.zeros((4, 8), i32)
    wanted[0, 2:6], wanted[1, [7, 4, 1]] = N[:4], [7, 4, 1]
    wanted[2, 1:] = np.where(INDEX < 3, 1, 2 * (N > 0))[1:]
    wanted[0, 2], wanted[3, :2] = 77, [N[0], 5]
    expect(program, [6, N], wanted)


def test_blocks():
    @I.ir_module
    class Module:
        @T.prim_func
        def main(X: T.Buffer((T.int64(10),), "int32"), S: T.Buffer((), "int32")):
            with T.sblock("root"):
                T.reads()
                T.block_attr({"level": 2})
                P = T.sblock_alloc_buffer((3,), "int32", scope="shared")
                for o in T.thread_binding(T.int64(3), thread="blockIdx.x"):
                    with T.sblock("tile"):
                        vo = T.axis.S(3, o)
                        T.reads(X[vo * 4 : vo * 4 + 4])
                        T.writes([P[vo]])
                        for k in T.unroll(4):
                            with T.sblock("part"):
                                vk = T.axis.R(4, k)
                                T.where(vo * 4 + k < 10 and k != 1)
                                with T.init():
                                    P[vo] = 0
                                P[vo] = P[vo] + X[vo * 4 + vk]
                for o in range(1, 3):
                    with T.block("total"):
                        v = T.axis.reduce((1, 3), o)
                        with T.init():
                            S[()] = P[0]
                        S[()] = S[()] + P[v]

    x = whole(10, dtype="int32")
    expect(Module, [x], np.array(x.sum() - x[1::4].sum(), i32))
    assert "X[vo * 4:vo * 4 + 4])" in Module.script()
    assert 'T.thread_binding(3, thread="blockIdx.x")' in Module.script()


def test_symbolic_sizes():
    size = T.var("int32")

    @T.prim_func
    def program(
        k: T.int32, x: T.handle, W: T.Buffer((size,)), P: T.Buffer(("q", "q + 1")), y: T.handle
    ):
        X = T.match_buffer(x, [size + k - 1], dtype="float32", offset_factor=1)
        Y = T.match_buffer(y, (k,))
        for i, j in T.grid(k, size):
            Y[i] += X[i + j] * W[j] + P[0, 1]

    x, w, p = whole(9), whole(3), whole(1, 2)
    expect(program, [7, x, w, p], np.correlate(x, w) + 3 * p[0, 1])
    with pytest.raises(ValueError, match=r"parameter X has the wrong shape.* \[9\] and \[8\]"):
        tvm.build(program)(6, x, w, p, np.zeros(6, f32))


def test_captured_values_and_macros():
    def make(length, dtype, factors, negate):
        @T.macro
        def scale(target, i, by=2):
            target[i] = target[i] * by

        @T.macro(hygienic=False)
        def shifted():
            return X[i] + factors[0]  # noqa: F821

        @I.ir_module
        class Module:
            @T.prim_func
            def main(X: T.Buffer((length,), dtype), Y: T.Buffer((length,), dtype)):
                for i in range(X.shape[0]):
                    element = T.meta_var(Y[i])
                    Y[i] = shifted()
                    scale(Y, i, by=factors[1])
                    scale(Y, i)
                    if negate:
                        Y[i] = -element

        return Module

    expect(make(8, "int32", (1, 3), True), [N], -(N + 1) * 6)
    expect(make(8, "float32", (0.5, 4), False), [X], (X + 0.5) * 8)


def test_floor_division_near_the_ends_of_int32():
    program = parse(
        'n: T.int32, R: T.Buffer((3,), "int32")',
        "R[0] = T.ceildiv(n, 7)\nR[1] = (n + 3) // 7\nR[2] = (n + 3) % 7",
    )
    for n in (15, -15, 2147483640):
        expect(program, [n], np.array([-(-n // 7), (n + 3) // 7, (n + 3) % 7], i32))


def test_literals_survive_printing():
    values = [-math.inf, math.nan, 0.1, -0.0, 7.038531e-26, 1e38, 1e-45]
    body = "\n".join(f'X[{i}] = T.float32("{value}")' for i, value in enumerate(values))
    program = parse(
        'X: T.Buffer(7), F: T.Buffer(2, "bool"), L: T.Buffer(2, "int64")',
        f'{body}\nF[0] = F[1] == T.bool(False)\nL[0] = T.min_value("int64")\nL[1] = 2**40',
    )
    for version in round_trips(program):
        x, flags, longs = np.zeros(7, f32), np.zeros(2, bool), np.zeros(2, np.int64)
        tvm.build(version)(x, flags, longs)
        assert x.tobytes() == f32(values).tobytes()
        assert [*flags, *longs] == [True, False, -(2**63), 2**40]


def test_awkward_names():
    text = """func.func @f(%T: memref<2xf32> {tir.name = "T"}, %x: f32 {tir.name = "for"}) {
      tir.for %i named "range" in 2 {
        tir.block "a \\"b\\"\\n矩" (spatial %v named "0 é" in 2 = %i) {
          tir.store %x, %T[%v] : memref<2xf32>
        }
      }
      return
    }"""
    for version in round_trips(tvm.IRModule.from_mlir(text)):
        tvm.tir.Schedule(version).get_block('a "b"\n矩')


def test_printing():
    assert mm_relu.script().partition("\n\n")[2] == (
        """@T.prim_func
def mm_relu(var_A: T.handle, var_B: T.handle, var_C: T.handle):
    m = T.int64()
    k = T.int64()
    n = T.int64()
    A = T.match_buffer(var_A, (m, k))
    B = T.match_buffer(var_B, (k, n))
    C = T.match_buffer(var_C, (m, n))
    # with T.block("root"):
    Y = T.alloc_buffer((m, n))
    for i, j, r in T.grid(m, n, k):
        with T.block("Y"):
            vi, vj, vr = T.axis.remap("SSR", [i, j, r])
            T.reads(A[vi, vr], B[vr, vj])
            T.writes(Y[vi, vj])
            with T.init():
                Y[vi, vj] = T.float32(0)
            Y[vi, vj] = Y[vi, vj] + A[vi, vr] * B[vr, vj]
    for i, j in T.grid(m, n):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            T.reads(Y[vi, vj])
            T.writes(C[vi, vj])
            C[vi, vj] = T.max(Y[vi, vj], T.float32(0))
"""
    )
    assert '<span style="color' in mm_relu._repr_html_()


def test_equality_ignores_names_and_shows_a_difference():
    text = add.script()
    tvm.ir.assert_structural_equal(add, tvm.script.from_source(text.replace("vi", "row")))
    other = tvm.script.from_source(text.replace("] + B", "] - B"))
    assert not tvm.ir.structural_equal(add, other)
    with pytest.raises(ValueError, match=r"lhs: C\[vi, vj\] = A.* \+ .*\n  rhs: C.* - "):
        tvm.ir.assert_structural_equal(add, other)
    assert not tvm.ir.structural_equal(add, add.with_attr("global_symbol", "add"))


def test_modules():
    module = tvm.IRModule({"first": add, "second": mm_relu.with_attr("level", [1, 2.5])})
    assert list(module) == ["first", "second"]
    assert module["second"].attrs == {"level": [1, 2.5]}
    module["first"] = mm_relu
    tvm.ir.assert_structural_equal(module.first, mm_relu)
    tvm.ir.assert_structural_equal(module, pickle.loads(pickle.dumps(module)))
    round_trips(module)
    with pytest.raises(KeyError, match="there are: first, second"):
        module["third"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "".join(f"\t{line}\n" for line in text.split("\n")),
        lambda text: (
            "import tvm\nfrom tvm.script import tir as T\n" + text.replace(":\n", ":\n# 注\n")
        ),
    ],
)
def test_text_as_people_save_it(change):
    tvm.ir.assert_structural_equal(add, tvm.script.from_source(change(add.script())))
