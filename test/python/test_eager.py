# RUN: %pytest %s
# REQUIRES: torch
"""What the samples do not show: kinds of arrays, odd values and types, and bad input."""

import itertools
import math
import re

import ml_dtypes
import numpy as np
import pytest
import torch

import tir_mlir
from tir_mlir import ops
from tir_mlir.error import CheckError
from tir_mlir.ops._check import get_reference
from tir_mlir.target import Target

ODD = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1, -1, 1e-20, -1e-6, 0.1, -2.5, 3, 80, -80, 1e12]


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def assert_like_torch(name, *args, **kwargs):
    operator = ops.registry()[name]
    wanted = get_reference(operator)(*args, **kwargs)
    torch.testing.assert_close(
        operator(*args, **kwargs), wanted, equal_nan=True, atol=1e-37, rtol=2e-6
    )


def test_the_result_is_of_the_kind_of_the_first_array():
    x = np.array([-1, 2], "f")
    for given in (x, x.astype(ml_dtypes.bfloat16), torch.tensor(x), tir_mlir.nd.array(x)):
        for _ in range(2):
            result = ops.mul(given, ops.cast(np.array(2), given.dtype))
            assert (type(result), result.dtype) == (type(given), given.dtype)
            assert (result.numpy() if hasattr(result, "numpy") else result).tolist() == [-2, 4]
    assert ops.relu(torch.tensor(x, requires_grad=True)).tolist() == [0, 2]


def test_each_call_has_a_new_result():
    x = ones(3)
    first, second = ops.clone(x), ops.clone(x)
    assert not np.shares_memory(first, second)
    assert not np.shares_memory(first, x)


def test_arrays_that_are_not_dense():
    whole = np.random.default_rng(0).standard_normal((6, 8), "f")
    unaligned = np.frombuffer(b"." + whole.tobytes(), "f", offset=1).reshape(6, 8)
    views = [whole, whole.T, whole[::2, 1:], whole[::-1], np.broadcast_to(whole[0], (6, 8))]
    for view in [*views, unaligned, torch.tensor(whole)[:, ::3]] * 2:
        np.testing.assert_array_equal(ops.neg(view), -view)


UNARY = """abs neg square sqrt rsqrt reciprocal ceil floor exp log erf sin cos tan tanh relu
leaky_relu elu sigmoid silu softplus logical_not"""
BINARY = "div remainder pow maximum minimum eq ne lt ge logical_or"


@pytest.mark.parametrize("name", UNARY.split())
def test_odd_values(name):
    assert_like_torch(name, torch.tensor(ODD * 4))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in BINARY.split()),
        ("div", {"rounding_mode": "floor"}),
        ("div", {"rounding_mode": "trunc"}),
    ],
)
def test_odd_pairs(name, options):
    assert_like_torch(name, torch.tensor(ODD)[:, None], torch.tensor(ODD), **options)


@pytest.mark.parametrize("name", ["amax", "amin", "argmax", "sum", "softmax", "log_softmax"])
def test_odd_rows(name):
    rows = torch.zeros(5, 70)
    rows[0, [9, 50]], rows[1, [3, 60]], rows[2], rows[3, 1:] = (
        math.nan,
        math.inf,
        -math.inf,
        -math.inf,
    )
    assert_like_torch(name, rows, 1)


def test_types_are_promoted():
    types = [torch.bool, torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float64]
    operands = [torch.ones(shape, dtype=dtype) for dtype in types for shape in [(), (2,)]]
    pairs = list(itertools.product(operands, [*operands, True, 3, 0.5]))
    results = tir_mlir.graph(lambda pairs: [a * b for a, b in pairs])(pairs)
    torch.testing.assert_close(results, [a * b for a, b in pairs])


def test_numbers_beyond_the_type():
    x = torch.tensor([-128, 1, 127], dtype=torch.int8)
    for number in (1, 2, 1000, -1000):
        assert ops.lt(x, number).tolist() == [each < number for each in x.tolist()]
        assert_like_torch("add", x, number)
    assert ops.eq(torch.tensor([0.1], dtype=torch.float16), 0.1).item()
    assert_like_torch("mul", torch.tensor([1e-3], dtype=torch.float16), 1e6)
    assert_like_torch("mul", torch.tensor([1e-3], dtype=torch.float16), torch.tensor(1e6))


def test_float16_and_bfloat16_are_summed_in_float32():
    x = ones(8192, dtype="float16")
    assert ops.sum(x) == ops.matmul(x, x) == 8192
    assert ops.mean(x * 100) == 100


@pytest.mark.parametrize(
    ("shape", "dim"), [((10**6, 3), 0), ((4 * 10**6,), 0), ((9, 10**5, 2), None)]
)
def test_long_sums(shape, dim):
    np.testing.assert_allclose(ops.mean(np.full(shape, 0.1, "f"), dim), 0.1, rtol=1e-6)


