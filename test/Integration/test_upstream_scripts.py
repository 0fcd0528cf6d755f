# RUN: %pytest %s
"""Scripts in upstream's style give through tir-run what they give through stock MLIR."""

import subprocess

import numpy as np
import pytest
import stock
from harness import Failed, integers, run, tool
from upstream_scripts import (
    BUFFERIZE,
    MATMUL,
    PAD,
    PROGRAMS,
    SCRIPTS,
    TILE,
    VECTORIZE_ALL,
    as_script,
    dense,
)

# What stock MLIR needs after a script, besides the passes of `stock.run`.
EXPAND = [
    "--canonicalize",
    "--lower-vector-mask",
    "--lower-vector-multi-reduction",
]
CASES = [(name, program) for name, (programs, _) in SCRIPTS.items() for program in programs]


def make_inputs(program):
    shapes = PROGRAMS[program][1]
    return [integers(*shape, dtype=np.float32, seed=i) for i, shape in enumerate(shapes)]


def run_stock(text, inputs):
    command = [stock.LLVM / "mlir-opt", "--transform-interpreter", *EXPAND]
    scheduled = subprocess.check_output(command, input=text, text=True)
    # Without its script, which is last.
    payload = scheduled[: scheduled.rindex("module attributes {transform")] + "}"
    rank = inputs[-1].ndim
    return stock.run(payload, [array.copy() for array in inputs], [rank], np.float32)[0]


@pytest.mark.parametrize(("name", "program"), CASES)
def test_result(name, program):
    text, inputs = PROGRAMS[program][0] + as_script(SCRIPTS[name][1]), make_inputs(program)
    (actual,) = run(text, inputs, flags=["--threads=3"])
    np.testing.assert_array_equal(actual, run_stock(text, inputs))


def test_a_whole_op_as_vectors():
    shapes = (33, 35), (35, 34), (33, 34)
    a, b, bias = (integers(*shape, dtype=np.float32, seed=i) for i, shape in enumerate(shapes))
    for steps in (VECTORIZE_ALL, MATMUL + "transform.structured.vectorize %mm : H"):
        (actual,) = run(dense(33, 35, 34) + as_script(steps), [a, b, bias])
        np.testing.assert_array_equal(actual, np.maximum(a @ b + bias, 0))
    with pytest.raises(Failed, match=r"vector<\S+>' is over the limit of 32768 elements; tile"):
        run(dense(512, 512, 512) + as_script(VECTORIZE_ALL))


def test_an_outlined_loop_is_no_entry():
    outline = '%f, %call = transform.loop.outline %k {func_name = "tiles"} : (H) -> (H, H)'
    text, (a, b, bias) = PROGRAMS["odd"][0] + as_script(TILE + outline), make_inputs("odd")
    np.testing.assert_array_equal(run(text, [a, b, bias])[0], np.maximum(a @ b + bias, 0))
    assert "func private @tiles(" in tool("tir-opt", "--tir-prepare-pipeline", stdin=text).stdout


def test_a_forall_on_a_gpu_is_reported():
    text = PROGRAMS["even"][0] + as_script(SCRIPTS["threads"][1])
    done = tool("tir-run", "-", "--target=cuda-emu", "--check", stdin=text)
    assert "matches the plain loops" in done.stdout
    assert done.stderr.count("warning: this scf.forall runs on the host") == 1


def test_a_file_that_can_be_read_only_once(tmp_path):
    (tmp_path / "program.mlir").write_text(PROGRAMS["even"][0])
    for steps in (TILE, '%mm = transform.tir.get_block "matmul" in %root'):
        flags = ["--schedule=-", "--check"]
        done = tool("tir-run", tmp_path / "program.mlir", *flags, stdin=as_script(steps))
        assert "matches the plain loops" in done.stdout, done.stderr


def test_check_compares_with_the_program_as_written():
    wrong = TILE + PAD.replace("[0.0 : f32, 0.0 : f32,", "[1.0 : f32, 1.0 : f32,")
    with pytest.raises(Failed, match="but the plain loops give"):
        run(PROGRAMS["odd"][0] + as_script(wrong), make_inputs("odd"), flags=["--check"])


def test_sizes_are_checked_before_the_script():
    a, b, bias = make_inputs("dynamic")
    text = PROGRAMS["dynamic"][0] + as_script(TILE)
    with pytest.raises(Failed, match=r"operands of linalg\.matmul do not fit"):
        run(text, [a[:, 1:].copy(), b, bias])


def test_a_script_that_bufferizes_neither_writes_arguments_nor_leaks():
    text = """!t = tensor<8x8xf32>
    func.func @main(%a: !t, %c: !t) -> !t {
      %own = memref.alloc() : memref<f32>
      func.call @use(%own) : (memref<f32>) -> ()
      memref.dealloc %own : memref<f32>
      %first = linalg.matmul ins(%a, %a : !t, !t) outs(%c : !t) -> !t
      %second = linalg.matmul ins(%first, %a : !t, !t) outs(%c : !t) -> !t
      return %second : !t
    }
    func.func private @use(%buffer: memref<f32>) { return }""" + as_script(MATMUL + BUFFERIZE)
    done = tool("tir-run", "-", "--check", stdin=text)
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["result 0", "check"]
    prepared = tool("tir-opt", "--tir-prepare-pipeline", stdin=text).stdout
    assert prepared.count("memref.alloc(") == prepared.count("memref.dealloc") + 1


def test_passes_are_registered_in_every_tool(tmp_path):
    text = PROGRAMS["odd"][0] + as_script(SCRIPTS["passes"][1])
    in_place = """func.func @main(%a: memref<4xf32>, %b: memref<4xf32>) {
      linalg.exp ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
      return
    }""" + as_script(SCRIPTS["passes"][1])
    assert '"generic"' in tool("tir-translate", "--tir-to-tvmscript", stdin=in_place).stdout
    done = tool("tir-compile", "-", "-o", tmp_path / "lib.so", stdin=text)
    assert done.returncode == 0, done.stderr
