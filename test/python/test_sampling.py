# RUN: %pytest %s
import math
from collections import Counter

import numpy as np
import pytest
from samples import add, expect, mm_relu, parse, whole

import tir_mlir as tvm
from tir_mlir.tir import Schedule, ScheduleError


def one_loop(extent, seed=0):
    sch = Schedule(parse("A: T.Buffer(1)", f"for i in range({extent}):\n    A[0] = 1"), seed=seed)
    return sch, sch.get_loop("i")


def test_each_perfect_tile_is_drawn():
    sch, loop = one_loop(12)
    drawn = {tuple(sch.sample_perfect_tile(loop, 3, 4)) for _ in range(400)}
    assert drawn == {t for t in np.ndindex(13, 13, 5) if math.prod(t) == 12}


@pytest.mark.parametrize("extent", [1, 2**61 - 1, 2**40])
def test_awkward_extents(extent):
    sch, loop = one_loop(extent)
    assert math.prod(sch.sample_perfect_tile(loop, 4, -1)) == extent


def test_a_seed_decides_all():
    def draw(seed):
        sch, loop = one_loop(720, seed)
        return [sch.sample_perfect_tile(loop, 3) for _ in range(20)]

    assert draw(1) == draw(1) != draw(2)
    assert draw(None) != draw(None)


def test_weights():
    sch = Schedule(add, seed=0)
    counts = Counter(sch.sample_categorical([5, 6, 7], [3, 0, 1]) for _ in range(2000))
    assert counts.keys() == {5, 7}
    assert 1400 < counts[5] < 1600


def test_a_trace_keeps_decisions_and_their_uses():
    sch = Schedule(mm_relu, seed=3)
    i, j, _ = sch.get_loops("Y")
    sch.split(i, sch.sample_perfect_tile(i, 2, decision=[1, 3]))
    width = sch.sample_categorical([2, 4], [0.5, 0.5], decision=0)
    sch.split(j, [None, width])
    sch.annotate(sch.get_block("root"), "width", width)
    assert "factors=[None, v" in str(sch.trace)
    assert "weights [5.000000e-01, 5.000000e-01] decision 0" in sch.trace.mlir()

    trace, other = sch.trace, Schedule(mm_relu)
    assert list(trace.decisions.values()) == [[-1, 3], 0]
    trace.with_decision(list(trace.decisions)[1], 1).apply_to_schedule(other)
    assert [other.get(loop).extent for loop in other.get_loops("Y")] == [None, 3, None, 4, None]
    assert other.get("root").annotations == {"width": 4}
    expect(other.mod, [whole(4, 3), whole(3, 5)], np.maximum(whole(4, 3) @ whole(3, 5), 0))


def test_only_legal_locations_are_drawn():
    x = tvm.te.placeholder((4, 4), name="X")
    y = tvm.te.compute((4, 4), lambda i, j: x[i, j] + 1, "Y")
    z = tvm.te.compute((4, 4), lambda i, j: y[j, i] * 2, "Z")
    for tensors, wanted in [([x, z], {-2, -1, 0, 1}), ([x, y, z], {-1})]:
        drawn = set()
        for seed in range(30):
            sch = Schedule(tvm.te.create_prim_func(tensors), seed=seed)
            sch.compute_at("Y", sch.sample_compute_location("Y"))
            drawn |= set(sch.trace.decisions.values())
        assert drawn == wanted


def test_bad_arguments():
    sch = Schedule(add)
    i, _ = sch.get_loops("C")
    for call, message in [
        (lambda: sch.sample_perfect_tile(i, 0), "needs 1 to 128 factors"),
        (lambda: sch.sample_perfect_tile(i, 2, decision=[4]), "a decision of 2"),
        (lambda: sch.sample_categorical([], []), "not all 0"),
        (lambda: sch.sample_categorical([1, 2], [1]), "each candidate needs one"),
        (lambda: sch.sample_categorical([1], [math.nan]), "must be finite"),
        (lambda: sch.sample_categorical([1], [1], 1), "from 0 to 0"),
        (lambda: sch.sample_compute_location("C", 0), "from -2 to -1"),
        (lambda: sch.unroll(sch.sample_compute_location("C")), "suits only compute_at"),
        (lambda: sch.compute_inline("root"), "can only be searched and annotated"),
    ]:
        with pytest.raises(ScheduleError, match=message):
            call()
