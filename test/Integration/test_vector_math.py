# RUN: %pytest %s
"""The math dialect against NumPy and libm, and the errors that docs/linalg.md states."""

import ctypes
import ctypes.util
import itertools
import math
import platform
import re

import numpy as np
import pytest
from harness import ROOT, need_toolkit, run, run_on_gpus, tool

TYPES = {"f32": np.float32, "f64": np.float64}
WIDER = {"f32": np.float64, "f64": np.longdouble}
TOLERANCES = {"f16": 2**-10, "bf16": 2**-7, "f32": 1e-6, "f64": 2e-15}
# This road has no vectors.
PLAIN = ["--via-linalg"]


class LongDouble(ctypes.c_longdouble):
    """ctypes would round its own type to a double."""


def from_libm(name):
    def evaluate(x):
        if x.dtype != np.longdouble:
            return np.vectorize(getattr(math, name))(x)
        function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name + "l")
        function.argtypes, function.restype = [ctypes.c_longdouble], LongDouble
        return np.frombuffer(b"".join(bytes(function(each)) for each in x), np.longdouble)

    return evaluate


NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt"
UNARY = {name: getattr(np, name) for name in NUMPY.split()}
UNARY |= {"a" + name: getattr(np, "arc" + name) for name in NUMPY.split()[7:13]}
UNARY |= {"erf": from_libm("erf"), "erfc": from_libm("erfc")}
BINARY = {"powf": np.float_power, "atan2": np.arctan2}
SPECIAL = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e30, -1e30]


def program(bodies, operands, result=None):
    """A map for each of `bodies`, which makes %r from %x and %y."""
    result = f"tensor<?x{result or operands[0]}>"
    types = [f"tensor<?x{each}>" for each in operands]
    ins = ", ".join(["%X", "%Y"][: len(types)]) + " : " + ", ".join(types)
    parameters = ", ".join(f"%{name}: {t}" for name, t in zip("XY", types, strict=False))
    scalars = ", ".join(f"%{name}: {t}" for name, t in zip("xy", operands, strict=False))
    element = result[len("tensor<?x") : -1]
    maps = "".join(
        f"""%R{i} = linalg.map ins({ins}) outs(%empty : {result}) ({scalars}, %old: {element}) {{
          {body}
          linalg.yield %r : {element} }}
        """
        for i, body in enumerate(bodies)
    )
    results = ", ".join([result] * len(bodies))
    return f"""func.func @main({parameters}) -> ({results}) {{
      %zero = arith.constant 0 : index
      %n = tensor.dim %X, %zero : {types[0]}
      %empty = tensor.empty(%n) : {result}
      {maps}
      return {", ".join(f"%R{i}" for i in range(len(bodies)))} : {results} }}"""


def call(name, element):
    return f"%r = math.{name} {'%x, %y' if name in BINARY else '%x'} : {element}"


def sample(element):
    """Numbers of all magnitudes, and more where the functions overflow or change their formula."""
    rng = np.random.default_rng(0)
    if element == "f32":
        x = np.arange(0, 2**32, 2039, dtype=np.uint32).view(np.float32)
    else:
        x = rng.integers(0, 2**64, 10_000, np.uint64).view(np.float64)
        x = np.concatenate([x, *(rng.uniform(-most, most, 10_000) for most in (1, 4, 30, 1100))])
    info = np.finfo(x.dtype)
    ends = np.array([info.max, info.tiny, info.smallest_subnormal], WIDER[element])
    edges = np.concatenate([np.log(ends), np.log(2 * ends), np.log2(ends), [1, 0.5, np.pi / 2]])
    bits = edges.astype(x.dtype).view(f"i{x.itemsize}")
    near = (bits[:, None] + np.arange(-20, 21, dtype=bits.dtype)).view(x.dtype).ravel()
    return np.concatenate([x[~np.isnan(x)], near, -near, ends, -ends], dtype=x.dtype)


