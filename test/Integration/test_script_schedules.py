# RUN: %pytest %s
"""The default schedules of what upstream's scripts leave as linalg."""

import re

import numpy as np
import pytest
from harness import integers, run, run_on_gpus, tool
from upstream_scripts import MATMUL, PACK, SCRIPTS, as_script, dense

SCHEDULE = ["--tir-prepare-pipeline", "--tir-set-target=cpu=haswell", "--tir-auto-schedule"]


def schedule(sizes, steps):
    """The scheduled module, the text of each kernel by its name, and the remarks."""
    text = dense(*sizes) + as_script(steps)
    done = tool("tir-opt", *SCHEDULE, "--remarks-filter=tir-.*", stdin=text)
    kernels = re.findall(r"func\.func private @main_(\w+)(.*?)\n  }", done.stdout, re.DOTALL)
    return done.stdout, dict(kernels), done.stderr


def operands(m, k, n):
    a, b, bias = (integers(*shape, dtype=np.float32) for shape in ((m, k), (k, n), (m, n)))
    return [a, b, bias], np.maximum(a @ b + bias, 0)


def tile(loop, sizes):
    loops = 1 if loop == "forall" else len(sizes)
    return f"""{MATMUL} %tile, %loops:{loops} = transform.structured.tile_using_{loop} %mm
        tile_sizes {sizes} : (H) -> (H{", H" * loops})"""


@pytest.mark.parametrize("name", ["pad", "pack", "split_reduction"])
def test_a_contraction_keeps_its_rule(name):
    sizes = (37, 28, 43)
    module, _, remarks = schedule(sizes, SCRIPTS[name][1])
    assert re.search("has the (map and )?contraction( and map)? rules?;", remarks), remarks
    assert not re.search("row.*contraction", remarks), remarks
    inputs, expected = operands(*sizes)
    np.testing.assert_array_equal(run(module, inputs, flags=["--cpu=native"])[0], expected)
    for (actual,) in run_on_gpus(dense(*sizes) + as_script(SCRIPTS[name][1]), inputs):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dimension", [0, 1])
def test_the_halves_of_a_split_reduction_are_two_kernels(dimension):
    steps = SCRIPTS["split_reduction"][1].replace("dimension = 2", f"dimension = {dimension}")
    _, kernels, remarks = schedule((37, 28, 43), steps)
    assert len(kernels) == 2
    assert "has the contraction rule" in remarks


def test_an_operand_of_all_tiles_is_packed_before_the_loop():
    module, _, _ = schedule((37, 29, 43), tile("for", [6]))
    hoisted = tool("tir-opt", "--tir-place-buffers", "--tir-hoist-constants", stdin=module).stdout
    before, inside = hoisted.split("scf.for")
    assert "call @main_matmul_full_pack" in before
    assert "_pack" not in inside
    inputs, expected = operands(37, 29, 43)
    np.testing.assert_array_equal(run(module, inputs, flags=["--cpu=native"])[0], expected)


def test_zeros_that_are_padded_with_zeros_need_no_test():
    _, kernels, _ = schedule((37, 28, 43), PACK)
    start = re.search(r'tir\.block "generic_init".*?tir\.store', kernels["generic"], re.DOTALL)
    assert "scf.if" not in start[0]


def test_a_register_tile_takes_its_rows_from_one_stored_tile():
    _, kernels, _ = schedule((192, 64, 64), PACK)
    assert "tir.for unrolled %d3" in kernels["generic"]
    assert "tir.for unrolled %d0" not in kernels["generic"]


@pytest.mark.parametrize("sizes", [(37, 29, 43), ("?", "?", "?")], ids=str)
def test_full_tiles_have_a_kernel_of_static_sizes(sizes):
    _, kernels, remarks = schedule(sizes, tile("for", [8, 16, 4]))
    assert "outside any kernel" not in remarks
    assert "memref<8x16xf32" in kernels["matmul_full"]
    assert "memref<?" not in kernels["matmul_full"]
    # The others are known to be no larger.
    assert "memref<?x?xf32" in kernels["matmul"]
    assert "tir.for parallel" not in kernels["matmul"]


def test_full_tiles_and_others_on_a_gpu():
    inputs, expected = operands(11, 5, 19)
    for (actual,) in run_on_gpus(dense(11, 5, 19) + as_script(SCRIPTS["fuse_into"][1]), inputs):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("loop", "has_threads"), [("for", True), ("forall", False)])
def test_a_kernel_has_threads_unless_its_loop_has(loop, has_threads):
    _, kernels, _ = schedule((512, 512, 512), tile(loop, [256, 256]))
    assert ("tir.for parallel" in kernels["matmul"]) == has_threads


def test_a_tile_of_a_temporary_is_apart_from_the_result_of_a_call():
    text = """!t = memref<64xf32>
    func.func private @produce(%x: !t) -> !t { return %x : !t }
    func.func @main(%x: !t) {
      %whole = memref.alloca() : memref<128xf32>
      %tile = memref.subview %whole[0][64][1] : memref<128xf32> to memref<64xf32, strided<[1]>>
      %given = call @produce(%x) : (!t) -> !t
      linalg.exp ins(%given : !t) outs(%tile : memref<64xf32, strided<[1]>>)
      return
    }"""
    assert "call @main_exp" in tool("tir-opt", *SCHEDULE, stdin=text).stdout
    # Now the call may return the temporary itself.
    shared = text.replace(
        "%given = call @produce(%x)",
        "%view = memref.cast %tile : memref<64xf32, strided<[1]>> to !t\n"
        "%given = call @produce(%view)",
    )
    done = tool("tir-opt", *SCHEDULE, stdin=shared)
    assert 'tir.block "exp"' in done.stdout
    assert "call @main_exp" not in done.stdout


def test_a_script_that_frees_only_some_buffers_does_not_leak():
    text = dense(37, 29, 43) + as_script(SCRIPTS["promote"][1])
    prepared = tool("tir-opt", "--tir-prepare-pipeline", stdin=text).stdout
    assert prepared.count("memref.alloc(") == prepared.count("memref.dealloc") + 1
    inputs, expected = operands(37, 29, 43)
    np.testing.assert_array_equal(run(text, inputs)[0], expected)
