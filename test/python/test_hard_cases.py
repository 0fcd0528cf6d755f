# RUN: %pytest %s
"""Schedules of the kinds that go wrong where labels are trusted."""

import numpy as np
import pytest
from samples import expect, parse, round_trips, whole

import tir_mlir as tvm
from tir_mlir import te
from tir_mlir.tir import Schedule, ScheduleError


def ints(*shape):
    return whole(*shape, dtype="int32")


def schedule(shapes, *stages):
    """A schedule on int32 buffers. Each stage is `name, extents, kinds, statement[, init]`.

    A buffer whose name starts with T is a temporary.
    """
    names = [name for name in shapes if not name.startswith("T")]
    lines = [f"{n} = T.alloc_buffer({s}, 'int32')" for n, s in shapes.items() if n not in names]
    for name, extents, kinds, statement, *init in stages:
        loops, iterators = (", ".join(letters[: len(kinds)]) for letters in ("xyz", "ijk"))
        lines += [f"for {loops} in T.grid(*{extents}):", f"  with T.block({name!r}):"]
        lines.append(f"    {iterators} = T.axis.remap({kinds!r}, [{loops}])")
        lines += [f"    with T.init(): {start}" for start in init] + [f"    {statement}"]
    parameters = ", ".join(f"{name}: T.Buffer({shapes[name]}, 'int32')" for name in names)
    return Schedule(parse(parameters, "\n".join(lines)))


def chain():
    n = te.var("n")
    x = te.placeholder((n,), "int32", "X")
    y = te.compute((n,), lambda i: x[i] * 3, "triple")
    return Schedule(te.create_prim_func([x, te.compute((n,), lambda i: y[i] - x[i], "minus")]))


def row_sum(start="0"):
    stage = ("sum", [4, 6], "SR", "S[i] += X[i, j]", f"S[i] = {start}")
    sch = schedule({"X": (4, 6), "S": (4,)}, stage)
    return sch, *sch.get_loops("sum")


def expect_row_sums(sch):
    for version in [sch.mod, *round_trips(sch.mod)]:
        sums = np.full(4, 12345, "int32")
        tvm.build(version, sanitize=True)(np.arange(24, dtype="int32").reshape(4, 6), sums)
        assert sums.tolist() == [15, 51, 87, 123]


@pytest.mark.parametrize("level", [0, 1])
def test_symbolic_sizes_under_reverse_compute_at(level):
    sch = chain()
    sch.reverse_compute_at("minus", sch.split(sch.get_loops("triple")[0], [None, 4])[level])
    built = tvm.build(sch.mod)
    for n in (0, 1, 4, 10):
        room = np.full(n + 8, 77, "int32")
        built(ints(n), room[:n])
        assert room.tolist() == [*(2 * ints(n)), *[77] * 8]


def test_a_producer_under_a_vectorized_loop():
    sch = chain()
    _, lane = sch.split(sch.get_loops("minus")[0], [None, 4])
    sch.vectorize(lane)
    sch.compute_at("triple", lane)
    expect(sch.mod, [ints(10)], 2 * ints(10))


def test_a_later_step_cannot_make_a_kind_untrue():
    sch = schedule({"A": (5, 5)}, ("shift", [4, 4], "SS", "A[i + 1, j + 1] = A[i, j]"))
    outer, inner = sch.get_loops("shift")
    sch.parallel(inner)
    with pytest.raises(ScheduleError, match="after this step, loop 'y' cannot run in parallel"):
        sch.reorder(inner, outer)


def test_an_accumulator_lives_across_its_reduction():
    sch, rows, columns = row_sum()
    (r0, r1), (c0, c1) = sch.split(rows, [2, 2]), sch.split(columns, [2, 3])
    sch.reorder(c0, r0, c1, r1)
    sch.reverse_compute_at(sch.cache_write("sum", 0, "local"), r0)
    expect_row_sums(sch)


def test_a_store_that_the_caller_sees_stays():
    sch = schedule(
        {"X": (3,), "Sq": (3,), "Neg": (3,)},
        ("square", [3], "S", "Sq[i] = X[i] * X[i]"),
        ("negate", [3], "S", "Neg[i] = 0 - Sq[i]"),
    )
    for step, block in [(sch.reverse_compute_inline, "negate"), (sch.compute_inline, "square")]:
        with pytest.raises(ScheduleError, match="writes Sq, which is an output"):
            step(block)


@pytest.mark.parametrize("value", ["TAcc[i, j]", "T.max(TAcc[i, j], 0)"])
def test_nothing_is_inlined_with_a_reduction(value):
    sch = schedule(
        {"X": (2, 3, 2), "O": (3, 2), "TAcc": (2, 3)},
        ("acc", [2, 3, 2], "SSR", "TAcc[i, j] += X[i, j, k]", "TAcc[i, j] = 0"),
        ("swap", [2, 3], "SS", f"O[j, i] = {value}"),
    )
    for step, block in [(sch.reverse_compute_inline, "swap"), (sch.compute_inline, "acc")]:
        with pytest.raises(ScheduleError, match='"acc" is a reduction'):
            step(block)
    sch.fuse_reduction_epilogue("acc", "swap")
    sums = ints(2, 3, 2).sum(2, dtype="int32").T.copy()
    expect(sch.mod, [ints(2, 3, 2)], np.maximum(sums, 0) if "max" in value else sums)


