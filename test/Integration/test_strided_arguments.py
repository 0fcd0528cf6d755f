# RUN: %pytest %s
"""Strided memrefs as arguments and results, from tir-run, Python and C."""

import functools
import re

import numpy as np
import pytest
from harness import EMULATED, Failed, integers, run, tool
from libraries import Library, describe, numbers

import tir_mlir

ANY = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
ROWS = "memref<?x?xf32, strided<[?, 1], offset: ?>>"
FIXED = "memref<5x19xf32, strided<[2, 12], offset: 7>>"


def twice(source, dest):
    return f"""func.func @main(%x: {source}, %y: {dest}) {{
      linalg.add ins(%x, %x : {source}, {source}) outs(%y : {dest})
      return
    }}"""


@functools.cache
def build(text):
    return tir_mlir.build(tir_mlir.IRModule.from_mlir(text))["main"]


@pytest.fixture(scope="module", params=["jit", "c", "loaded"])
def compiled(request, tmp_path_factory):
    """Gives a function for a program, and what that raises."""

    @functools.cache
    def get(text):
        if request.param == "jit":
            return build(text)
        folder = tmp_path_factory.mktemp("library")
        library = Library(folder, text)
        if request.param == "c":
            return functools.partial(library, "main")
        return tir_mlir.runtime.load_module(next(folder.glob("*.so")))["main"]

    return get


def room():
    return integers(40, 60, dtype=np.float32)


VIEWS = [
    lambda a: a[3:8, 1:20],
    lambda a: a[:19, :5].T,
    lambda a: a[9::-2, 56::-3],
    lambda a: a[30:35, 2:40:2],
]


def test_any_strides(compiled):
    function = compiled(twice(ANY, ANY))
    for read in [*VIEWS, lambda a: np.broadcast_to(a[0, :19], (5, 19))]:
        for write in VIEWS:
            x, actual, expected = read(room() + 50), room(), room()
            function(x, write(actual))
            write(expected)[...] = 2 * x
            np.testing.assert_array_equal(actual, expected)
    function(room()[:0, ::2], room()[:0, :30])


def test_static_strides_and_offset(compiled):
    function = compiled(twice(ROWS, FIXED))
    x, actual = room()[3:8, 1:20], np.zeros((19, 12), np.float32)
    function(x, actual[:, 1:11:2].T)
    np.testing.assert_array_equal(actual[:, 1:11:2].T, 2 * x)
    assert not actual[:, ::2].any()
    with pytest.raises((Failed, ValueError), match=r"needs the strides .2, 12., and .*19, 1"):
        function(x, np.zeros((5, 19), np.float32))
    with pytest.raises((Failed, ValueError), match=r"needs the strides .\?, 1., and .*1, 60"):
        function(room()[:19, :5].T, actual[:, 1:11:2].T)


def test_views_of_one_array(compiled):
    function = compiled(twice(ANY, ANY))
    for read, write in [
        (np.s_[:, :30], np.s_[:, 30:]),
        (np.s_[:, 1::2], np.s_[:, ::2]),
        (np.s_[::2], np.s_[::-2]),
        (np.s_[5:9, 50:], np.s_[6:10, 3:13]),
    ]:
        actual, expected = room(), room()
        function(actual[read], actual[write])
        expected[write] = 2 * expected[read]
        np.testing.assert_array_equal(actual, expected)


def test_no_overlap_is_missed():
    function, rng, accepted = build(twice(ANY, ANY)), np.random.default_rng(0), 0
    memory = np.zeros(400, np.float32)
    for _ in range(3000):
        shape, period = rng.integers(1, 4, 2), rng.integers(1, 12)
        strides = rng.integers(-3, 4, (2, 2)) * rng.permutation([4, 4 * period])
        x, y = (
            np.lib.stride_tricks.as_strided(memory[200 + rng.integers(-6, 7) :], shape, each)
            for each in strides
        )
        places = np.indices(shape).reshape(2, -1).T @ strides[1]
        try:
            function(x, y)
        except (tir_mlir.error.TVMError, ValueError) as error:
            assert "overlap" in str(error)
        else:
            accepted += 1
            assert not np.shares_memory(x, y) and len(set(places)) == y.size
    assert accepted > 1000


def test_overlaps_are_named(compiled):
    function, a = compiled(twice(ANY, ANY)), room()
    errors = Failed, tir_mlir.error.TVMError
    with pytest.raises(errors, match="arguments arg0 and arg1 overlap"):
        function(a[:, :31], a[:, 29:])
    with pytest.raises(errors, match="the strides of argument arg1 let its elements overlap"):
        function(room(), np.lib.stride_tricks.as_strided(a, strides=(4, 4)))
    np.testing.assert_array_equal(a, room())