def sample_pairs(name, element):
    rng = np.random.default_rng(0)
    x = sample(element)
    x = rng.choice(x, min(x.size, 200_000))
    if name == "atan2":
        y = np.concatenate([rng.permutation(x), x * rng.uniform(-3, 3, x.size)])
    else:
        # Powers of all magnitudes, and whole exponents, which a negative base needs.
        most = 1.2 * np.finfo(x.dtype).maxexp
        y = rng.uniform(-most, most, x.size) / np.log2(abs(x))
        y = np.concatenate([y, np.round(y)])
    return np.tile(x, 2), y.astype(x.dtype)


def special_pairs(dtype):
    return [grid.ravel().astype(dtype) for grid in np.meshgrid(SPECIAL, SPECIAL)]


def assert_same(actual, expected):
    """With the signs of zeros."""
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


def measure_error(actual, exact, flushes=False):
    """In units in the last place. Where the result is 0 or not finite, it must be just that."""
    rounded = exact.astype(actual.dtype)
    is_limit = ~np.isfinite(rounded) | (exact == 0)
    assert_same(actual[is_limit], rounded[is_limit])
    is_left_out = is_limit
    if flushes:
        bound = 2 * np.finfo(actual.dtype).tiny
        assert (abs(actual - exact)[abs(exact) < bound] <= bound).all()
        is_left_out = is_limit | (abs(exact) < bound)
    below = np.minimum(
        abs(rounded), np.nextafter(np.finfo(actual.dtype).max, 0, dtype=actual.dtype)
    )
    return (abs(actual - exact) / np.spacing(below))[~is_left_out].max()


def stated_error(name, element):
    text = (ROOT / "docs" / "linalg.md").read_text()
    row = re.search(rf"^\| [^|]*`{name}`[^|]*\| (\d+) \| (\d+) \|", text, re.MULTILINE)
    return int(row[1 if element == "f32" else 2])


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("name", UNARY | BINARY)
def test_error(name, element):
    special = special_pairs(TYPES[element])
    usual = sample_pairs(name, element) if name in BINARY else [sample(element)]
    inputs = [np.append(a, b) for a, b in zip(usual, special, strict=False)]
    (actual,) = run(program([call(name, element)], [element] * len(inputs)), inputs)
    exact = (UNARY | BINARY)[name](*(each.astype(WIDER[element]) for each in inputs))
    error = measure_error(actual, exact, flushes=(name, element) == ("exp", "f32"))
    print(f"{error:.2f} units in the last place")
    assert error <= stated_error(name, element)


def test_error_of_sigmoid():
    body = """%one = arith.constant 1.0 : f32
      %negated = arith.negf %x : f32
      %power = math.exp %negated : f32
      %sum = arith.addf %power, %one : f32
      %r = arith.divf %one, %sum : f32"""
    x = np.append(sample("f32"), np.float32(SPECIAL))
    (actual,) = run(program([body], ["f32"]), [x])
    assert measure_error(actual, 1 / (1 + np.exp(-x.astype(np.float64))), flushes=True) <= 4


@pytest.mark.parametrize("element", TYPES)
def test_round_results_are_exact(element):
    dtype = TYPES[element]
    n = np.arange(11, dtype=dtype)
    tens = np.array([10**i for i in range(11)], dtype)
    info = np.finfo(dtype)
    octaves = np.arange(info.minexp - info.nmant, info.maxexp)
    twos = np.ldexp(dtype(1), octaves)
    roots = np.arange(-200, 200, dtype=dtype)
    for name, inputs, expected in [
        ("exp2", [octaves.astype(dtype)], twos),
        ("log2", [twos], octaves),
        ("log10", [tens], n),
        ("cbrt", [roots * roots * roots], roots),
        ("powf", [np.full_like(n, 10), n], tens),
        ("atan", [np.array([1, np.inf], dtype)], np.array([np.pi / 4, np.pi / 2], dtype)),
    ]:
        (actual,) = run(program([call(name, element)], [element] * len(inputs)), inputs)
        np.testing.assert_array_equal(actual, expected, name)


