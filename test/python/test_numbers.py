# RUN: %pytest %s
"""Values at the edges of their types, against NumPy and Python's integers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tir_mlir as tvm
from tir_mlir import ops
from tir_mlir.error import CheckError

LEAST, MOST = -(2**63), 2**63 - 1
N = 21
SCHEDULES = ["none", "unroll", "vectorize", "split", "few", "threads"]


def compile_map(parameters, statement, schedule, extent=N):
    """`statement` for each `v` of a loop, under one of `SCHEDULES`."""
    sch = tvm.tir.Schedule(
        tvm.script.from_source(f"""
@T.prim_func
def f({parameters}):
    for i in range({extent}):
        with T.block("Y"):
            v = T.axis.spatial({extent}, i)
            {statement}""")
    )
    (loop,) = sch.get_loops("Y")
    if schedule != "none":
        outer, inner = sch.split(loop, [3, None] if schedule == "few" else [None, 10])
    if schedule in ("unroll", "vectorize"):
        getattr(sch, schedule)(inner)
    if schedule == "threads":
        sch.bind(outer, "blockIdx.x")
        sch.bind(inner, "threadIdx.x")
    return tvm.build(sch.mod, "cuda-emu" if schedule == "threads" else "llvm")


@pytest.mark.parametrize("scale", [3e7, 7e11])
def test_a_product_is_the_same_at_each_use(scale):
    x = np.random.default_rng(0).standard_normal((5, 70), "float32")

    def gap(x):
        return ops.sqrt(ops.amax(x * scale, -1, keepdim=True) - x * scale)

    y = x * np.float32(scale)
    assert_array_equal(tvm.graph(gap)(x), np.sqrt(y.max(-1, keepdims=True) - y))
    assert_array_equal(tvm.graph(lambda x: ops.softmax(x * scale, -1))(x), y == y.max(-1)[:, None])


def test_a_row_that_is_all_padding():
    x = np.random.default_rng(1).standard_normal((3, 50), "float32")
    attend = tvm.graph(lambda x, mask: ops.softmax((x + mask) * 0.3, -1))
    assert_allclose(attend(x, np.full_like(x, -3e38)), 1 / 50, rtol=1e-6)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize(
    "formula",
    [
        "(v * s + 1) % 10",
        "(v * 10 * s + 7) // 5",
        "(v + 1) * 7046029254386353131 * 7046029254386353131 % 1000",
        "(v * v * v * v * v * 1000000007 * 1000003) % 97",
        "(v + s) // 2",
    ],
)
def test_a_stored_integer_wraps(formula, schedule):
    built = compile_map(f'Y: T.Buffer({N}, "int64"), s: T.int64', f"Y[v] = {formula}", schedule)
    for s in [6364136223846793005, MOST - 4, LEAST]:
        built(y := np.zeros(N, "int64"), s)
        assert_array_equal(y, eval(formula, {"v": np.arange(N), "s": s}))


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("test", ["v >= s", "v < s", "v + 2 <= s", "v == s", "v * s < 0"])
def test_comparisons_with_extremes(test, schedule):
    built = compile_map(f'Y: T.Buffer({N}, "int8"), s: T.int64', f"if {test}: Y[v] = 1", schedule)
    for s in [LEAST, LEAST + 3, -(2**62), -1, 7, 2**32 + 2, 2**62, MOST - 1, MOST]:
        built(y := np.zeros(N, "int8"), s)
        assert_array_equal(y, eval(test, {"v": np.arange(N), "s": s}), s)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_difference_that_wraps_between_lanes(schedule):
    statement = "Y[v] = T.Select(v - s >= 0, 1, 2)"
    built = compile_map(f'Y: T.Buffer({N}, "int8"), s: T.int64', statement, schedule)
    for s in [LEAST, LEAST + 4, 5, MOST]:
        built(y := np.zeros(N, "int8"), s)
        assert_array_equal(y, np.where(np.arange(N) - s >= 0, 1, 2))


@pytest.mark.parametrize("schedule", ["none", "vectorize", "threads"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("name", "zero"), [("max", 0.0), ("min", -0.0)])
def test_the_extreme_of_two_zeros_has_one_sign(name, zero, dtype, schedule):
    parameters = ", ".join(f'{name}: T.Buffer({N}, "{dtype}")' for name in "ABY")
    built = compile_map(parameters, f"Y[v] = T.{name}(A[v], B[v])", schedule)
    a = np.resize(np.array([0.0, -0.0, np.nan, 1, -3, 2, np.inf], dtype), N)
    b = np.resize(np.array([-0.0, 0.0, 1, np.nan, 5, -7, -np.inf], dtype), N)
    built(a, b, y := np.ones(N, dtype))
    assert_array_equal(y, getattr(np, f"{name}imum")(a, b))
    assert y[a == 0].tobytes() == np.full(6, zero, dtype).tobytes()


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
def test_a_hash_of_a_fused_loop(target):
    program = tvm.script.from_source("""
