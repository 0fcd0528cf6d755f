# RUN: %pytest %s
# SHARDS: 2
"""Composite ops: what is raised to them, what they compute, and that both front ends meet."""

import re
import subprocess

import numpy as np
import pytest
import torch

import tir_mlir
from tir_mlir import ops, te

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(*shape, seed=0, dtype="float32"):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def find_composites(graph, *examples):
    text = graph.get_source("reproducer", *examples).partition("{-#")[0]
    command = ["tir-opt", "--tir-lower-shape", "--tir-raise-composites"]
    raised = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return re.findall(r"tir_graph\.(?:norm(?: centered)?|attention)|linalg\.softmax", raised)


def with_hard_rows(x):
    """Its first rows get NaN, the infinities, equal elements, and huge ones."""
    rows = x.reshape(-1, x.shape[-1])
    rows[0, 1], rows[1, 2], rows[2, 0], rows[3], rows[4] = np.nan, np.inf, -np.inf, -np.inf, 3
    rows[5] += 1000
    return x


# Each formula runs on traced values, and on PyTorch's tensors of float64 for the answer.


def softmax(x, dim=-1):
    powers = (x - x.amax(dim, keepdim=True)).exp()
    return powers / powers.sum(dim, keepdim=True)


def softmax_by_share(x):
    powers = (x * 2 - (x * 2).amax(1, keepdim=True)).exp()
    return (1 / powers.sum(1, keepdim=True)) * powers


def layer_norm(x, dims=-1):
    centered = x - x.mean(dims, keepdim=True)
    return centered / ((centered * centered).mean(dims, keepdim=True) + 1e-2).sqrt()


def rms_norm(x):
    return x * (1e-2 + x.square().mean(-1, keepdim=True)).rsqrt()