@pytest.mark.parametrize("factor", [None, 4])
def test_rfactor_at_its_boundaries(factor):
    sch, _, columns = row_sum()
    sch.rfactor(sch.split(columns, [None, factor])[1] if factor else columns, 0)
    expect_row_sums(sch)


def test_rfactor_adds_a_bias_once():
    sch, _, columns = row_sum("X[i, 0] * 100")
    sch.rfactor(sch.split(columns, [None, 4])[1], 1)
    expect(sch.mod, [ints(4, 6)], ints(4, 6).sum(1, dtype="int32") + ints(4, 6)[:, 0] * 100)


def test_a_copied_loop_keeps_its_binding():
    sch, rows, _ = row_sum()
    sch.bind(rows, "blockIdx.x")
    for block in (sch.decompose_reduction("sum", rows), "sum_update"):
        assert sch.get(sch.get_loops(block)[0]).thread_binding == "blockIdx.x"
    expect_row_sums(sch)


def test_one_thread_axis_bound_twice():
    sch = schedule({"M": (4, 4)}, ("one", [4, 4], "SS", "M[i, j] = 1"))
    outer, inner = sch.get_loops("one")
    sch.bind(outer, "threadIdx.x")
    with pytest.raises(ScheduleError, match=r"(?s)'y' cannot be bound.*has that index already"):
        sch.bind(inner, "threadIdx.x")


