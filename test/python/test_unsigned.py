# RUN: %pytest %s
"""Unsigned integers compute as NumPy's do, up to their greatest values."""

import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tir_mlir as tvm
from tir_mlir import ops, te
from tir_mlir.error import CheckError

UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
SIGNED = ["int8", "int16", "int32", "int64"]
each_type = pytest.mark.parametrize("dtype", UNSIGNED)
each_target = pytest.mark.parametrize("target", ["llvm", "cuda-emu"])


def make_edges(dtype):
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    bits, half = np.iinfo(dtype).bits, most // 2
    edges = [least, 0, 1, 2, 7, bits - 1, bits, half // 2 + 1, half, half + 1, half + 2, most - 1]
    return np.array([*edges, most, least // 2], dtype)


def make_pairs(first, second=None):
    grids = np.meshgrid(make_edges(first), make_edges(second or first))
    return [grid.flatten() for grid in grids]


def expect(function, arrays, target="llvm", wanted=None):
    """`function` gives the same in a graph as on NumPy's arrays."""
    actual = tvm.graph(function, target=target, sanitize=target == "cuda-emu")(*arrays)
    with np.errstate(all="ignore"):
        wanted = wanted or function(*arrays)
    for position, (got, want) in enumerate(zip(actual, wanted, strict=True)):
        assert_array_equal(got, want, f"result {position}", strict=True)


RELATIONS = [getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")]


@each_target
@each_type
def test_arithmetic_and_bits(dtype, target):
    most = int(np.iinfo(dtype).max)

    def f(a, b):
        results = [a + b, a - b, a * b, a // (b | 1), a % (b | 1), a**b, -a, abs(a), ~a]
        results += [a & b, a | b, a ^ b, a << b, a >> b, a >> 1, 1 << b, most - a, a // most, a % 7]
        return results + [relation(a, b) for relation in RELATIONS] + [a < most]

    expect(f, make_pairs(dtype), target)


@each_target
@each_type
def test_extremes_and_reductions(dtype, target):
    x = np.random.default_rng(0).choice(make_edges(dtype), (5, 333))
    x[0], x[1] = 0, np.iinfo(dtype).max
    total = "uint64" if dtype == "uint64" else "int64"

    def f(x):
        maps = [ops.maximum(x, x[2]), ops.minimum(x, x[2]), ops.relu(x), ops.clamp(x, -1, 200)]
        sums = [x.sum(1), x @ x.T, ops.max_pool2d(x[None], 1)]
        return (
            maps + sums + [op(x, dim) for op in (ops.amax, ops.amin, ops.argmax) for dim in (0, 1)]
        )

    wanted = [np.maximum(x, x[2]), np.minimum(x, x[2]), x, np.minimum(x, 200)]
    wanted += [x.sum(1, total), x @ x.T, x[None]]
    wanted += [op(x, dim) for op in (np.max, np.min, np.argmax) for dim in (0, 1)]
    expect(f, [x], target, wanted)


@each_target
@each_type
def test_casts(dtype, target):
    most, others = int(np.iinfo(dtype).max), [*UNSIGNED, *SIGNED, "float16", "float32", "float64"]
    x, signed = np.tile(make_edges(dtype), 3), np.tile(make_edges("int8"), 3)
    reals = np.array(
        [-np.inf, -1.5, -0.5, np.nan, 0.99, 200.7, most * 0.75, 2.0 * most, np.inf] * 3
    )

    def f(x, signed, *floats):
        return [x.cast(each) for each in others] + [y.cast(dtype) for y in (signed, *floats)]

    def saturate(values):
        return np.array(
            [0 if v != v else int(min(max(v, 0), most)) for v in values.tolist()], dtype
        )

    with np.errstate(over="ignore"):
        floats = [reals.astype(each) for each in ("float16", "float32", "float64")]
        wanted = [*map(x.astype, others), signed.astype(dtype), *map(saturate, floats)]
    expect(f, [x, signed, *floats], target, wanted)


@each_type
def test_promotion_is_that_of_numpy(dtype):
    others = [*UNSIGNED, *SIGNED]
    pairs = [make_pairs(dtype, other) for other in others]

    def f(pairs):
        return [
            g(x, y)
            for a, b in pairs
            for x, y in ((a, b), (b, a))
            for g in (operator.add, operator.lt)
        ]

    expect(f, [pairs])


@each_type
def test_numbers_keep_their_values(dtype):
    x = make_edges(dtype)
    # The later calls are of a version in which the number is symbolic.
    compare = tvm.graph(lambda x, k: [x > k, x == k, k & x])
    for k in [1, 200, 100, -1, -2, 2**40, 2**63 - 1]:
        masked = x & np.array(k).astype(dtype)
        for got, wanted in zip(compare(x, k), [x > k, x == k, masked], strict=True):
            assert_array_equal(got, wanted, strict=True)


def test_what_no_type_holds_is_refused():
    x = make_edges("uint64")
    with pytest.raises(ValueError, match="other is -1, which uint64 does not hold"):
        ops.maximum(x, -1)
    with pytest.raises(TypeError, match="no integer type holds both uint64 and int8"):
        ops.bitwise_and(x, x.astype("int8"))
    with pytest.raises(TypeError, match="input is of float32"):
        tvm.graph(lambda x: x >> 1)(np.ones(2, "float32"))
    with pytest.raises(ValueError, match="-1 is outside the range of uint64"):
        te.placeholder((1,), "uint64")[0] > -1  # noqa: B015


@pytest.mark.parametrize("dtype", SIGNED)
def test_shifts_of_signed_integers(dtype):
    expect(lambda a, b: [a << b, a >> b, a & b, ~a, a ^ -2], make_pairs(dtype))


def parse_map(parameters, statement, extent=196):
    return tvm.script.from_source(f"""
@T.prim_func
def f({parameters}):
    for i in range({extent}):
        with T.block("Y"):
            v = T.axis.spatial({extent}, i)
            {statement}""")


def vectorize(function, target="llvm"):
    sch = tvm.tir.Schedule(function)
    outer, inner = sch.split(*sch.get_loops("Y"), [None, 16])
    if target == "llvm":
        sch.vectorize(inner)
    else:
        sch.bind(outer, "blockIdx.x")
        sch.bind(inner, "threadIdx.x")
    return tvm.build(sch.mod, target)


# As the printer writes each, and what it is in NumPy.
FORMS = {
    "A[v] // (B[v] | T.{t}(1)) + A[v] % (B[v] | T.{t}(1))": lambda a, b: a // (b | 1) + a % (b | 1),
    "T.ceildiv(A[v], B[v] | T.{t}(1))": lambda a, b: a // (b | 1) + (a % (b | 1) != 0),
    "T.max(A[v], B[v]) >> T.min(B[v], T.{t}(5))": lambda a, b: np.maximum(a, b) >> np.minimum(b, 5),
    "T.Select(A[v] < B[v], T.{t}({most}), A[v] ^ s)": lambda a, b: np.where(a < b, ~(a ^ a), ~a),
    'T.Cast("{t}", T.Cast("{signed}", A[v]) >> T.Cast("{signed}", B[v]))': lambda a, b: (
        a.view(a.dtype.name[1:]) >> b.view(a.dtype.name[1:])
    ).view(a.dtype),
    'T.Cast("{t}", T.Cast("float64", A[v]) * T.float64(0.25))': lambda a, b: (a * 0.25).astype(
        a.dtype
    ),
}


@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
@pytest.mark.parametrize("form", FORMS)
def test_tvmscript(form, dtype):
    most = int(np.iinfo(dtype).max)
    statement = "Y[v] = " + form.format(t=dtype, signed=dtype[1:], most=most)
    buffers = ", ".join(f'{name}: T.Buffer((196,), "{dtype}")' for name in "ABY")
    function = parse_map(f"{buffers}, s: T.{dtype}", statement)
    assert statement in function.script()
    a, b = make_pairs(dtype)
    for target in ("llvm", "cuda-emu"):
        y = np.zeros_like(a)
        vectorize(function, target)(a, b, y, most)
        assert_array_equal(y, FORMS[form](a, b))


def test_a_uint32_keeps_its_type_beside_a_number():
    a, b = make_pairs("uint32")
    A = te.placeholder(a.shape, "uint32")
    hashed = te.compute(a.shape, lambda i: (A[i] * 2654435761) >> 16)
    is_above = te.compute(a.shape, lambda i: A[i] > -1)
    flags = np.zeros(a.shape, bool)
    tvm.build(te.create_prim_func([A, hashed, is_above]))(a, b, flags)
    assert_array_equal(b, (a * 2654435761) >> 16)
    assert flags.all()


@each_target
@each_type
def test_an_index_is_widened_and_checked(dtype, target):
    parameters = f'J: T.Buffer((196,), "{dtype}"), X: T.Buffer(("n",)), Y: T.Buffer((196,))'
    function = parse_map(parameters, "Y[v] = X[J[v]]")
    assert "Y[v] = X[J[v]]" in function.script()
    gather, table = vectorize(function, target), np.arange(250, dtype="float32")
    indices, y = np.arange(54, 250).astype(dtype), np.zeros(196, "float32")
    gather(indices, table, y)
    assert_array_equal(y, indices)
    for bad in (250, np.iinfo(dtype).max // 2 + 123, np.iinfo(dtype).max):
        indices[77] = bad
        with pytest.raises(CheckError, match="out of bounds"):
            gather(indices, table, y)
        with pytest.raises(CheckError, match="has the index"):
            ops.embedding(indices, table[:, None])


def test_a_table_for_all_bytes_needs_no_check():
    def is_checked(size):
        parameters = f'J: T.Buffer((196,), "uint8"), X: T.Buffer(({size},)), Y: T.Buffer((196,))'
        return "out of bounds" in tvm.build(parse_map(parameters, "Y[v] = X[J[v]]")).get_source(
            "ll"
        )

    assert (is_checked(255), is_checked(256)) == (True, False)


@pytest.mark.parametrize("size", [300, "n"])
def test_a_cache_of_a_table_stays_inside_it(size):
    parameters = f'J: T.Buffer((196,), "uint16"), X: T.Buffer(({size!r},)), Y: T.Buffer((196,))'
    sch = tvm.tir.Schedule(parse_map(parameters, "Y[v] = X[J[v]]"))
    sch.cache_read("Y", "X", "local")
    indices, y = np.arange(104, 300, dtype="uint16"), np.zeros(196, "float32")
    tvm.build(sch.mod, sanitize=True)(indices, np.arange(300, dtype="float32"), y)
    assert_array_equal(y, indices)


def test_a_range_does_not_wrap():
    function = tvm.script.from_source("""
@T.prim_func
def f(begin: T.uint8, end: T.uint8, Y: T.Buffer((256,), "int32")):
    for i in range(begin, end):
        Y[i] = 1""")
    tvm.ir.assert_structural_equal(tvm.script.from_source(function.script()), function)
    fill = tvm.build(function)
    for begin, end in [(3, 255), (200, 100)]:
        y = np.zeros(256, "int32")
        fill(begin, end, y)
        assert_array_equal(np.flatnonzero(y), np.arange(begin, end))
    for wrong in (-1, 256):
        with pytest.raises(ValueError, match="outside the range of uint8"):
            fill(0, wrong, y)


def test_a_size_is_signed():
    A = te.placeholder((te.var("n", "uint32"),))
    with pytest.raises(tvm.TVMError, match="n is no parameter, and a size cannot be a uint32"):
        te.create_prim_func([A, te.compute(A.shape, lambda i: A[i])])


def test_a_name_has_the_type_that_its_uses_need():
    lines = ['x = T.Cast("uint32", A[v]) << 24', "Y[v] = (x ^ Y[v]) + x"]
    parameters = 'A: T.Buffer((196,), "uint8"), Y: T.Buffer((196,), "uint32")'
    text = parse_map(parameters, "; ".join(lines)).script()
    assert all(line in text for line in lines)


def test_a_division_by_zero_shows_the_unsigned_value():
    with pytest.raises(CheckError, match="cannot divide 200 by 0"):
        ops.remainder(np.array([200], "uint8"), np.array([0], "uint8"))


def test_schedules_keep_the_types():
    A, k = te.placeholder((64,), "uint8", "A"), te.reduce_axis((0, 64), "k")
    argmax = te.comm_reducer(
        lambda x, y: tuple(te.Select(x[1] >= y[1], a, b) for a, b in zip(x, y, strict=True)),
        lambda *_: (-1, 0),
    )
    outputs = te.compute((), lambda: argmax((k, A[k]), axis=k), "M")
    sch = tvm.tir.Schedule(te.create_prim_func([A, *outputs]))
    sch.cache_read("M", 0, "local")
    sch.rfactor(sch.split(sch.get_loops("M")[-1], [None, 8])[0], 0)
    assert not re.search(r"\bint8", sch.mod.script())
    x = np.random.default_rng(1).integers(0, 256, 64, "uint8")
    place, best = np.zeros((), "int32"), np.zeros((), "uint8")
    tvm.build(sch.mod)(x, place, best)
    assert (place, best) == (x.argmax(), x.max())


def test_kernels_are_scheduled_like_signed_ones():
    def f(x):
        return ops.amax(x >> 1, 1), ops.maximum(x, x[0]).cast("float32"), x @ x.T

    traces = {
        str(tvm.auto_schedule(tvm.graph(f).module(np.ones((64, 256), dtype))).trace)
        for dtype in ("uint32", "int32")
    }
    assert len(traces) == 1
    assert "vectorize" in traces.pop()


def test_linalg_as_front_ends_write_it():
    function = tvm.build(
        tvm.IRModule.from_mlir("""
    func.func @main(%a: tensor<14x14xui8>, %b: tensor<14x14xui8>, %by: ui32) -> tensor<14x14xui32> {
      %x = builtin.unrealized_conversion_cast %a : tensor<14x14xui8> to tensor<14x14xi8>
      %y = tensor.bitcast %b : tensor<14x14xui8> to tensor<14x14xi8>
      %zeros = arith.constant dense<0> : tensor<14x14xi32>
      %sums = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
          ins(%x, %y : tensor<14x14xi8>, tensor<14x14xi8>)
          outs(%zeros : tensor<14x14xi32>) -> tensor<14x14xi32>
      %empty = tensor.empty() : tensor<14x14xui32>
      %divisors = linalg.fill ins(%by : ui32)
          outs(%empty : tensor<14x14xui32>) -> tensor<14x14xui32>
      %r = linalg.map ins(%sums, %divisors : tensor<14x14xi32>, tensor<14x14xui32>)
          outs(%empty : tensor<14x14xui32>)
        (%sum: i32, %divisor: ui32, %out: ui32) {
          %d = builtin.unrealized_conversion_cast %divisor : ui32 to i32
          %rest = arith.remui %d, %sum : i32
          %u = builtin.unrealized_conversion_cast %rest : i32 to ui32
          linalg.yield %u : ui32
        }
      return %r : tensor<14x14xui32>
    }""")
    )
    a, b = (x.reshape(14, 14) | 1 for x in make_pairs("uint8"))
    wanted = np.uint32(2**32 - 1) % (a.astype("uint32") @ b)
    assert_array_equal(function(a, b, 2**32 - 1), wanted, strict=True)


@pytest.mark.parametrize("second", [*SIGNED, "float16"])
def test_promotion_is_that_of_pytorch(second):
    torch = pytest.importorskip("torch")
    a, b = (torch.tensor([1, 127], dtype=getattr(torch, each)) for each in ("uint8", second))
    for other in (b, b[1]):
        torch.testing.assert_close(ops.add(a + 100, other), a + 100 + other)