def test_numpys_scalars():
    for k in (4, 9, 4):
        for kind in (np.float32, np.float64):
            assert ops.sqrt(kind(k)) == k**0.5
            assert ops.sqrt(kind(k)).dtype == kind
            assert ops.clamp(kind(k), np.float32(5)) == max(k, 5)
            assert ops.mul(ones(1), kind(k)).tolist() == [k]
        assert ops.sum(ones(2, 3), np.int64(k % 2)).shape == (3 - k % 2,)


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
def test_failures_in_the_kernel(target):
    with Target(target):
        for index in (-1, 4, 2**32 + 1):
            message = rf"test_eager.py:\d+:\d+: error: embedding: input has the index {index}, and"
            with pytest.raises(CheckError, match=message):
                ops.embedding(np.array([[0, index]]), ones(4, 3))
        for mode in ("floor", "trunc"):
            with pytest.raises(CheckError, match=r"error: div: .*(zero|by 0)"):
                ops.div(np.arange(40), np.arange(40), rounding_mode=mode)
        with pytest.raises(CheckError, match=r"error: remainder: .*(zero|by 0)"):
            ops.remainder(np.arange(40), np.arange(40))
        assert ops.embedding(np.array([3]), ones(4, 3)).shape == (1, 3)


def test_sizes_and_numbers_that_change_share_a_kernel(compilations):
    for size in range(3, 40):
        x = np.arange(size * 2, dtype="int16").reshape(size, 2)
        np.testing.assert_array_equal(ops.sub(x, size), x - size)
    assert len(compilations) == 2


IMAGE, FILTERS = ones(1, 4, 8, 8), ones(6, 4, 3, 3)
HEADS = ones(1, 4, 5, 8)
MISTAKES = [
    (lambda: ops.add(ones(2, 3), ones(4)), ValueError, "add: other of shape (4,) does not broad"),
    (lambda: ops.add(ones(2), [1, 2]), TypeError, "add: other must be an array or a number"),
    (lambda: ops.add(ones(2), object()), TypeError, "add: other is of the type object"),
    (lambda: ops.add(ones(2)), TypeError, "add: missing a required argument: 'other'"),
    (lambda: ops.relu(ones(2, dtype="complex64")), TypeError, "relu: input is of complex64"),
    (lambda: ops.relu(torch.ones(2, device="meta")), TypeError, "relu: input is an array that"),
    (lambda: ops.gelu(ones(2, dtype="int32")), TypeError, "gelu: input is of int32, and must"),
    (lambda: ops.gelu(ones(2), "fast"), ValueError, "gelu: approximate must be"),
    (lambda: ops.pow(np.arange(2), -1), ValueError, "pow: exponent is -1"),
    (lambda: ops.remainder(np.arange(2), 0), ValueError, "remainder: other is 0"),
    (lambda: ops.where(ones(2), 1, 2), TypeError, "where: condition is of float32"),
    (lambda: ops.clamp(ones(2)), ValueError, "clamp: min and max"),
    (lambda: ops.cast(ones(2), "complex64"), TypeError, "cast: dtype: "),
    (lambda: ops.reshape(ones(6), (4, -1)), ValueError, "reshape: shape (4, -1) does not fit"),
    (lambda: ops.reshape(ones(6), (2.0, 3)), TypeError, "reshape: shape takes integers"),
    (lambda: ops.permute(ones(2, 3), (0, 0)), ValueError, "permute: dims names a dimension twice"),
    (lambda: ops.transpose(ones(2, 3), 0, 2), IndexError, "transpose: dim1 is 2"),
    (lambda: ops.slice(ones(4), step=-1), ValueError, "slice: step must be at least 1"),
    (lambda: ops.select(ones(4), 0, 4), IndexError, "select: index is 4"),
    (lambda: ops.cat([ones(2, 3), ones(2, 4)]), ValueError, "cat: tensors[1] has shape (2, 4)"),
    (lambda: ops.pad(ones(3), (3, 0), "reflect"), ValueError, "pad: pad is too wide"),
    (lambda: ops.arange(1, 5, 0), ValueError, "arange: step is 0"),
    (lambda: ops.embedding(ones(2), ones(2, 2)), TypeError, "embedding: input is of float32"),
    (lambda: ops.matmul(ones(2, 3), ones(2, 3)), ValueError, "matmul: input of shape (2, 3) and"),
    (lambda: ops.linear(ones(3), ones(2, 3, dtype="d")), TypeError, "linear: weight is of float64"),
    (lambda: ops.conv2d(IMAGE, FILTERS, groups=2), ValueError, "conv2d: input of shape (1, 4, 8"),
    (lambda: ops.conv2d(IMAGE, FILTERS, ones(5)), ValueError, "conv2d: bias must have shape (6,)"),
    (lambda: ops.conv2d(IMAGE, FILTERS, stride=0), ValueError, "conv2d: stride must be at least"),
    (lambda: ops.conv2d(IMAGE, FILTERS, dilation=4), ValueError, "conv2d: input has shape"),
    (lambda: ops.conv2d(IMAGE, FILTERS, None, 2, "same"), ValueError, "conv2d: padding cannot"),
    (lambda: ops.max_pool2d(IMAGE, 2, padding=2), ValueError, "max_pool2d: padding is (2, 2)"),
    (lambda: ops.sum(ones(2), 1), IndexError, "sum: dim is 1, and must be from -1 to 0"),
    (lambda: ops.amax(ones(2, 0), 1), ValueError, "amax: input has shape (2, 0)"),
    (lambda: ops.layer_norm(ones(2, 3), [2]), ValueError, "layer_norm: normalized_shape is (2,)"),
    (lambda: ops.group_norm(IMAGE, 3), ValueError, "group_norm: num_groups is 3"),
    (lambda: ops.batch_norm(IMAGE, None, None), ValueError, "batch_norm: running_mean and"),
    (
        lambda: ops.scaled_dot_product_attention(HEADS, HEADS[:, :2], HEADS[:, :2]),
        ValueError,
        "scaled_dot_product_attention: key's batch of shape (1, 2)",
    ),
    (
        lambda: ops.scaled_dot_product_attention(HEADS, HEADS, HEADS, ones(5, 6)),
        ValueError,
        "scaled_dot_product_attention: attn_mask of shape (5, 6)",
    ),
]


