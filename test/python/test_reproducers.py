# RUN: %pytest %s
"""`tir-opt` repeats any compile from the pipeline that was printed for it."""

import pickle

import numpy as np
import pytest
import tuning

import tir_mlir
from tir_mlir import graph, ops

TARGETS = ["llvm", "cuda", "cuda-emu"]
GATHER = """
@T.prim_func
def gather(A: T.Buffer((9,), "float32"), I: T.Buffer((5,), "int32"), B: T.Buffer((5,), "float32")):
    for i in T.parallel(5):
        B[i] = A[I[i]]
"""
# The entry is private, and takes a shape.
SHAPES = """func.func private @count(%shape: !shape.shape) -> !shape.size {
  %count = shape.num_elements %shape : !shape.shape -> !shape.size
  return %count : !shape.size
}"""


def reproduce(text):
    done = tuning.tool("tir-opt", "--run-reproducer", input=text)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip()


@pytest.fixture
def dumps(tmp_path, monkeypatch):
    """Reproduces all that has been dumped, and returns the results of lowering."""
    monkeypatch.setenv("TIR_MLIR_DUMP_DIR", str(tmp_path / "dumps"))
    monkeypatch.setenv("TIR_MLIR_CACHE_DIR", str(tmp_path / "cache"))

    def check():
        lowered = []
        for result in sorted((tmp_path / "dumps").glob("*.out.mlir")):
            start = result.with_name(result.name.replace(".out", ""))
            assert reproduce(start.read_text()) == result.read_text().rstrip(), start
            lowered += [result.read_text().rstrip()] * result.name.startswith("lower-")
        return lowered

    return check


def attend(x):
    return ops.softmax(x @ ops.transpose(x, 0, 1), -1) @ x


@pytest.mark.parametrize("target", TARGETS)
def test_the_pipeline_of_a_built_module(target, dumps):
    built = tir_mlir.build(tir_mlir.script.from_source(GATHER), target)
    [compiled] = dumps()
    assert "llvm.func @_tir_call_" in compiled
    assert reproduce(built.get_source("reproducer")) == compiled
    assert built.get_source("mlir").rstrip() == compiled


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
def test_the_pipeline_of_a_graph(target, dumps):
    captured, x = graph(attend, target=target, symbolic={"x": [0]}), np.ones((5, 8), "f")
    np.testing.assert_allclose(captured(x), x, rtol=1e-6)
    reproducer = captured.get_source("reproducer", x)
    assert "tir-import" in reproducer
    assert reproduce(reproducer) in dumps()
    assert reproduce(reproducer) == captured.get_source("mlir", x).rstrip()


def test_an_exported_library(tmp_path, dumps):
    tir_mlir.build(tuning.matmul(3, 4, 5)).export_library(tmp_path / "libkernel.so")
    assert len(dumps()) >= 1


def test_the_candidates_of_the_tuner(tmp_path, dumps):
    module = tir_mlir.IRModule.from_mlir(tuning.matmul_text(8, 8, 16))
    tir_mlir.tune(module, trials=2, database=tmp_path / "tuning.jsonl")
    assert len(dumps()) >= 3


@pytest.mark.parametrize(
    ("name", "flags", "compiles"),
    [
        ("tir-run", ["--check", "--profile", "--threads=1"], 2),
        ("tir-run", ["--target=cuda-emu", "--sanitize"], 1),
        ("tir-compile", ["-o", "kernel.o", "--cpu=neoverse-n1"], 1),
        ("tir-compile", ["-o", "kernel.o", "--target=cuda", "--chip=sm_90"], 1),
    ],
)
def test_the_tools(name, flags, compiles, tmp_path, dumps):
    (tmp_path / "a b.mlir").write_text(tuning.matmul_text(3, 4, 5))
    done = tuning.tool(name, "a b.mlir", "--reproducer=whole.mlir", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    lowered = dumps()
    assert len(lowered) == compiles
    assert reproduce((tmp_path / "whole.mlir").read_text()) in lowered


def test_a_private_entry_on_shapes(tmp_path, dumps):
    flags = ["--entry=count", "-o", "kernel.o", "--reproducer=-"]
    done = tuning.tool("tir-compile", "-", *flags, input=SHAPES, cwd=tmp_path)
    assert [reproduce(done.stdout)] == dumps()


def test_a_compile_that_fails_fails_again(tmp_path):
    text = """func.func @f(%A: memref<4xf32>, %x: f32) {
      tir.for %i in 5 { tir.store %x, %A[%i] : memref<4xf32> }
      return
    }"""
    first = tuning.tool("tir-run", "-", "--reproducer=whole.mlir", input=text, cwd=tmp_path)
    again = tuning.tool("tir-opt", "--run-reproducer", tmp_path / "whole.mlir")
    assert first.returncode == again.returncode == 1
    assert first.stderr.splitlines()[0] == again.stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("tir-run", ["--reproducer=in.mlir"], "would replace the input"),
        ("tir-run", ["--reproducer=x.npy", "--input=x.npy"], "would replace the input"),
        ("tir-run", ["--reproducer=y.npy", "--output=y.npy"], "two outputs"),
        ("tir-compile", ["--reproducer=a.so", "-o", "a.so"], "two outputs"),
        ("tir-compile", ["--reproducer=no/r.mlir", "-o", "a.so"], "no/r.mlir"),
    ],
)
def test_a_reproducer_replaces_no_other_file(name, flags, message, tmp_path):
    (tmp_path / "in.mlir").write_text(tuning.matmul_text())
    np.save(tmp_path / "x.npy", np.ones(1))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = tuning.tool(name, "in.mlir", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_folder_for_dumps_that_cannot_be_made(tmp_path, monkeypatch):
    module = tuning.matmul()
    (tmp_path / "file").touch()
    monkeypatch.setenv("TIR_MLIR_DUMP_DIR", str(tmp_path / "file"))
    with pytest.raises(tir_mlir.error.DiagnosticError, match="TIR_MLIR_DUMP_DIR"):
        tir_mlir.build(module)


def test_options_are_values():
    options = tir_mlir._core.CompileOptions(target="cuda", tuning_db=b"/a {b\xff", sanitize=True)
    assert {options: 1}[pickle.loads(pickle.dumps(options))] == 1
    assert options.replace(chip="") == options != options.replace(chip="sm_90")
    assert options.replace(target="llvm").is_for_cpu
    assert not options.is_for_cpu
    with pytest.raises(TypeError, match="no option fast-math"):
        options.replace(fast_math=True)