def test_pytorch_views():
    torch = pytest.importorskip("torch")
    x, y = torch.from_numpy(room()), torch.zeros(60, 80)
    build(twice(ANY, ANY))(x, y[:, 1::2].T)
    assert torch.equal(y[:, 1::2].T, 2 * x) and not y[:, ::2].any()


def test_a_strided_result_is_a_dense_copy():
    result = "memref<2x3xf32, strided<[?, ?], offset: ?>>"
    text = f"""func.func @main(%x: {ANY}) -> {result} {{
      %r = memref.subview %x[1, 2] [2, 3] [2, 3] : {ANY} to {result}
      return %r : {result}
    }}"""
    x = VIEWS[2](room())
    np.testing.assert_array_equal(build(text)(x), x[1:4:2, 2:9:3])


@pytest.mark.parametrize("flags", [["--check"], EMULATED], ids=["cpu", "emulator"])
def test_tir_run_lays_arrays_out(flags):
    x = room()[:5, :19]
    backward = "memref<?x19xf32, strided<[?, -2]>>"
    np.testing.assert_array_equal(run(twice(backward, FIXED), [x], flags=flags)[0], 2 * x)


def test_strided_rows_reach_the_kernels():
    text = f"""func.func @main(%a: {ROWS}, %b: {ROWS}, %c: {ROWS}) {{
      linalg.matmul ins(%a, %b : {ROWS}, {ROWS}) outs(%c : {ROWS})
      return
    }}"""
    flags = ["--tir-prepare-pipeline", "--tir-auto-schedule", "--remarks-filter=tir-.*"]
    assert "has the contraction rule" in tool("tir-opt", *flags, stdin=text).stderr
    a, actual, expected = room(), room(), room()
    build(text)(a[:33, 5:22], actual[:17, :29], actual[:33, 30:59])
    expected[:33, 30:59] += a[:33, 5:22] @ a[:17, :29]
    np.testing.assert_array_equal(actual, expected)


def test_a_caller_that_repeats_elements_keeps_its_order():
    text = f"""func.func private @add(%x: memref<?x?xf32>, %y: {ANY}) {{
      linalg.add ins(%x, %y : memref<?x?xf32>, {ANY}) outs(%y : {ANY})
      return
    }}
    func.func @main(%x: memref<?x?xf32>, %y: memref<1xf32>, %step: index) {{
      %c40 = arith.constant 40 : index
      %c60 = arith.constant 60 : index
      %all = memref.reinterpret_cast %y to offset: [%step], sizes: [%c40, %c60],
          strides: [%step, %step] : memref<1xf32> to {ANY}
      call @add(%x, %all) : (memref<?x?xf32>, {ANY}) -> ()
      return
    }}"""
    total = np.zeros(1, np.float32)
    build(text)(room(), total, 0)
    assert total[0] == room().sum()


@pytest.mark.parametrize(
    ("given", "view", "dense"),
    [
        ("2x2", "memref.cast %x : GIVEN to VIEW", "memref<2x2xf32>"),
        ("?x?", "memref.cast %x : GIVEN to VIEW", "memref<?x?xf32>"),
        (
            "2x2",
            "memref.collapse_shape %x [[0, 1]] : GIVEN into VIEW",
            "memref<4xf32, strided<[?], offset: ?>>",
        ),
    ],
)
def test_a_view_that_claims_a_layout(given, view, dense):
    source = f"memref<{given}xf32, strided<[?, ?], offset: ?>>"
    fill = build(f"""func.func @main(%x: {source}) {{
      %view = {view.replace("GIVEN", source).replace("VIEW", dense)}
      %one = arith.constant 1.0 : f32
      linalg.fill ins(%one : f32) outs(%view : {dense})
      return
    }}""")
    memory = np.zeros((4, 4), np.float32)
    for wrong in (memory[1:3, :2], memory[1].reshape(2, 2).T, memory[1].reshape(2, 2)[::-1]):
        with pytest.raises(tir_mlir.error.CheckError, match=r"stride|follow each other"):
            fill(wrong)
    fill(memory[1].reshape(2, 2))
    assert memory.sum() == memory[1].sum() == 4


def test_impossible_strides(tmp_path):
    library = Library(tmp_path, twice(ANY, ANY))
    with pytest.raises(Failed, match=re.escape("has the impossible strides [4611686018427387904")):
        library("main", describe(room(), strides=numbers(2**62, 1)), room())
