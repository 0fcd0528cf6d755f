# RUN: %pytest %s
"""Other projects, built against an installation that has been moved."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import stock
from harness import BIN, EXAMPLES, ROOT, integers, run, tool

CACHE = (BIN.parent / "CMakeCache.txt").read_text()
CMAKE, MLIR_DIR = (
    re.search(f"(?m)^{key}:.*=(.*)", CACHE)[1] for key in ("CMAKE_COMMAND", "MLIR_DIR")
)
COMPILERS = [f"-DCMAKE_C_COMPILER={stock.LLVM}/clang", f"-DCMAKE_CXX_COMPILER={stock.LLVM}/clang++"]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, folder, *options, targets=()):
    output(CMAKE, "-S", source, "-B", folder, "-GNinja", *COMPILERS, *options)
    output(CMAKE, "--build", folder, "--", *targets)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output(CMAKE, "--install", BIN.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_compiler(prefix, tmp_path):
    build(EXAMPLES / "compiler", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    opt = tmp_path / "signal-opt"
    lowered = output(opt, EXAMPLES / "compiler" / "smooth.mlir", "--signal-to-llvm")
    runner = [stock.LLVM / "mlir-runner", "-O3", "--entry-point-result=void"]
    library = next((stock.LLVM.parent / "lib").glob("libmlir_c_runner_utils.so*"))
    printed = output(*runner, f"--shared-libs={library}", input=lowered)
    assert printed.strip() == "( 2.25, 4.5, 9, 18 )"

    program = """func.func @f(%x: memref<?xf32>, %taps: memref<9xf32>, %y: memref<?xf32>) {
      signal.correlate %x with %taps into %y : memref<?xf32>, memref<9xf32>, memref<?xf32>
      return
    }"""
    x, taps = integers(1009, dtype=np.float32), integers(9, dtype=np.float32)
    (y,) = run(output(opt, "--signal-to-tir", input=program), [x, taps, x[:1001]])
    np.testing.assert_array_equal(y, np.correlate(x, taps))
    assert re.search(r"vector<\d+xf32>", output(opt, "--signal-to-llvm", input=program))

    envelope = EXAMPLES / "compiler" / "envelope.mlir"
    around = output(opt, envelope, "--tir-prepare-pipeline")
    assert re.search(r'(?s)tir.block "square".*signal.integrate.*tir.block "sqrt"', around)
    (level,) = run(output(opt, "--signal-to-loops", input=around), [x], flags=["--sanitize"])
    smooth = itertools.accumulate(x * x, lambda kept, power: power + np.float32(0.5) * kept)
    np.testing.assert_array_equal(level, np.sqrt(np.array([*smooth])))
    assert "signal." not in output(opt, envelope, "--signal-to-llvm")


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_the_c_program(prefix, tmp_path):
    # Valgrind has no AVX-512.
    cpu = "x86-64-v2" if stock.HOST == "x86_64" else "generic"
    build(EXAMPLES / "c_program", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DKERNEL_CPU={cpu}")
    assert not re.search("libLLVM|libMLIR", output("ldd", tmp_path / "classify"))
    strict = [
        "--error-exitcode=2",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    printed = output("valgrind", *strict, tmp_path / "classify", "5000", env=environment)
    *messages, total = printed.splitlines()
    assert total == "5000 calls were right, and 5000 were refused"
    assert all(message in (ROOT / "docs" / "embedding.md").read_text() for message in messages)


def test_the_c_api_and_the_public_headers(prefix, tmp_path):
    headers = {str(path.relative_to(prefix / "include")) for path in prefix.rglob("*.h")}
    listed = set()
    for folder, names in re.findall(
        r"(?m)^\| `(tir\S*/)` \| (.*?) \|", (ROOT / "docs" / "embedding.md").read_text()
    ):
        listed |= {folder + name for name in re.findall(r"`(\w+\.h)`", names)}
    assert len(listed) > 20
    assert listed <= headers

    (tmp_path / "all.cpp").write_text("".join(f'#include "{name}"\n' for name in sorted(headers)))
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.21)
      project(User C)
      find_package(TirMlir 0.1 REQUIRED)
      find_package(TirMlir REQUIRED)
      add_executable(user "{ROOT}/test/CAPI/Test.c" all.cpp)
      target_link_libraries(user PRIVATE TirMlir::CAPI)""")
    build(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "llvm.func @_tir_call_f" in output(tmp_path / "build" / "user")


def test_the_installed_tools_plugin_and_tablegen_files(prefix):
    lower = [EXAMPLES / "mm_relu.mlir", "--pass-pipeline=builtin.module(tir-to-llvm-pipeline)"]
    plugin = [f"--load-{kind}-plugin={prefix}/lib/libTirPlugin.so" for kind in ("dialect", "pass")]
    preload = os.environ.get("TIR_PRELOAD", "").split()
    ours = output(prefix / "bin" / "tir-opt", *lower)
    assert "llvm.func @mm_relu" in ours
    assert output(*preload, stock.LLVM / "mlir-opt", *plugin, *lower) == ours
    includes = ["-I", prefix / "include", "-I", Path(MLIR_DIR).parents[2] / "include"]
    ops = prefix / "include/tir/Dialect/Tir/IR/TirOps.td"
    assert "class BlockOp" in output(stock.LLVM / "mlir-tblgen", "-gen-op-decls", *includes, ops)
    assert not [path for path in prefix.rglob("*.cmake") if str(ROOT) in path.read_text()]


def test_add_subdirectory(tmp_path):
    """Up to the user's own object file. To link it would be to build everything again."""
    (tmp_path / "user.cpp").write_text("""#include "tir/Dialect/Tir/IR/Tir.h"
      int main() { throw mlir::tir::IndexExpr(1); }""")
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.21)
      project(User CXX)
      add_subdirectory("{ROOT}" tir)
      add_executable(user user.cpp)
      target_link_libraries(user PRIVATE TirMlir::TirMlir)""")
    target = "CMakeFiles/user.dir/user.cpp.o"
    build(tmp_path, tmp_path / "build", f"-DMLIR_DIR={MLIR_DIR}", targets=[target])
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "build" / "CMakeCache.txt").read_text()


def test_modules_are_lowered_alike_on_many_threads():
    names = ["layer", "mm_relu.dynamic", "broadcast_add", "c_program/kernel", "matmul"] * 3
    generic = ["--mlir-print-op-generic", "--mlir-print-local-scope"]
    text = "".join(tool("tir-opt", EXAMPLES / f"{name}.mlir", *generic).stdout for name in names)
    flag = "--pass-pipeline=builtin.module(builtin.module(tir-to-llvm-pipeline{auto-schedule}))"
    serial = output(BIN / "tir-opt", flag, "--mlir-disable-threading", input=text)
    assert serial.count("llvm.func @_tir_call_") == len(names)
    assert output(BIN / "tir-opt", flag, input=text) == serial