def test_threads_fill_shared_memory_together():
    sch = schedule({"X": (18,), "O": (16,)}, ("pair", [16], "S", "O[i] = X[i] + X[i + 2]"))
    group, thread = sch.split(sch.get_loops("pair")[0], [None, 4])
    sch.bind(group, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    fetch = sch.cache_read("pair", 0, "shared")
    sch.compute_at(fetch, thread)
    tile = sch.get_loops(fetch)[-1]
    assert sch.get(tile).extent == 6
    sch.bind(sch.split(tile, [None, 4])[1], "threadIdx.x")
    expect(sch.mod, [ints(18)], ints(18)[:16] + ints(18)[2:])


@pytest.mark.parametrize(("value", "is_alike"), [("X[j]", True), ("X[j] + i", False)])
def test_threads_may_write_one_value(value, is_alike):
    sch = schedule({"X": (4,), "O": (4,)}, ("all", [3, 4], "SS", f"O[j] = {value}"))
    threads = sch.get_loops("all")[0]
    for axis in ["blockIdx.x"] + ["threadIdx.x"] * (not is_alike):
        with pytest.raises(ScheduleError, match=r"writes O\[0\]"):
            sch.bind(threads, axis)
    if is_alike:
        sch.bind(threads, "threadIdx.x")


def test_a_reduction_across_threads():
    sch, _, columns = row_sum()
    with pytest.raises(ScheduleError, match=r"cannot be bound to blockIdx\.y"):
        sch.bind(columns, "blockIdx.y")
    sch.bind(sch.split(columns, [None, 4])[1], "threadIdx.x")
    expect_row_sums(sch)


@pytest.mark.parametrize("n", [15, -15, 2147483640])
def test_floor_division_near_the_ends(n):
    body = "R[0] = T.ceildiv(n, 7)\nR[1] = (n + 3) // 7\nR[2] = (n + 3) % 7"
    program = parse("n: T.int32, R: T.Buffer(3, 'int32')", body)
    expect(program, [n], np.array([-(-n // 7), (n + 3) // 7, (n + 3) % 7], "int32"))


@pytest.mark.parametrize("step", ["reorder", "rfactor", "vectorize"])
def test_nan_in_max(step):
    x, k = te.placeholder((4,), name="X"), te.reduce_axis((0, 4))
    sch = Schedule(te.create_prim_func([x, te.compute((1,), lambda _: te.max(x[k], k), "max")]))
    outer, inner = sch.split(sch.get_loops("max")[1], [2, 2])
    if step == "reorder":
        sch.reorder(inner, outer)
    else:
        partial = sch.rfactor(inner, 0)
    if step == "vectorize":
        sch.vectorize(sch.get_loops(partial)[-1])
    expect(sch.mod, [np.array([1, 9, np.nan, 2], "float32")], np.array([np.nan], "float32"))


def test_empty_loops():
    sch = schedule({"E": (3, 0)}, ("e", [3, 0], "SS", "E[i, j] = 1"))
    outer, inner = sch.split(sch.fuse(*sch.get_loops("e")), [None, 32])
    sch.bind(outer, "blockIdx.x")
    sch.bind(inner, "threadIdx.x")
    assert sch.get(outer).extent == 0
    room = np.zeros(64, "int32")
    tvm.build(sch.mod, sanitize=True)(room[:0].reshape(3, 0))
    assert not room.any()


def test_literals_survive_printing():
    body = """
        alias = k
        F[0] = F[1] == T.bool(False)
        X[0] = T.float32("-inf")
        X[1] = T.float32("nan")
        X[alias] = T.pow(X[3], T.float32(0.1))
    """
    program = parse("k: T.int32, F: T.Buffer(2, 'bool'), X: T.Buffer(4)", body)
    expect(program, [2], np.array([True, False]), np.array([-np.inf, np.nan, 0, 0], "float32"))


def test_a_legal_parallel_is_accepted():
    sch, rows, columns = row_sum()
    sch.decompose_reduction("sum", columns)
    with pytest.raises(ScheduleError, match=r"(?s)S\[0\] at y = 0.*'x' has independent iter"):
        sch.parallel(columns)
    sch.parallel(rows)
    expect_row_sums(sch)


def test_a_layout_is_one_to_one():
    sch = schedule(
        {"X": (8,), "H": (5,), "TW": (8,)},
        ("wide", [8], "S", "TW[i] = X[i] + 10"),
        ("narrow", [5], "S", "H[i] = TW[i]"),
    )
    with pytest.raises(ScheduleError, match=r"sends \[0\] and \[4\] to one place"):
        sch.transform_layout("wide", ("write", 0), lambda i: [i % 4])
    sch.transform_layout("wide", ("write", 0), lambda i: [i * 3 % 8])
    expect(sch.mod, [np.arange(8, dtype="int32")], np.arange(10, 15, dtype="int32"))


def test_a_skewed_dependence():
    sch = schedule({"A": (5, 5)}, ("skew", [4, 4], "SS", "A[i + 1, j] = A[i, j + 1]"))
    outer, inner = sch.get_loops("skew")
    with pytest.raises(ScheduleError, match=r"writes A\[1, 1\] at x = 0, y = 1 and reads it at"):
        sch.reorder(inner, outer)
    sch.parallel(inner)
    actual, wanted = ints(5, 5), ints(5, 5)
    for i in range(4):
        wanted[i + 1, :4] = wanted[i, 1:]
    tvm.build(sch.mod)(actual)
    np.testing.assert_array_equal(actual, wanted)


def test_a_reversal_cannot_be_merged():
    sch = schedule(
        {"A": (4,), "B": (4,), "C": (4,)},
        ("first", [4], "S", "B[i] = A[i]"),
        ("second", [4], "S", "C[i] = B[3 - i]"),
    )
    with pytest.raises(ScheduleError, match=r'"second" reads B\[2\] at x_m = 1.*"first" writes it'):
        sch.merge(*sch.get_loops("first"), *sch.get_loops("second"))


def test_colliding_stores_are_not_parallel():
    sch = schedule({"X": (8,), "O": (4,)}, ("half", [8], "S", "O[i // 2] = X[i]"))
    with pytest.raises(ScheduleError, match=r"writes O\[0\] at x = 0 and writes it at x = 1"):
        sch.parallel(*sch.get_loops("half"))


@pytest.mark.parametrize("step", ["cache_write", "parallel", "vectorize"])
def test_an_update_in_place(step):
    sch = schedule({"A": (7,), "C": (7,)}, ("add", [7], "S", "C[i] = C[i] * 2 + A[i]"))
    getattr(sch, step)(*(["add", 0, "local"] if step == "cache_write" else sch.get_loops("add")))
    actual = np.arange(7, dtype="int32")
    tvm.build(sch.mod, sanitize=True)(ints(7), actual)
    np.testing.assert_array_equal(actual, np.arange(7) * 2 + ints(7))


def test_a_recurrence_with_no_block():
    body = "for i, j in T.grid(4, 4):\n    A[i + 1, j] = A[i, j + 1]"
    sch = Schedule(parse("A: T.Buffer((5, 5))", body))
    with pytest.raises(ScheduleError, match="cannot run in parallel"):
        sch.parallel(sch.get_loop("i"))
    with pytest.raises(ScheduleError, match="would reverse a dependence"):
        sch.reorder(sch.get_loop("j"), sch.get_loop("i"))


def test_a_fused_loop_counts_to_2_to_the_32():
    body = """
        for i, j in T.grid(65536, 65536):
            with T.block("last"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.where(i == 65535 and j >= 65534)
                R[vj - 65534] = vi * 65536 + vj
    """
    sch = Schedule(parse("R: T.Buffer(2, 'int64')", body))
    assert sch.get(sch.fuse(*sch.get_loops("last"))).extent == 2**32
    last = np.zeros(2, "int64")
    tvm.build(sch.mod)(last)
    assert last.tolist() == [2**32 - 2, 2**32 - 1]