@pytest.mark.parametrize("element", TYPES)
def test_scalars_get_what_vectors_do(element):
    text = program([call(name, element) for name in UNARY | BINARY], [element] * 2)
    inputs = np.random.default_rng(0).normal(0, 2, (2, 1003)).astype(TYPES[element])
    vectors, scalars = (run(text, inputs, None, f, len(UNARY | BINARY)) for f in ([], PLAIN))
    for first, second in zip(vectors, scalars, strict=True):
        assert_same(first, second)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("op", ["powf", "fpowi"])
def test_a_constant_exponent_changes_nothing(op, element):
    exponents = [2, 3, -1, 0, 1, 4, -2, 37] + ([0.5, -0.5, 1.7] if op == "powf" else [])
    other, dtype = (element, TYPES[element]) if op == "powf" else ("i32", np.int32)
    power = f"%r = math.{op} %x, %y : {element}" + ("" if op == "powf" else ", i32")
    x = np.append(np.random.default_rng(0).normal(0, 2, 999), SPECIAL).astype(TYPES[element])
    bodies = [f"%y = arith.constant {dtype(y)!s} : {other}\n{power}" for y in exponents]
    constant = np.concatenate(run(program(bodies, [element]), [x], outputs=len(bodies)))
    x, y = np.tile(x, len(exponents)), np.repeat(np.array(exponents, dtype), x.size)
    assert_same(constant, run(program([power], [element, other]), [x, y])[0])
    exact = np.float_power(x.astype(WIDER[element]), y)
    assert measure_error(constant, exact) <= (37 if (op, element) == ("fpowi", "f64") else 2)


@pytest.mark.parametrize("element", ["i8", "i64"])
def test_integer_powers_wrap(element):
    dtype = np.dtype(f"int{element[1:]}")
    ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x, y = (a.ravel() for a in np.meshgrid(*[np.array([*range(-5, 9), *ends], dtype)] * 2))
    expected = np.where(y >= 0, x ** np.maximum(y, 0), np.where(abs(x) == 1, x ** (y % 2), 0))
    text = program([f"%r = math.ipowi %x, %y : {element}"], [element] * 2)
    for (actual,) in (
        run(text, [x, y]),
        run(text, [x, y], None, PLAIN),
        *run_on_gpus(text, [x, y]),
    ):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_classification(element):
    info = np.finfo(f"float{element[1:]}")
    x = np.array(
        [*SPECIAL, info.max, -info.tiny, info.tiny / 2, info.smallest_subnormal], info.dtype
    )
    expected = [np.isnan(x), np.isinf(x), np.isfinite(x), np.isfinite(x) & (abs(x) >= info.tiny)]
    bodies = [call(name, element) for name in ("isnan", "isinf", "isfinite", "isnormal")]
    text = program(bodies, [element], "i1")
    for actual in (run(text, [x], outputs=4), *run_on_gpus(text, [x], outputs=4)):
        np.testing.assert_array_equal(actual, expected)


def all_float_ops(element):
    """Bodies for `program`, each with its meaning."""
    ops = {call(name, element): f for name, f in (UNARY | BINARY).items()}
    rounding = {"roundeven": np.rint, "round": lambda x: np.trunc(x + np.copysign(0.5, x))}
    for name, f in (rounding | {"trunc": np.trunc, "rsqrt": lambda x: x**-0.5}).items():
        ops[call(name, element)] = f
    ops = {body: f if "%y" in body else lambda x, y, f=f: f(x) for body, f in ops.items()}
    ops[f"%r, %c = math.sincos %x : {element}"] = lambda x, y: np.sin(x)
    ops[f"%s, %r = math.sincos %x : {element}"] = lambda x, y: np.cos(x)
    ops[f"%m = math.absf %y : {element}\n%r = math.clampf %x to [%y, %m] : {element}"] = (
        lambda x, y: np.clip(x, y, abs(y))
    )
    ops[f"%k = arith.fptosi %y : {element} to i16\n%r = math.fpowi %x, %k : {element}, i16"] = (
        lambda x, y: x ** np.trunc(y)
    )
    return ops