@pytest.mark.parametrize(("call", "kind", "text"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_mistake(call, kind, text):
    place = f"{__file__}:{call.__code__.co_firstlineno}:"
    with pytest.raises(kind, match=rf"^{re.escape(place)}\d+: error: {re.escape(text)}"):
        call()


def test_arrays_on_the_wrong_device():
    with Target("cuda"), pytest.raises(ValueError, match="relu: input is on the CPU, and the"):
        ops.relu(ones(2))


def test_a_query_with_no_keys():
    query, key, value = torch.randn(3, 2, 5, 8, generator=torch.manual_seed(0))
    mask = torch.ones(5, 5, dtype=torch.bool).tril(-1)
    for name, first in [("", ()), ("_backward", (query,))]:
        operator = ops.registry()[f"scaled_dot_product_attention{name}"]
        arguments = *first, query, key, value, mask
        torch.testing.assert_close(operator(*arguments), get_reference(operator)(*arguments))


def test_bfloat16_passes_between_pytorch_and_nd():
    x = torch.tensor([[1.5, -2], [3, 0.25]], dtype=torch.bfloat16)
    copy, view = tir_mlir.nd.array(x.T), tir_mlir.nd.from_dlpack(x)
    assert torch.equal(torch.from_dlpack(copy), x.T)
    assert torch.from_dlpack(view).data_ptr() == x.data_ptr()
    tir_mlir.testing.assert_allclose(tir_mlir.nd.empty((2, 2), x.dtype).copyfrom(x), x)
    with pytest.raises(AssertionError):
        tir_mlir.testing.assert_allclose(copy, x)
    module = tir_mlir.graph(ops.relu).module(x)
    sch = tir_mlir.tune(module, trials=0, database=None, inputs=[x], quiet=True)
    tir_mlir.build(sch.mod)(x, copy)
    assert torch.equal(torch.from_dlpack(copy), x.relu())


@pytest.mark.parametrize("size", [1, 3])
def test_a_negated_view_never_gives_the_other_sign(size):
    x = torch.full((size,), 1 + 2j).conj().imag
    plain = x.resolve_neg()
    assert ops.add(plain, 1).tolist() == [-1] * size
    built = tir_mlir.build(tir_mlir.graph(ops.abs).module(plain))
    for call in (
        lambda: ops.add(x, 1),
        lambda: built(x, plain),
        lambda: tir_mlir.nd.from_dlpack(x),
    ):
        with pytest.raises((TypeError, ValueError, BufferError), match="pass its resolve_neg"):
            call()
    assert tir_mlir.nd.array(x).numpy().tolist() == [-2] * size


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_the_norms_of_a_flat_row_are_zero(dtype):
    largest = np.finfo(dtype).max
    levels = np.array([3.3, -0.1, 12345.678, 1e-4, 0, largest, -largest / 3], dtype)
    for length in (3, 771, 70001):
        rows = np.repeat(levels[:, None], length, 1)
        for result in (
            ops.layer_norm(rows, [length], eps=1e-30),
            ops.group_norm(rows[None], 7, eps=1e-30),
            ops.batch_norm(rows.T, None, None, training=True, eps=1e-30),
        ):
            assert not result.any()


def test_an_outlier_does_not_spoil_a_norm():
    rows = torch.randn(3, 50001, generator=torch.manual_seed(0))
    rows[0, 0], rows[1, 25000], rows[2] = 1e4, -1e4, rows[2] + 1e4
    wanted = torch.nn.functional.layer_norm(rows.double(), [50001]).float()
    result = ops.layer_norm(rows, [50001])
    torch.testing.assert_close(result[:2], wanted[:2], atol=1e-6, rtol=1e-4)
    torch.testing.assert_close(result[2], wanted[2], atol=1e-3, rtol=0)
