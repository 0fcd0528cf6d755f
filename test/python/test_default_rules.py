# RUN: %pytest %s
"""`auto_schedule`, and linalg through `from_mlir`."""

from pathlib import Path

import numpy as np
import pytest
from samples import add, mm_relu, whole

import tir_mlir as tvm
from tir_mlir import te

RANDOM = np.random.default_rng(0)


def test_trace_replays_and_can_be_edited():
    sch = tvm.auto_schedule(mm_relu)
    again = tvm.tir.Schedule(mm_relu)
    names = {"tir": tvm.tir}
    exec(str(sch.trace), names)
    names["apply_trace"](again)
    assert again.mod.mlir() == sch.mod.mlir()

    trace, edited = sch.trace, tvm.tir.Schedule(mm_relu)
    trace.with_decision(next(iter(trace.decisions)), 0).apply_to_schedule(edited)
    assert edited.mod.mlir() != sch.mod.mlir()
    a, b = RANDOM.integers(-9, 9, (2, 128, 128)).astype("float32")
    for each in (sch, edited):
        c = np.empty_like(a)
        tvm.build(each.mod)["main"](a, b, c)
        np.testing.assert_array_equal(c, np.maximum(a @ b, 0))


def test_te_with_symbolic_sizes_is_one_kernel():
    m, n = te.var("m"), te.var("n")
    X = te.placeholder((m, n), "float32", name="X")
    k = te.reduce_axis((0, n), "k")
    peak = te.compute((m,), lambda i: te.max(X[i, k], axis=k), name="peak")
    Y = te.compute((m, n), lambda i, j: X[i, j] - peak[i], name="Y")
    module = tvm.auto_schedule(te.create_prim_func([X, Y])).mod
    assert list(module) == ["main_Y", "main"]
    assert "T.vectorized" in module["main_Y"].script()
    x = RANDOM.standard_normal((7, 301), "float32")
    y = np.empty_like(x)
    tvm.build(module)["main"](x, y)
    np.testing.assert_array_equal(y, x - x.max(1, keepdims=True))


def test_linalg_is_scheduled_by_build():
    text = (Path(__file__).parents[2] / "docs/examples/layer.mlir").read_text()
    x, w, bias = (RANDOM.random(shape, "float32") for shape in [(128, 256), (256, 100), 100])
    built = tvm.build(tvm.IRModule.from_mlir(text))
    powers = np.exp((x @ w + bias).astype("float64"))
    np.testing.assert_allclose(built["layer"](x, w, bias), powers / powers.sum(1)[:, None], 1e-3)
    assert "x float>" in built.get_source("ll")


def test_refusals():
    with pytest.raises(ValueError, match="unknown CPU 'z80'"):
        tvm.auto_schedule(mm_relu, "llvm -mcpu=z80")
    sch = tvm.auto_schedule(mm_relu)
    with pytest.raises(tvm.tir.ScheduleError, match='no function is named "other"'):
        sch.fuse_kernels("other")
    with pytest.raises(tvm.tir.ScheduleError, match="is a kernel already"):
        sch.fuse_kernels("main_Y")


def test_a_parameter_whose_rank_a_layout_has_changed():
    sch = tvm.tir.Schedule(add)
    sch.transform_layout(sch.get_child_blocks("root")[0], ("read", 0), lambda i, j: [i * 3 + j])
    a, b = whole(4, 3), whole(4, 3, seed=1)
    tvm.build(tvm.auto_schedule(sch.mod).mod)(a.ravel(), b, out := np.empty_like(a))
    np.testing.assert_array_equal(out, a + b)


@pytest.mark.parametrize("sizes", [(4, 2**63 - 1, 6), (4, 2**44, 6), (2**44, 4, 6), (4, 6, 2**44)])
def test_the_rules_end_on_any_sizes(sizes):
    m, k, n = sizes
    a, b, r = tvm.te.placeholder((m, k)), tvm.te.placeholder((k, n)), tvm.te.reduce_axis((0, k))
    c = tvm.te.compute((m, n), lambda i, j: tvm.te.sum(a[i, r] * b[r, j], axis=r))
    sch = tvm.auto_schedule(tvm.te.create_prim_func([a, b, c]))
    assert ("vectorize" in str(sch.trace)) == (k < 2**60)
