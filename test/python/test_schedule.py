# RUN: %pytest %s
import gc
import subprocess

import numpy as np
import pytest
from samples import add, expect, mm_relu, parse, whole

import tir_mlir as tvm
from tir_mlir.tir import Schedule, ScheduleError


def tiled():
    sch = Schedule(mm_relu)
    i, j, k = sch.get_loops(block=sch.get_sblock(name="Y", func_name="main"))
    i0, i1 = sch.split(loop=i, factors=[None, 3])
    j0, j1 = sch.split(j, [None, np.int64(8)])
    sch.reorder(j0, i0, k, i1, j1)
    sch.unroll(i1)
    sch.vectorize(j1)
    pack = sch.cache_read("Y", "B", "local")
    sch.compute_at(pack, j0, preserve_unit_loops=True)
    sch.fuse(*sch.get_loops(pack)[1:])
    sch.reverse_compute_at("C", i0)
    sch.cache_write("C", write_buffer_index=0, storage_scope="shared", at=i0)
    sch.decompose_reduction("Y", k)
    sch.parallel(j0)
    return sch


@pytest.mark.parametrize("sizes", [(7, 5, 19), (0, 2, 3)])
def test_every_method(sizes):
    a, b = whole(*sizes[:2]), whole(*sizes[1:])
    expect(tiled().mod, [a, b], np.maximum(a @ b, 0))


def test_a_trace_replays_in_three_ways(tmp_path):
    sch = tiled()
    replayed, printed, names = Schedule(mm_relu), Schedule(mm_relu), {"tir": tvm.tir}
    sch.trace.apply_to_schedule(replayed, remove_postproc=False)
    exec(str(sch.trace), names)
    names["apply_trace"](printed)
    (tmp_path / "all.mlir").write_text(
        Schedule(mm_relu).mod.mlir().rstrip().removesuffix("}") + sch.trace.mlir() + "}"
    )
    command = ["tir-translate", "--tir-to-tvmscript", tmp_path / "all.mlir"]
    translated = subprocess.check_output(command, text=True)
    assert replayed.mod.script() == printed.mod.script() == translated == sch.mod.script()
    assert "l4, l5 = sch.split(loop=l1, factors=[None, 3])" in sch.trace.as_python()


def test_a_trace_that_does_not_fit_changes_nothing():
    other = Schedule(add)
    with pytest.raises(ScheduleError):
        tiled().trace.apply_to_schedule(other)
    assert other.trace.as_python() == []


def test_a_refusal_leaves_the_schedule_usable():
    sch = Schedule(mm_relu)
    i, _, k = sch.get_loops("Y")
    with pytest.raises(
        ScheduleError, match=r"(?s)'r' cannot run in parallel\n +for i, j, r.*writes Y"
    ):
        sch.parallel(k)
    for call in (
        lambda: sch.split(i, [None, 2**70]),
        lambda: sch.split(i, [None, -1]),
        lambda: sch.split(i, []),
        lambda: sch.fuse(),
        lambda: sch.get_block("Z"),
        lambda: sch.cache_read("Y", 5, "local"),
        lambda: sch.cache_read("Y", "Z", "local"),
        lambda: sch.cache_write("Y", 0, "texture"),
        lambda: sch.work_on("other"),
    ):
        with pytest.raises(ScheduleError):
            call()
    with pytest.raises(TypeError, match="expected a loop"):
        sch.parallel(sch.get_block("Y"))
    tvm.ir.assert_structural_equal(sch.mod["main"], mm_relu)
    sch.parallel(i)


def test_handles():
    sch = Schedule(add)
    i, j = sch.get_loops("C")
    copy = sch.copy()
    later, _ = sch.split(i, [2, 2])
    with pytest.raises(ScheduleError, match="'i' is dead"):
        sch.unroll(i)
    copy.split(j, [3, 1])
    for foreign in (later, Schedule(add).get_loops("C")[0]):
        gc.collect()
        with pytest.raises(ScheduleError, match="another schedule"):
            copy.unroll(foreign)
    module, trace = sch.mod, sch.trace
    del sch
    gc.collect()
    copy.unroll(i)
    assert "i_0, i_1, j in T.grid(2, 2, 3)" in module.script()
    assert "i in T.unroll(4)" in copy.mod.script()
    assert "transform.tir.split" in trace.mlir()


def test_work_on():
    sch = Schedule(tvm.IRModule({"first": add, "second": add}))
    with pytest.raises(ScheduleError, match="fits 2 block"):
        sch.get_block("C")
    sch.work_on("second")
    sch.unroll(sch.get_loops("C")[0])
    assert ["T.unroll" in f.script() for f in sch.mod.functions.values()] == [False, True]


def test_look_ups():
    sch = Schedule(mm_relu)
    sch.cache_read("Y", 0, "local")

    def names(blocks):
        return [sch.get(block).name_hint for block in blocks]

    assert names(sch.get_child_blocks("root")) == ["A_local", "Y", "C"]
    assert names(sch.get_child_blocks(sch.get_loops("C")[0])) == ["C"]
    assert names(sch.get_producers("Y") + sch.get_consumers("Y")) == ["A_local", "C"]
    assert names(sch.get_output_blocks("root")) == ["C"]
    assert names(sch.get_child_blocks(sch.blockize(["A_local", "Y"]))) == ["A_local", "Y"]
    assert sch.get_loops("root") == []
    block = sch.get("Y")
    assert [each.is_reduce for each in block.iter_vars] == [False, False, True]
    assert block.writes == [("Y", (None, None), "float32")]


def test_a_parameter_changes_its_layout():
    sch = Schedule(add)
    sch.transform_layout("C", "C", lambda i, j: [j // 2, i, j % 2], pad_value=7)
    a, b = whole(4, 3), whole(4, 3, seed=1)
    padded = np.pad(a + b, [(0, 0), (0, 1)], constant_values=7)
    expect(sch.mod, [a, b], padded.reshape(4, 2, 2).transpose(1, 0, 2).copy())
    with pytest.raises(ScheduleError, match="multiply by a constant"):
        sch.transform_layout("C", "A", lambda i, j: [i * j])


def test_the_analysis_has_a_budget():
    body = "for i, j in T.grid(64, 64):" + "".join(
        f"\n    A[i * 1024 + {k}, j] = A[i * 1024 + {k + 512}, j]" for k in range(400)
    )
    sch = Schedule(parse("A: T.Buffer((65536, 64))", body))
    with pytest.raises(ScheduleError, match="ran out of its budget"):
        sch.parallel(sch.get_loop("i"))
