# RUN: %pytest %s
"""Programs in the style of upstream's GPU tests. test_driver.py runs them on `cuda` too."""

import numpy as np
import pytest
from gpu_programs import DEVICE, HOST, REGISTER, RIGHT, WRONG, X, add_one, program
from harness import EMULATED, Failed, need_toolkit, run, run_on_gpus, tool
from libraries import Library

PRINT = "func.func private @printMemrefF32(!u)"


@pytest.mark.parametrize("name", RIGHT)
def test_values(name):
    text, expected = RIGHT[name]
    for outputs in run_on_gpus(text, [X], flags=["--check"], outputs=len(expected)):
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize("name", WRONG)
def test_a_stray_access_fails_the_call(name):
    text, message = WRONG[name]
    with pytest.raises(Failed, match=rf"^program.mlir:\d+:\d+: error: .*{message}"):
        run(text, [X], flags=["--target=cuda-emu"], outputs=0)


def test_kernels_and_the_host_print_in_order(tmp_path):
    text = program(
        f"""{HOST} {REGISTER} {add_one("%h")}
        EACH {{ %is = arith.cmpi eq, %t, %c2 : index
          %v = memref.load %h[%t] : !m  %n = arith.index_cast %t : index to i32
          scf.if %is {{ gpu.printf "%d%% of %.1f in %lld\\n", %n, %v, %t : i32, f32, index }} }}END
        func.call @printMemrefF32(%u) : (!u) -> ()
        %whole = memref.cast %x : !m to !u
        func.call @printMemrefF32(%whole) : (!u) -> ()""",
        helpers=PRINT,
    )
    np.save(tmp_path / "x.npy", X)
    done = tool("tir-run", "-", *EMULATED, "--input", tmp_path / "x.npy", stdin=text)
    printed = [line for line in done.stdout.splitlines() if "Memref" not in line][:3]
    rows = ["[" + ",  ".join(map(str, range(first, first + 8))) + "]" for first in (1, 0)]
    assert printed == ["2% of 3.0 in 2", *rows], done.stderr


def test_a_library_works_again_after_a_failure(tmp_path):
    body = f"{DEVICE} scf.if %yes {{ gpu.dealloc %d : !m }}\n{add_one('%d')} return %d : !m"
    library = Library(tmp_path, program(body, "!m"), "--target=cuda-emu", prefix="memory")
    with pytest.raises(Failed, match="<stdin>:12:1: error: this uses a buffer that is freed"):
        library("main", X)
    np.testing.assert_array_equal(library("main", X + 1, results=1)[0], X + 2)


def test_ptxas_takes_the_kernels(tmp_path):
    need_toolkit()
    for name in ("tokens", "modules"):
        done = tool(
            "tir-compile", "-", "--target=cuda", "-o", tmp_path / "a.cubin", stdin=RIGHT[name][0]
        )
        assert done.returncode == 0, done.stderr


def test_linalg_on_buffers_from_gpu_alloc_gets_its_schedule():
    text = """!m = memref<64x64xf32>
    func.func @main(%x: !m) { %a = gpu.alloc () : !m  %b = gpu.alloc () : !m
      gpu.memcpy %a, %x : !m, !m  gpu.memcpy %b, %x : !m, !m
      linalg.matmul ins(%a, %a : !m, !m) outs(%b : !m)
      gpu.memcpy %x, %b : !m, !m
      return }"""
    done = tool("tir-run", "-", *EMULATED, "--remarks", "--check", stdin=text)
    assert "has the contraction rule" in done.stderr
    assert "matches the plain loops" in done.stdout


def test_the_cpu_names_the_targets_that_will_do():
    with pytest.raises(Failed, match=r"'gpu.alloc' needs a GPU.* --target cuda, or .* cuda-emu"):
        run(RIGHT["copies"][0], [X])