def through(element, body):
    """`body` on f64 that is first rounded to `element`."""
    if element == "f64":
        return body
    body = re.sub(r"%([xyr])\b", r"%\1_narrow", body)
    return f"""%x_narrow = arith.truncf %x : f64 to {element}
      %y_narrow = arith.truncf %y : f64 to {element}
      {body}
      %r = arith.extf %r_narrow : {element} to f64"""


@pytest.mark.parametrize(
    ("element", "target"),
    [*itertools.product(TOLERANCES, ["cpu", "gpu"]), ("f32", "cpu without fma")],
)
def test_each_op_in_each_type(element, target):
    if target == "cpu without fma" and platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    rtol = TOLERANCES[element]
    ops = all_float_ops(element)
    text = program([through(element, body) for body in ops], ["f64"] * 2)
    x, y = np.random.default_rng(0).integers(-24, 25, (2, 67)) / 8
    if target == "gpu":
        runs = run_on_gpus(text, [x, y], outputs=len(ops))
    else:
        runs = [run(text, [x, y], None, ["--cpu=x86-64"] * (target != "cpu"), len(ops))]
    for results in runs:
        for actual, (body, f) in zip(results, ops.items(), strict=True):
            np.testing.assert_allclose(actual, f(x, y), rtol, atol=rtol * 1e-3, err_msg=body)


@pytest.mark.parametrize("element", TOLERANCES)
def test_each_op_assembles_for_a_gpu(element, tmp_path):
    need_toolkit()
    bodies = [body for body in all_float_ops(element) if re.search("sincos|clampf|fpowi|h ", body)]
    flags = ["--target=cuda", "--emit=cubin", "-o", tmp_path / "a.cubin"]
    done = tool("tir-compile", "-", *flags, stdin=program(bodies, [element] * 2))
    assert done.returncode == 0, done.stderr


def test_vectors_of_any_rank():
    text = """func.func @main(%X: memref<2x3xf32>) {
      %zero = arith.constant 0 : index
      %pad = arith.constant 0.0 : f32
      %x = vector.transfer_read %X[%zero, %zero], %pad : memref<2x3xf32>, vector<2x3xf32>
      %y = math.sin %x : vector<2x3xf32>
      %z = math.powf %x, %y : vector<2x3xf32>
      vector.transfer_write %z, %X[%zero, %zero] : vector<2x3xf32>, memref<2x3xf32>
      return }"""
    x = np.array([[1, 2, 3], [4, 5, 2**31]], np.float32)
    np.testing.assert_allclose(run(text, [x])[0], x ** np.sin(x), rtol=1e-5)


def test_remainder_is_exact():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2**32, 1 << 18, np.uint32).view(np.float32)
    # Near whole multiples, where a rounded quotient would be one too great.
    x = y * np.round(2 ** rng.uniform(0, 32, y.size)).astype(np.float32)
    x, y = (np.append(a, b) for a, b in zip((x, y), special_pairs(np.float32), strict=True))
    text = program(["%r = arith.remf %x, %y : f32"], ["f32"] * 2)
    assert_same(run(text, [x, y])[0], np.fmod(x, y))


@pytest.mark.parametrize("element", TYPES)
def test_no_call(element):
    names = sorted((UNARY | BINARY).keys() - {"sin", "cos", "tan"})
    text = program([call(name, element) for name in names], [element] * 2)
    lowered = tool("tir-opt", "--tir-to-llvm-pipeline", stdin=text).stdout
    assert "llvm.intr.fma" in lowered
    assert not re.search(rf"(@|intr\.)({'|'.join(names)}|pow)f?\b", lowered)


def test_one_call_is_better_than_many_calls_of_fma():
    text = program([call("exp", "f32")], ["f32"])
    lowered = tool("tir-opt", "--tir-to-llvm-pipeline=cpu=x86-64", stdin=text).stdout
    assert "llvm.intr.exp" in lowered
    assert "llvm.intr.fma" not in lowered
