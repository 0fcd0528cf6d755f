# RUN: %pytest %s
"""Bound loops whose extents come from data build for a GPU, and give what plain loops give."""

import itertools
import warnings

import numpy as np
import pytest

import tir_mlir as tvm

SOURCE = """@T.prim_func
def f(n: T.Buffer(12, "{dtype}"), X: T.Buffer((20, 6), "int32"), Y: T.Buffer((12, 6), "int32")):
    for row in range(12):
        for k, column in T.grid({extent}, 6):
            with T.block("Y"):
                vr, vc = T.axis.remap("SS", [row, column])
                vk = T.axis.reduce(20, k)
                Y[vr, vc] += X[vk, 5 - vc] * (vr + 1)
"""
LENGTHS = [3, 0, 20, 1, 0, 0, 0, 0, -4, 7, 19, 2]
X = np.random.default_rng(0).integers(-99, 99, (20, 6), np.int32)


def check(module, dtype, count):
    y, lengths = np.ones((12, 6), np.int32), np.array(LENGTHS, dtype)
    tvm.build(module, "cuda-emu", sanitize=True)(lengths, X, y)
    sums = [X[: max(count(n, row), 0), ::-1].sum(0) * (row + 1) for row, n in enumerate(LENGTHS)]
    np.testing.assert_array_equal(y, np.array(sums) + 1)


EXTENTS = {
    "n[row]": lambda n, _: n,
    "n[row] // 2 + row % 3": lambda n, row: n // 2 + row % 3,
    "row * row // 7": lambda _, row: row * row // 7,
}


@pytest.mark.parametrize(
    ("extent", "dtype", "way"),
    [
        *itertools.product(EXTENTS, ["int32"], ["together", "whole rows", "sums"]),
        ("row * row // 7", "int32", "ahead"),
        ("n[row]", "int64", "together"),
        ("n[row]", "int8", "together"),
    ],
)
def test_a_shared_cache_in_rows_of_different_lengths(extent, dtype, way):
    sch = tvm.tir.Schedule(tvm.script.from_source(SOURCE.format(extent=extent, dtype=dtype)))
    row, k, column = sch.get_loops("Y")
    block, row = sch.split(row, [None, 4])
    sch.bind(block, "blockIdx.x")
    sch.bind(row, "threadIdx.y")
    if way == "sums":
        k, lane = sch.split(k, [None, 4])
        sch.bind(lane, "threadIdx.z")
    copy = sch.cache_read("Y", "X", "shared", at=row if way == "whole rows" else k)
    sch.bind(column, "threadIdx.x")
    sch.bind(sch.get_loops(copy)[-1], "threadIdx.x")
    if way == "ahead":
        sch.annotate(k, "pipeline_stages", 3)
    # No loop may lose its threads.
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check(sch.mod, dtype, EXTENTS[extent])


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
@pytest.mark.parametrize("axes", ["yxz", "xzy"])
def test_an_extent_from_data_takes_only_the_threads_that_are_left(axes, dtype):
    sch = tvm.tir.Schedule(tvm.script.from_source(SOURCE.format(extent="n[row]", dtype=dtype)))
    for loop, axis in zip(sch.get_loops("Y"), axes, strict=True):
        sch.bind(loop, f"threadIdx.{axis}")
    check(sch.mod, dtype, EXTENTS["n[row]"])


def test_a_shared_tile_that_is_too_large_once_each_row_has_its_own():
    module = tvm.script.from_source("""@T.prim_func
def f(n: T.Buffer(12, "int32"), R: T.Buffer((12, 4), "int32")):
    for row in T.thread_binding(12, thread="threadIdx.y"):
        for k in range(n[row]):
            with T.block("step"):
                S = T.alloc_buffer(8000, "int32", scope="shared")
                for i, lane in T.grid(2000, 4):
                    S[i * 4 + lane] = i + k
                for column in T.thread_binding(4, thread="threadIdx.x"):
                    R[row, column] += S[column * 2000]
""")
    lengths, result = np.arange(12, dtype=np.int32) % 3, np.zeros((12, 4), np.int32)
    tvm.build(module, "cuda-emu", sanitize=True)(lengths, result)
    np.testing.assert_array_equal(
        result, lengths[:, None] * np.arange(4) * 500 + (lengths == 2)[:, None]
    )


def test_a_temporary_whose_size_comes_from_data_leaves_its_loop_to_the_host():
    module = tvm.IRModule.from_mlir("""func.func @f(%N: memref<3xindex>, %R: memref<3x4xindex>) {
      tir.for bound "blockIdx.x" %b in 3 {
        %n = tir.load %N[%b] : memref<3xindex>
        %S = tir.alloc_buffer "S" shared(%n) : memref<?xindex>
        tir.for bound "threadIdx.x" %i in %n { tir.store %i, %S[%n - 1 - %i] : memref<?xindex> }
        tir.for bound "threadIdx.x" %i in 4 {
          %x = tir.load %S[%i] : memref<?xindex>
          tir.store %x, %R[%b, %i] : memref<3x4xindex> } }
      return }""")
    with pytest.warns(Warning, match="loop 'b' runs in order, .* its size must be known"):
        function = tvm.build(module, "cuda-emu", sanitize=True)
    sizes, result = np.array([4, 300, 9]), np.zeros((3, 4), np.int64)
    function(sizes, result)
    np.testing.assert_array_equal(result, sizes[:, None] - 1 - np.arange(4))


def test_a_barrier_in_a_while_loop_makes_the_threads_run_in_order():
    module = tvm.IRModule.from_mlir("""func.func @f(%N: memref<3xindex>, %R: memref<3x4xindex>) {
      %zero = arith.constant 0 : index
      tir.for bound "threadIdx.y" %r in 3 {
        %n = tir.load %N[%r] : memref<3xindex>
        %last = scf.while (%k = %zero) : (index) -> index {
          %goes = arith.cmpi slt, %k, %n : index
          scf.condition(%goes) %k : index
        } do { ^bb0(%k: index):
          %S = tir.alloc_buffer "S" shared : memref<4xindex>
          tir.for bound "threadIdx.x" %i in 4 {
            %x = tir.index %k * 10 + %i
            tir.store %x, %S[3 - %i] : memref<4xindex> }
          tir.for bound "threadIdx.x" %i in 4 {
            %x = tir.load %S[%i] : memref<4xindex>
            tir.store %x, %R[%r, %i] : memref<3x4xindex> }
          %next = tir.index %k + 1
          scf.yield %next : index } }
      return }""")
    with pytest.warns(Warning, match="runs in order, .* needs a barrier inside"):
        function = tvm.build(module, "cuda-emu", sanitize=True)
    counts, result = np.array([1, 5, 2]), np.zeros((3, 4), np.int64)
    function(counts, result)
    np.testing.assert_array_equal(result, counts[:, None] * 10 - 7 - np.arange(4))