def of_another_maximum(x):
    powers = (x - (x * 2).amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def along_two_axes(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-2, keepdim=True)


def by_the_wrong_row(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True).mT


def unbiased(x):
    centered = x - x.mean(-1, keepdim=True)
    return centered * ((centered * centered).sum(-1, keepdim=True) / 18 + 1e-2).rsqrt()


def half_centered(x):
    centered = x - x.mean(-1, keepdim=True)
    return x * ((centered * centered).mean(-1, keepdim=True) + 1e-2).rsqrt()


def of_a_transpose(x):
    return x * ((x * x.mT).abs().mean(-1, keepdim=True) + 1e-2).rsqrt()


def keeps_its_mean(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * ((x - mean).square().mean(-1, keepdim=True) + 1e-2).rsqrt() + mean


@pytest.mark.parametrize(
    ("function", "found"),
    [
        (softmax, ["linalg.softmax"]),
        (lambda x: softmax(x, 0), ["linalg.softmax"]),
        (softmax_by_share, ["linalg.softmax"]),
        (layer_norm, ["tir_graph.norm centered"]),
        (lambda x: layer_norm(x, (0, 2)), ["tir_graph.norm centered"]),
        (lambda x: layer_norm(x.mT).tanh(), ["tir_graph.norm centered"]),
        (rms_norm, ["tir_graph.norm"]),
        (lambda x: softmax(rms_norm(x)), ["tir_graph.norm", "linalg.softmax"]),
        *((each, []) for each in [of_another_maximum, along_two_axes, by_the_wrong_row]),
        *((each, []) for each in [unbiased, half_centered, of_a_transpose, keeps_its_mean]),
    ],
)
def test_rows(function, found):
    graph = tir_mlir.graph(function)
    assert find_composites(graph, draw(3, 19, 19)) == found
    for x in (draw(3, 19, 19), with_hard_rows(draw(3, 19, 19))):
        wanted = function(torch.from_numpy(x).double())
        np.testing.assert_allclose(
            graph(x), wanted, rtol=2e-3 if np.isnan(x).any() else 2e-5, atol=2e-4
        )


def attend(q, k, v, mask):
    return softmax(q @ k.mT * 0.3 + mask) @ v


def attend_transposed(q, k, v, mask):
    return v.mT @ ((k @ q.mT).tanh() * 30 + mask.T).softmax(-2)


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
@pytest.mark.parametrize("function", [attend, attend_transposed])
def test_attention(function, target):
    q, k, v, mask = draw(2, 3, 9, 8), draw(2, 3, 21, 8), draw(2, 3, 21, 5), draw(9, 21)
    graph = tir_mlir.graph(function, target=target)
    assert find_composites(graph, q, k, v, mask) == ["tir_graph.attention"]
    with_hard_rows(mask)
    k[1, 0, 3, 2], v[1, 1, 4, 0], v[1, 2, 5, 1] = np.nan, np.inf, np.nan
    wanted = function(*(torch.from_numpy(x).double() for x in (q, k, v, mask)))
    assert wanted[0].isfinite().any()
    np.testing.assert_allclose(graph(q, k, v, mask), wanted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("keys", [0, 1, 2, 70])
@pytest.mark.parametrize("queries", [0, 1, 67])
def test_attention_of_any_length(queries, keys):
    module = tir_mlir.IRModule.from_mlir(ATTENTION.replace("L", "?").replace("S", "?"))
    q, k, v = draw(2, queries, 16), draw(2, keys, 16), draw(2, keys, 16, seed=1)
    assert '"attention_mix"' in module.mlir()
    wanted = (torch.from_numpy(q) @ torch.from_numpy(k).mT * 0.25).softmax(-1) @ torch.from_numpy(v)
    np.testing.assert_allclose(tir_mlir.build(module)["main"](q, k, v), wanted, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_attention_in_other_types(dtype):
    arrays = [draw(*x, dtype=dtype) for x in [(3, 9, 8), (3, 21, 8), (3, 21, 5), (9, 21)]]
    graph = tir_mlir.graph(attend)
    assert find_composites(graph, *arrays) == ["tir_graph.attention"]
    wanted = attend(*(torch.from_numpy(x).double() for x in arrays))
    np.testing.assert_allclose(graph(*arrays), wanted, atol=30 * np.finfo(dtype).eps)


# One attention as an exporter writes it: the softmax is spelled out.
ATTENTION = """
!q = tensor<2xLx16xf32>
!k = tensor<2xSx16xf32>
!t = tensor<2x16xSxf32>
!s = tensor<2xLxSxf32>
!r = tensor<2xLxf32>
func.func @main(%q: !q, %k: !k, %v: !k) -> !q {
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %scale = arith.constant 0.25 : f32
  %one = arith.constant 1 : index
  %l = tensor.dim %q, %one : !q
  %n = tensor.dim %k, %one : !k
  %t = tensor.empty(%n) : !t
  %s = tensor.empty(%l, %n) : !s
  %r = tensor.empty(%l) : !r
  %o = tensor.empty(%l) : !q
  %kt = linalg.transpose ins(%k : !k) outs(%t : !t) permutation = [0, 2, 1]
  %s0 = linalg.fill ins(%zero : f32) outs(%s : !s) -> !s
  %products = linalg.batch_matmul ins(%q, %kt : !q, !t) outs(%s0 : !s) -> !s
  %scales = linalg.fill ins(%scale : f32) outs(%s : !s) -> !s
  %scores = linalg.mul ins(%products, %scales : !s, !s) outs(%s : !s) -> !s
  %lows = linalg.fill ins(%least : f32) outs(%r : !r) -> !r
  %top = linalg.reduce { arith.maximumf } ins(%scores : !s) outs(%lows : !r) dimensions = [2]
  %tops = linalg.broadcast ins(%top : !r) outs(%s : !s) dimensions = [2]
  %shifted = linalg.sub ins(%scores, %tops : !s, !s) outs(%s : !s) -> !s
  %powers = linalg.exp ins(%shifted : !s) outs(%s : !s) -> !s
  %r0 = linalg.fill ins(%zero : f32) outs(%r : !r) -> !r
  %sum = linalg.reduce { arith.addf } ins(%powers : !s) outs(%r0 : !r) dimensions = [2]
  %sums = linalg.broadcast ins(%sum : !r) outs(%s : !s) dimensions = [2]
  %weights = linalg.div ins(%powers, %sums : !s, !s) outs(%s : !s) -> !s
  %o0 = linalg.fill ins(%zero : f32) outs(%o : !q) -> !q
  %y = linalg.batch_matmul ins(%weights, %v : !s, !k) outs(%o0 : !q) -> !q
  return %y : !q
}
"""


def get_kernels(module):
    """The hash of each, which says all but its names."""
    return sorted(re.findall(r'tir\.kernel = "(\w+)"', tir_mlir.auto_schedule(module).mod.mlir()))


def test_both_front_ends_give_the_same_kernels():
    static = re.sub(r"empty\(.*?\)", "empty()", ATTENTION).replace("L", "96").replace("S", "9000")
    imported = tir_mlir.IRModule.from_mlir(static)
    q, k, v = draw(2, 96, 16), draw(2, 9000, 16), draw(2, 9000, 16, seed=1)
    graph = tir_mlir.graph(lambda q, k, v: ops.softmax(q @ k.mT * 0.25, -1) @ v)
    assert len(get_kernels(imported)) == 1
    assert get_kernels(imported) == get_kernels(graph.module(q, k, v))
    np.testing.assert_array_equal(tir_mlir.build(imported)["main"](q, k, v), graph(q, k, v))


def test_raising_can_be_left_out():
    text = ATTENTION.replace("L", "?").replace("S", "?")
    plain = tir_mlir.IRModule.from_mlir(text, raise_composites=False)
    assert '"batch_matmul_1"' in plain.mlir()
    arrays = draw(2, 5, 16), draw(2, 9, 16), draw(2, 9, 16, seed=1)
    raised = tir_mlir.build(tir_mlir.IRModule.from_mlir(text))["main"](*arrays)
    np.testing.assert_allclose(raised, tir_mlir.build(plain)["main"](*arrays), atol=1e-6)


def test_an_operator_and_its_formula_give_the_same_kernels():
    x = draw(7, 300)
    for formula, operator in [
        (softmax, lambda x: ops.softmax(x, -1)),
        (layer_norm, lambda x: ops.layer_norm(x, [300], eps=1e-2)),
        (rms_norm, lambda x: ops.rms_norm(x, [300], eps=1e-2)),
    ]:
        spelled, whole = (get_kernels(tir_mlir.graph(f).module(x)) for f in (formula, operator))
        assert len(whole) == 1
        assert spelled == whole


def test_symbolic_rows_are_fused_like_static_ones():
    def layers(x, w):
        for _ in range(2):
            x = ops.layer_norm(ops.linear(x, w).gelu() + x, [64])
        return x

    examples = draw(20, 64), draw(64, 64)
    static, symbolic = (tir_mlir.graph(layers, symbolic=x) for x in ({}, {"x": [0]}))
    assert "slow" not in str(symbolic.explain(*examples)).partition("\n")[2]
    np.testing.assert_allclose(symbolic(*examples), static(*examples), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_product_whose_buffers_its_rule_replaces(dtype):
    def function(x, w):
        y = ops.conv1d(x.T[None], w[:, :, None])[0].tanh()
        return y @ y.T

    x, w = (torch.from_numpy(draw(*shape) / 8).to(dtype) for shape in [(20, 64), (16, 64)])
    y = (w.float() @ x.float().T).tanh()
    got = tir_mlir.graph(function, symbolic={"x": [0]})(x, w)
    np.testing.assert_allclose(got.float(), y @ y.T, atol=0.01)


def define(function):
    function.__name__ = f"graph_level_{function.__name__}"
    return ops.define(samples=[])(function)


@define
def running_sum(x: te.Tensor) -> te.Tensor:
    def element(row, i):
        k = te.reduce_axis((0, i + 1))
        return te.sum(x[row, k], axis=k)

    return te.compute(x.shape, element)


@define
def sum_after_the_first(x: te.Tensor) -> te.Tensor:
    k = te.reduce_axis((1, x.shape[1]))
    return te.compute(
        x.shape[:1], lambda i: te.sum(x[i, k], axis=k, where=x[i, k] > 0, init=x[i, 0])
    )


def test_stages_that_are_no_plain_generic():
    for x in (draw(3, 37), draw(5, 20)):
        np.testing.assert_allclose(running_sum(x), x.cumsum(1), atol=1e-5)
        wanted = x[:, 0] + x[:, 1:].clip(0).sum(1)
        np.testing.assert_allclose(sum_after_the_first(x), wanted, atol=1e-5)


def test_a_sum_with_a_condition_gets_vectors():
    assert "nothing left slow" in tir_mlir.graph(sum_after_the_first).explain(draw(3, 370))


@pytest.mark.parametrize(
    "sizes", [(1, 5, 4, 3), (5, 1, 4, 3), (5, 6, 1, 3), (5, 6, 4, 1), (1,) * 4]
)
def test_attention_with_a_size_of_one(sizes):
    queries, keys, depth, width = sizes
    arrays = draw(2, queries, depth), draw(2, keys, depth, seed=1), draw(2, keys, width, seed=2)
    wanted = torch.nn.functional.scaled_dot_product_attention(*map(torch.from_numpy, arrays))
    np.testing.assert_allclose(ops.scaled_dot_product_attention(*arrays), wanted, atol=1e-5)


def test_a_composite_op_in_a_function_of_te():
    given = te.placeholder((te.var("n"), 19))
    function = te.create_prim_func([given, ops.softmax(given, -1)])
    x, y = draw(5, 19), np.zeros((5, 19), "float32")
    tir_mlir.build(function)(x, y)
    np.testing.assert_allclose(y, torch.from_numpy(x).softmax(-1), atol=1e-6)
