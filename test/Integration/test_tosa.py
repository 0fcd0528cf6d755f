# RUN: %pytest %s
"""TOSA programs give what stock MLIR gives; and where that is wrong, what NumPy gives."""

import subprocess

import numpy as np
import pytest
import stock
import tosa_programs as programs
from harness import EMULATED, Failed, run, tool
from tosa_programs import BOOL, CASES, F32, I8, I16, I32, U8, Net

import tir_mlir

TO_LINALG = (
    "builtin.module(func.func(tosa-convert-integer-type-to-signless, tosa-to-scf,"
    "tosa-optional-decompositions, tosa-to-linalg-named, tosa-to-linalg, tosa-to-tensor,"
    "tosa-to-arith{include-apply-rescale}, canonicalize))"
)


def make(case, name="main"):
    net = Net()
    result = case(net)
    return net.text(result, name), net.inputs, result


def call(text, *inputs):
    return tir_mlir.build(tir_mlir.IRModule.from_mlir(text))["main"](*inputs)


def compute(case):
    """The result of `case`, and then its inputs."""
    text, inputs, _ = make(case)
    return call(text, *inputs), *inputs


def assert_matches(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The result of a case by stock MLIR, which compiles them all at once."""
    text = "".join(make(case, f"stock_{name}")[0] for name, case in CASES.items())
    math = ["--convert-math-to-llvm", "--convert-math-to-libm"]
    for flags in (
        [f"--pass-pipeline={TO_LINALG}"],
        [*stock.PASSES[1:-2], *math, *stock.PASSES[-2:]],
    ):
        text = subprocess.check_output([stock.LLVM / "mlir-opt", *flags], input=text, text=True)
    library = stock.link(text, tmp_path_factory.mktemp("stock"))

    def get(name):
        _, inputs, result = make(CASES[name])
        return stock.call(library, inputs, [len(result.shape)], result.dtype, f"stock_{name}")[0]

    return get


@pytest.mark.parametrize("name", CASES)
def test_matches_stock_mlir(name, expected):
    assert_matches(compute(CASES[name])[0], expected(name))


@pytest.mark.parametrize("name", ["conv_net_i8", "attention_f32"])
def test_on_the_emulator(name, expected):
    text, inputs, _ = make(CASES[name])
    assert_matches(run(text, inputs, flags=EMULATED)[0], expected(name))


@pytest.mark.parametrize("dtype", [F32, I8], ids=str)
@pytest.mark.parametrize(
    "net",
    [
        lambda n, dtype: programs.perceptron(n, dtype, 64, 128),
        lambda n, dtype: programs.conv_net(n, dtype, 16, 32),
        lambda n, dtype: programs.conv_net(n, dtype, 16, 32, batch="?"),
        lambda n, dtype: programs.attention(n, dtype, 2, 64, 32),
    ],
    ids=["perceptron", "conv_net", "dynamic_batch", "attention"],
)
def test_nets_reach_the_kernels(net, dtype):
    flags = ["--tir-prepare-pipeline", "--tir-set-target=cpu=x86-64-v3", "--tir-auto-schedule"]
    text = make(lambda n: net(n, dtype))[0]
    done = tool("tir-opt", *flags, "--remarks-filter=tir-.*", "-o", "/dev/null", stdin=text)
    assert done.returncode == 0 and " rule" in done.stderr, done.stderr
    for complaint in ("outside any kernel", "stays scalar", "fallback"):
        assert complaint not in done.stderr, done.stderr


def test_inexact_rounding_is_one_of_the_exact_ones():
    def rescale(mode):
        return compute(lambda n: n.rescale(n.input(99, dtype=I32), I16, 33, mode))[0]

    assert_matches(rescale("INEXACT_ROUND"), rescale("SINGLE_ROUND"))


def test_extrema_of_infinities():
    x = np.array([[-np.inf] * 4, [np.inf] * 4], np.float32)
    for kind in ("max", "min"):
        assert_matches(compute(lambda n, kind=kind: n.reduce(kind, n.given(x), 1))[0], x[:, :1])
    image = x.reshape(2, 2, 2, 1)
    pooled = compute(lambda n: n.pool("max", n.given(image), (2, 2, 2, 1), 3, 1, (1,) * 4))[0]
    assert_matches(pooled, image)


@pytest.mark.parametrize(
    ("case", "reference"),
    [
        (programs.binary("maximum", U8), np.maximum),
        (programs.binary("greater", U8, BOOL), np.greater),
        (programs.binary("add", U8), np.add),
        (programs.unary("cast", U8, F32), lambda x: x.astype(F32)),
        (programs.unary("cast", U8, I32), lambda x: x.astype(I32)),
        (
            lambda n: n.op("cast", [n.given(np.array([-3, 2.5, 200.6, 300], F32))], dtype=U8),
            lambda x: np.array([0, 2, 201, 255], U8),
        ),
        (lambda n: n.clamp(n.input(50, dtype=U8), 20, 200), lambda x: x.clip(20, 200)),
        (lambda n: n.reduce("min", n.input(3, 9, dtype=U8), 1), lambda x: x.min(1, keepdims=True)),
        (
            lambda n: n.op("argmax", [n.input(5, 9, dtype=U8)], (5,), I32, "axis = 1 : i32"),
            lambda x: x.argmax(1).astype(I32),
        ),
        (
            lambda n: n.matmul(n.input(1, 5, 9, dtype=U8), n.input(1, 9, 4, dtype=U8), (200, 7)),
            lambda x, y: (x.astype(I32) - 200) @ (y.astype(I32) - 7),
        ),
    ],
)
def test_unsigned_integers(case, reference):
    result, *inputs = compute(case)
    assert_matches(result, reference(*inputs))


def test_ignored_nans():
    x = np.array([[1, np.nan, 3, 2], [np.nan] * 4, [np.nan, -np.inf, -np.inf, np.nan]], F32)
    mode = "axis = 1 : i32, nan_mode = IGNORE"
    first = compute(lambda n: n.op("argmax", [n.given(x)], (3,), I32, mode))[0]
    assert first.tolist() == [2, 0, 1]
    text, inputs, _ = make(lambda n: n.pool("max", n.given(x.reshape(3, 2, 2, 1)), (3, 1, 1, 1)))
    pooled = call(text.replace("{kernel", "{nan_mode = IGNORE, kernel"), *inputs)
    assert_matches(pooled.ravel(), np.array([3, np.nan, -np.inf], F32))


def test_an_integer_resize_does_not_extrapolate():
    def case(n):
        image = n.given(np.array([10, 50], I8).reshape(1, 1, 2, 1))
        operands = [image, n.shape(1, 1, 4, 2), n.shape(0, -1), n.shape(0, 1)]
        return n.op("resize", operands, (1, 1, 4, 1), I32, "mode = BILINEAR")

    assert compute(case)[0].ravel().tolist() == [40, 80, 160, 200]


def test_unsigned_zero_points_that_are_arguments():
    def case(n):
        x = n.given(np.array([0, 190, 255], U8))
        operands = [x, n.const(2**30, I32), n.const(31, I8)]
        operands += [n.given(np.array([point], U8)) for point in (200, 130)]
        flags = "input_unsigned = true, output_unsigned = true, per_channel = false, scale32 = true"
        return n.op("rescale", operands, attributes=f"{flags}, rounding_mode = SINGLE_ROUND")

    assert compute(case)[0].tolist() == [30, 125, 158]


def test_a_tile_with_dynamic_sizes():
    tiled, x = compute(lambda n: n.op("tile", [n.input(2, 3, like="??"), n.shape(2, 3)], "??"))
    assert_matches(tiled, np.tile(x, (2, 3)))


def test_fourier_transforms():
    types = "tensor<2x4x8xf32>", "tensor<2x4x5xf32>"
    text = """func.func @main(%x: X, %y: X) -> (X, X, H, H) {
      %a, %b = tosa.fft2d %x, %y {inverse = false} : (X, X) -> (X, X)
      %c, %d = tosa.rfft2d %x : (X) -> (H, H)
      return %a, %b, %c, %d : X, X, H, H
    }""".replace("X", types[0]).replace("H", types[1])
    x, y = Net().random((2, 2, 4, 8), F32)
    a, b, c, d = call(text, x, y)
    np.testing.assert_allclose(a + 1j * b, np.fft.fft2(x + 1j * y), atol=1e-4)
    np.testing.assert_allclose(c + 1j * d, np.fft.rfft2(x), atol=1e-4)


def test_quantized_element_types():
    text = """
    !a = tensor<1x3x4x!quant.uniform<u8:f32, 0.5:130>>
    !b = tensor<1x4x2x!quant.uniform<i8:f32, 0.25>>
    !sums = tensor<1x3x2x!quant.uniform<i32:f32, 0.125>>
    func.func @main(%a: !a) -> tensor<1x3x2xf32> {
      %b = "tosa.const"() {values = dense<[[[1, -2], [3, 4], [-5, 6], [7, 8]]]> : tensor<1x4x2xi8>}
          : () -> !b
      %za = "tosa.const"() {values = dense<130> : tensor<1xui8>} : () -> tensor<1xui8>
      %zb = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
      %sums = tosa.matmul %a, %b, %za, %zb : (!a, !b, tensor<1xui8>, tensor<1xi8>) -> !sums
      %r = quant.dcast %sums : !sums to tensor<1x3x2xf32>
      return %r : tensor<1x3x2xf32>
    }"""
    a = Net().random((1, 3, 4), U8)
    b = np.array([[1, -2], [3, 4], [-5, 6], [7, 8]], F32)
    assert_matches(run(text, [a])[0], (a.astype(F32) - 130) @ b / 8)


def test_unranked_results_and_computed_shapes():
    def case(n):
        x = n.op("tanh", [n.input(4, 6)], "*")
        size = n.op("dim", [x], (1,), None, "axis = 1 : i32")
        shape = n.op(
            "concat_shape", [n.op("div_floor_shape", [size, n.shape(2)]), n.shape(8)], (2,)
        )
        return n.op("abs", [n.op("reshape", [x, shape], "*")], "*")

    result, x = compute(case)
    assert_matches(result, abs(np.tanh(x)).reshape(3, 8))


def test_control_flow():
    text = """
    !x = tensor<?x3xf32>
    !i = tensor<i32>
    func.func @main(%x: !x, %n: !i, %flag: tensor<i1>) -> !x {
      %zero = "tosa.const"() {values = dense<0> : !i} : () -> !i
      %one = "tosa.const"() {values = dense<1> : !i} : () -> !i
      %r:2 = tosa.while_loop (%i = %zero, %y = %x) : (!i, !x) -> (!i, !x) {
        %more = tosa.greater %n, %i : (!i, !i) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      } do {
      ^bb0(%i: !i, %y: !x):
        %z = tosa.cond_if %flag (%a = %y, %b = %x) : tensor<i1> (!x, !x) -> !x {
        ^bb0(%a: !x, %b: !x):
          %sum = tosa.add %a, %b : (!x, !x) -> !x
          tosa.yield %sum : !x
        } else {
        ^bb0(%a: !x, %b: !x):
          tosa.yield %a : !x
        }
        %next = tosa.add %i, %one : (!i, !i) -> !i
        tosa.yield %next, %z : !i, !x
      }
      return %r#1 : !x
    }"""
    function = tir_mlir.build(tir_mlir.IRModule.from_mlir(text))["main"]
    x = Net().random((5, 3), F32)
    for count, flag, factor in ((0, True, 1), (3, True, 4), (3, False, 1)):
        assert_matches(function(x, np.array(count, I32), np.array(flag)), factor * x)


def test_a_variable_lasts_and_a_read_is_a_copy():
    text = """
    !x = tensor<40xf32>
    tosa.variable @total = dense<1.0> : !x
    func.func @main(%x: !x) -> (!x, !x) {
      %old = tosa.variable_read @total : !x
      %sum = tosa.add %old, %x : (!x, !x) -> !x
      tosa.variable_write @total, %sum : !x
      %new = tosa.variable_read @total : !x
      %step = tosa.sub %new, %old : (!x, !x) -> !x
      return %old, %step : !x, !x
    }"""
    function = tir_mlir.build(tir_mlir.IRModule.from_mlir(text))["main"]
    x = np.arange(40, dtype=F32)
    for calls in range(3):
        old, step = function(x)
        assert_matches(old, 1 + calls * x)
        assert_matches(step, x)


@pytest.mark.parametrize("index", [-1, 9])
@pytest.mark.parametrize("name", ["gather", "scatter"])
def test_indices_are_checked(name, index):
    text, inputs, _ = make(CASES[name])
    inputs[1][1, 2] = index
    with pytest.raises(Failed, match=rf"program.mlir:2:\d+: error: .*\[1, {index}, "):
        run(text, inputs)


def test_dynamic_sizes_are_checked():
    text = make(CASES["dynamic_broadcast"])[0]
    with pytest.raises(Failed, match="do not fit"):
        run(text, [np.ones((2, 9), F32), np.ones((4, 9), F32)])
