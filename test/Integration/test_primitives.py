# RUN: %pytest %s
"""The numbers that each primitive gives, on sizes that do not divide."""

import numpy as np
import pytest
from harness import expect, integers
from programs import blur, chain, combine, copy, function, nest, row_sum, skew, steps

ROW_SUM_SCHEDULES = [
    "split $r by [?, 2]; split $c by [2, ?, 2]",
    "split $r by [2, ?]; parallel $r_0; split $c by [?, 3]; unroll $c_1",
    "fuse $r, $c; split $r_c_fused by [?, 4]",
    "fuse $r, $c; decompose_reduction @sum at $r_c_fused",
    "split $c by [?, 3]; reorder $c_1, $c_0, $r; vectorize $r",
    "decompose_reduction @sum at $c; parallel $r",
    "parallel $r; decompose_reduction @sum at $r",
    "split $c by [?, 3]; decompose_reduction @sum at $c_1",
    "cache_read @sum[0] local",
    "split $r by [?, 2]; cache_read @sum[0] shared at $r_0; parallel $r_0",
    "cache_read @sum[0] local; compute_at @X_local at $r; parallel $r",
    "cache_write @sum[0] local",
    "split $c by [?, 3]; reorder $c_0, $r; cache_write @sum[0] local at $r; parallel $r",
    "decompose_reduction @sum at $c; cache_write @sum_update[0] local at $r",
]


@pytest.mark.parametrize("schedule", ROW_SUM_SCHEDULES)
@pytest.mark.parametrize("sizes", [(5, 7), ("?", "?")], ids=["static", "dynamic"])
def test_row_sum(schedule, sizes):
    x, garbage = integers(5, 7), integers(5)
    expect(row_sum(*sizes), [x, garbage], steps(schedule), x.sum(1))


@pytest.mark.parametrize("schedule", ROW_SUM_SCHEDULES[5::3])
def test_an_empty_reduction_runs_no_init(schedule):
    before = integers(5)
    expect(row_sum("?", "?"), [integers(5, 0), before], steps(schedule), before)


def test_an_accumulator_lives_across_the_whole_reduction():
    schedule = """split $r by [2, 2]; split $c by [2, 3]; reorder $c_0, $r_0, $c_1, $r_1
      cache_write @sum[0] local; reverse_compute_at @S_local at $r_0"""
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    expect(row_sum(4, 6), [x], steps(schedule), [15, 51, 87, 123])


@pytest.mark.parametrize("at", ["", "at $r", "at $c"])
def test_cache_write_fills_when_old_values_matter(at):
    x, s = integers(5, 7), integers(5)
    expect(row_sum(init=False), [x, s], steps(f"cache_write @sum[0] local {at}"), s + x.sum(1))


def test_cache_write_keeps_the_elements_that_are_skipped():
    program = function(
        {"X": "5", "Y": "10"}, nest("spread", {"i": 5}, copy("%X[%vi]", "%Y[%vi * 2]"))
    )
    x, y = integers(5), integers(10)
    wanted = y.copy()
    wanted[::2] = x
    expect(program, [x, y], steps("cache_write @spread[0] local"), wanted)


@pytest.mark.parametrize("size", [0, 1, 4, 10])
@pytest.mark.parametrize(
    "schedule",
    [
        "split $i by [?, 4]; reverse_compute_at @add at $i_0; parallel $i_0; vectorize $ax0",
        "split $i by [?, 4]; reverse_compute_at @add at $i_1",
        "split $j by [?, 4]; vectorize $j_1; compute_at @double at $j_1",
        "split $j by [3, ?]; compute_at @double at $j_0; parallel $j_0",
    ],
)
def test_placement_on_dynamic_sizes(schedule, size):
    x = integers(size)
    expect(chain("?"), [x], steps(schedule), 3 * x)


@pytest.mark.parametrize(
    "schedule",
    [
        "split $j by [?, 4]; compute_at @copy at $j_0; parallel $j_0",
        "split $j by [?, 4]; compute_at @copy at $j_1; vectorize $j_1",
        "split $j by [?, 4]; compute_at @copy at $j_1; compute_at @copy at $j_0",
        "split $i by [?, 4]; reverse_compute_at @blur at $i_0",
    ],
)
def test_placement_with_overlapping_tiles(schedule):
    x = integers(13)
    expect(blur(), [x], steps(schedule), x[:-2] + x[2:])


def test_reverse_compute_at_keeps_a_predicate():
    program = function(
        {"X": "7x7", "Y": "7x7"},
        nest("copy", {"i": 7, "j": 7}, copy("%X[%vi, %vj]", "%T[%vi, %vj]")),
        nest("lower", {"r": 7, "c": 7}, copy("%T[%vr, %vc]", "%Y[%vr, %vc]"), where="%c <= %r"),
        temporaries={"T": "7x7"},
    )
    x = integers(7, 7)
    expect(program, [x], steps("split $i by [?, 3]; reverse_compute_at @lower at $i_0"), np.tril(x))


def test_nested_blocks_move_whole_and_schedule_inside():
    inner = nest("inner", {"j": 4}, copy("%X[%vo * 4 + %vj]", "%T[%vo * 4 + %vj]"))
    program = function(
        {"X": "12", "Y": "12"},
        nest("outer", {"o": 3}, inner),
        nest("use", {"i": 12}, copy("%T[%vi]", "%Y[11 - %vi]")),
        temporaries={"T": "12"},
    )
    schedule = """split $i by [?, 8]; compute_at @outer at $i_0; parallel $i_0
      split $j by [?, 3]; cache_read @inner[0] local at $j_0; vectorize $j_1"""
    x = integers(12)
    expect(program, [x], steps(schedule), x[::-1])


@pytest.mark.parametrize("kind", ["parallel", "vectorize", "unroll"])
def test_an_update_in_place_has_independent_iterations(kind):
    program = function(
        {"A": "11"}, nest("B", {"i": 11}, combine("muli", "%A[%vi]", "%A[%vi]", "%A[%vi]"))
    )
    a = integers(11)
    expect(program, [a], steps(f"{kind} $i"), a * a)


def test_the_loop_that_carries_no_dependence_is_parallel():
    a = integers(6, 8)
    wanted = a.copy()
    for i in range(5):
        wanted[i + 1, :7] = wanted[i, 1:]
    expect(skew(), [a], steps("parallel $j"), wanted)


def test_fusing_two_negative_extents_runs_nothing():
    program = """func.func @f(%n: index, %m: index, %X: memref<1xindex>) {
      tir.for %i in %n { tir.for %j in %m { tir.store %n, %X[0] : memref<1xindex> } }
      return
    }"""
    expect(program, [np.int64(-2), np.int64(-3)], steps("fuse $i, $j"), [0])


def test_empty_loops():
    program = function({"E": "3x0"}, nest("e", {"a": 3, "b": 0}, "tir.store %zero, %E[%va, %vb]"))
    schedule = "fuse $a, $b; split $a_b_fused by [?, 32]; parallel $a_b_fused_0"
    expect(program, [integers(3, 0)], steps(schedule), np.zeros((3, 0)))


def test_a_reordered_maximum_keeps_nan():
    x = np.array([[1, 9, np.nan, 2], [1, 9, 3, 2]], np.float32)
    program = row_sum(2, 4, operator="maximumf", element="f32")
    schedule = "split $c by [2, 2]; reorder $c_1, $c_0, $r; vectorize $r"
    expect(program, [x], steps(schedule), x.max(1))
