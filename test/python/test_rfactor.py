# RUN: %pytest %s
import numpy as np
import pytest
from samples import expect, whole

import tir_mlir as tvm
from tir_mlir import te
from tir_mlir.tir import Schedule, ScheduleError


def reduce_rows(reducer, dtype, with_index=False):
    m, n = te.var("m"), te.var("n")
    x, k = te.placeholder((m, n), dtype, "X"), te.reduce_axis((0, n), "k")
    results = te.compute((m,), lambda i: reducer((k, x[i, k]) if with_index else x[i, k], k), "R")
    return Schedule(te.create_prim_func([x, *(results if with_index else [results])]))


def factor(sch, level):
    return sch.rfactor(sch.split(sch.get_loops("R")[1], [None, 4])[level], 0)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize(
    ("reducer", "numpy"),
    [
        (te.sum, np.sum),
        (te.max, np.max),
        (te.min, np.min),
        (te.comm_reducer(lambda a, b: a * b, lambda _: 1), np.prod),
    ],
)
def test_operators(reducer, numpy, dtype, level):
    sch = reduce_rows(reducer, dtype)
    factor(sch, level)
    data = whole(3, 7, dtype=dtype)
    expect(sch.mod, [data], numpy(data, 1).astype(dtype))
    expect(sch.mod, [data[:, :0].copy()], np.zeros(3, dtype))


@pytest.mark.parametrize("level", [0, 1])
def test_a_sum_of_negative_zeros(level):
    sch = reduce_rows(te.comm_reducer(lambda a, b: a + b, lambda _: -0.0), "float32")
    factor(sch, level)
    tvm.build(sch.mod)(np.full((3, 7), -0.0, "float32"), sums := np.ones(3, "float32"))
    assert sums.tobytes() == np.full(3, -0.0, "float32").tobytes()


KEEPS = {
    "first": lambda old, new: old[1] >= new[1],
    "last": lambda old, new: old[1] > new[1],
    "last, but never a NaN": lambda old, new: ~(new[1] >= old[1]),
    "least": lambda old, new: (old[1] > new[1]) | ((old[1] == new[1]) & (old[0] < new[0])),
    "never a NaN": lambda old, new: ~(new[1] > old[1]),
}


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("rule", KEEPS)
def test_argmax_with_ties_and_nan(rule, level):
    def combine(old, new):
        return [tvm.tir.Select(KEEPS[rule](old, new), *pair) for pair in zip(old, new, strict=True)]

    argmax = te.comm_reducer(combine, lambda *_: (-1, -np.inf))
    sch = reduce_rows(argmax, "float32", with_index=True)
    factor(sch, level)
    data = whole(40, 11) % 3
    data[:30][whole(30, 11, seed=1) > 6] = np.nan
    data[0] = -np.inf
    best = []
    for row in data:
        best.append((np.int32(-1), np.float32(-np.inf)))
        for term in enumerate(row):
            best[-1] = best[-1] if KEEPS[rule](best[-1], term) else term
    indices, values = zip(*best, strict=True)
    expect(sch.mod, [data], np.array(indices, "int32"), np.array(values, "float32"))


def test_partial_results_move_under_their_join():
    x, k = te.placeholder((3, 30), name="X"), te.reduce_axis((0, 30))
    sch = Schedule(te.create_prim_func([x, te.compute((3,), lambda i: te.sum(x[i, k], k), "R")]))
    partial = factor(sch, 1)
    sch.compute_at(partial, sch.get_loops("R")[1])
    sch.bind(sch.get_loops("R")[1], "threadIdx.x")
    expect(sch.mod, [whole(3, 30)], whole(3, 30).sum(1))


def test_refusals():
    sch = reduce_rows(te.comm_reducer(lambda a, b: a * 3 + b, lambda _: 0), "int32")
    with pytest.raises(ScheduleError, match="not a recognised reduction"):
        factor(sch, 0)
    sch = reduce_rows(te.sum, "int32")
    rows, columns = sch.get_loops("R")
    with pytest.raises(ScheduleError, match="only a reduce loop can be factored"):
        sch.rfactor(rows, 0)
    with pytest.raises(ScheduleError, match="the axis must be from -2 to 1"):
        sch.rfactor(columns, 2)
