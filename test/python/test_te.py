# RUN: %pytest %s
import numpy as np
import pytest
from samples import expect, whole

import tir_mlir as tvm
from tir_mlir import te


def test_padded_convolution_of_any_size():
    n = te.var("n")
    X, W = te.placeholder((n,), name="X"), te.placeholder(3, name="W")
    P = te.compute(n + 2, lambda i: te.if_then_else(te.all(i >= 1, i <= n), X[i - 1], 0), name="P")
    k = te.reduce_axis((-1, 2), "k")
    Y = te.compute(X.shape, lambda i: te.sum(P[i + k + 1] * W[k + 1], axis=k), name="Y")
    x, w = whole(9), whole(3)
    expect(te.create_prim_func([X, W, Y]), [x, w], np.correlate(x, w, "same"))


def test_softmax():
    X = te.placeholder((3, 5), "float64", name="X")
    k, r = te.reduce_axis((0, 5), "k"), te.reduce_axis((0, 5), "r")
    peak = te.compute((3,), lambda i: te.max(X[i, k], axis=k))
    E = te.compute(X.shape, lambda *at: te.exp(X(*at) - peak[at[0]]))
    total = te.compute((3,), lambda i: te.sum(E[i, r], axis=[r]))
    function = te.create_prim_func([X, te.compute(X.shape, lambda i, j: E[i, j] / total[i])])
    x = whole(3, 5, dtype="float64")
    expect(function, [x], np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-12)
    tvm.tir.Schedule(function).get_block("compute_3")


def test_argmax():
    def combine(old, new):
        is_better = new[1] > old[1]
        return te.Select(is_better, new[0], old[0]), te.Select(is_better, new[1], old[1])

    argmax = te.comm_reducer(combine, lambda a, b: (te.const(-1, a), te.min_value(b)))
    X, k = te.placeholder((4, 7), name="X"), te.reduce_axis((0, 7))
    at, value = te.compute((4,), lambda i: argmax((k, X[i, k]), axis=k), name="best")
    x = whole(4, 7)
    expect(te.create_prim_func([X, at, value]), [x], x.argmax(1).astype(np.int32), x.max(1))


def test_scalars_conditions_and_starts():
    count, scale = te.var("count"), te.var("scale", "float32")
    X, k = te.placeholder(8, name="X"), te.reduce_axis((0, count))
    S = te.compute((), lambda: te.sum(X[k] * scale, axis=k, where=k % 2 == 0, init=100))
    L = te.compute((), lambda: te.min(te.max(X[k], -3), axis=k))
    x = whole(8)
    wanted = np.array(100 + 2 * x[:5:2].sum()), np.array(np.maximum(x[:5], -3).min())
    expect(te.create_prim_func([count, scale, X, S, L]), [5, 2.0, x], *wanted)


def test_mistakes():
    X, k = te.placeholder(4, name="X"), te.reduce_axis((0, 4), "k")
    with pytest.raises(ValueError, match="a reduction must be the whole result"):
        te.compute((), lambda: te.sum(X[k], axis=k) + 1)
    with pytest.raises(ValueError, match=r"has 1 dimension\(s\), and its function takes 2"):
        te.compute(4, lambda i, j: X[i])
    with pytest.raises(TypeError, match="no truth"):
        te.compute(4, lambda i: X[i] if i > 0 else 0)
    with pytest.raises(tvm.TVMError, match=r"reads X, which is no parameter\n.*te.compute"):
        te.create_prim_func([te.compute(4, lambda i: X[i])])
    with pytest.raises(tvm.TVMError, match="nothing gives k its value"):
        te.create_prim_func([X, te.compute(4, lambda i: X[k])])