@T.prim_func
def f(Y: T.Buffer((2, 8), "int64")):
    for i, j in T.grid(2, 8):
        with T.block("Y"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = vi * 10**18 * 10**18 - vj""")
    tvm.build(tvm.auto_schedule(program, target).mod, target)(y := np.zeros((2, 8), "int64"))
    assert_array_equal(y, np.arange(2)[:, None] * 10**18 * 10**18 - np.arange(8))


def test_padding_keeps_the_sign_of_a_sum():
    sch = tvm.tir.Schedule(
        tvm.script.from_source("""
@T.prim_func
def f(A: T.Buffer(5), B: T.Buffer(5), C: T.Buffer(3), S: T.Buffer(3)):
    for i, k in T.grid(3, 5):
        with T.block("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = C[vi]
            S[vi] += A[vk] * B[vk]""")
    )
    sch.pad_einsum("S", [1, 4])
    starts, sums = np.float32([-0.0, 0.0, 2.0]), np.ones(3, "float32")
    tvm.build(sch.mod)(np.zeros(5, "float32"), -np.ones(5, "float32"), starts, sums)
    assert sums.tobytes() == starts.tobytes()


@pytest.mark.parametrize("schedule", SCHEDULES[:4])
def test_a_range_between_extremes(schedule):
    parameters = f'Y: T.Buffer({N}, "int8"), low: T.int64, high: T.int64'
    built = compile_map(parameters, "Y[v] = 1", schedule, "high - low")
    for low, high in [(MOST, LEAST), (MOST, -9), (0, LEAST), (MOST - 13, MOST), (LEAST, LEAST + 4)]:
        built(y := np.zeros(N, "int8"), low, high)
        assert_array_equal(y, np.arange(N) < max(high - low, 0))
    with pytest.raises(CheckError):
        built(y, LEAST, MOST)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("subscript", ["s * 4 + v", "(s * 4 + v) % 21", "s * s + v"])
def test_a_subscript_that_overflows_is_out_of_bounds(subscript, schedule):
    built = compile_map(
        f"X: T.Buffer(30), Y: T.Buffer({N}), s: T.int64", f"Y[v] = X[{subscript}]", schedule
    )
    x, y = np.arange(30, dtype="float32"), np.zeros(N, "float32")
    built(x, y, 2)
    assert_array_equal(y, eval(subscript, {"v": np.arange(N), "s": 2}))
    with pytest.raises(CheckError):
        built(x, y, 2**62)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_subscript_that_is_asked_to_wrap(schedule):
    statement = 'Y[v] = X[T.Cast("index", v * s + 1) % 30]'
    built = compile_map(f"X: T.Buffer(30), Y: T.Buffer({N}), s: T.int64", statement, schedule)
    built(np.arange(30, dtype="float32"), y := np.zeros(N, "float32"), MOST // 3)
    assert_array_equal(y, (np.arange(N) * (MOST // 3) + 1) % 30)


@pytest.mark.parametrize("schedule", ["none", "vectorize", "threads"])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("operator", ["//", "%", "<<", ">>"])
def test_divisions_and_shifts_at_their_limits(operator, dtype, schedule):
    parameters = ", ".join(f'{name}: T.Buffer({N}, "{dtype}")' for name in "ABY")
    built = compile_map(parameters, f"Y[v] = A[v] {operator} B[v]", schedule)
    a = np.resize(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, -7], dtype), N)
    b = np.resize(np.array([-1, 1, 3, 31, 32, 64, 1000], dtype), N)
    built(a, b, y := np.zeros_like(a))
    with np.errstate(over="ignore"):
        assert_array_equal(y, eval(f"a {operator} b"))


@pytest.mark.parametrize("schedule", ["none", "vectorize", "threads"])
def test_any_byte_but_0_is_true(schedule):
    parameters = f'M: T.Buffer({N}, "bool"), Y: T.Buffer({N}, "int32"), Z: T.Buffer({N}, "bool")'
    statement = 'Y[v] = T.Cast("int32", M[v]) + T.Select(M[v], 10, 20); Z[v] = not M[v]'
    stored = np.resize(np.array([0, 1, 2, 128, 254, 255], "uint8"), N)
    y, z = np.zeros(N, "int32"), np.zeros(N, bool)
    compile_map(parameters, statement, schedule)(stored.view(bool), y, z)
    assert_array_equal(y, np.where(stored, 11, 20))
    assert_array_equal(z.view("uint8"), stored == 0)


def test_operators_on_such_bools():
    mask = np.resize(np.array([0, 2, 255], "uint8"), (6, 40)).view(bool)
    clean = mask.view("uint8") != 0
    assert_array_equal(ops.sum(mask, -1), clean.sum(-1))
    assert_array_equal(ops.eq(mask, clean), True)
    assert_array_equal(ops.where(mask.T, 1.0, 0.0), clean.T)


def test_sizes_whose_product_overflows():
    built = tvm.build(
        tvm.script.from_source("""
@T.prim_func
def f(a: T.handle, Y: T.Buffer(8)):
    e, m, n = T.int64(), T.int64(), T.int64()
    A = T.match_buffer(a, (e, m, n), "int8")
    Y[(m * m * n + 3) // m % 8] = 1.0""")
    )
    y = np.zeros(8, "float32")
    built(np.empty((0, 5, 3), "int8"), y)
    assert y.nonzero()[0].tolist() == [7]
    with pytest.raises(CheckError, match="overflow"):
        built(np.empty((0, 2**40, 3), "int8"), y)
    with pytest.raises(CheckError, match="the limit is 2"):
        built(np.empty((0, 2**50, 1), "int8"), y)
