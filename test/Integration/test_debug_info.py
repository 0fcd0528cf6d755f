# RUN: %pytest %s
"""tir-compile -g: the lines that tools find, and the code that does not change."""

import re
import shutil
import subprocess

import pytest
import stock
from harness import need_toolkit, tool

PROGRAM = """!t = tensor<256x256xf32>
#id = affine_map<(i, j) -> (i, j)>
func.func @work(%x: !t, %y: !t) -> !t {
  %p = linalg.matmul ins(%x, %x : !t, !t) outs(%y : !t) -> !t
  %z = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%p : !t) outs(%y : !t) {
  ^bb0(%a: f32, %b: f32):
    %root = math.sqrt %a : f32
    %ratio = arith.divf %b, %root : f32
    linalg.yield %ratio : f32
  } -> !t
  return %z : !t
}
"""
CALLER = """#include "kernel.h"
static float data[256 * 256];
int main(void) {
  int64_t shape[] = {256, 256};
  DLTensor x = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape};
  DLManagedTensor *z;
  return kernel_work(&x, &x, &z);
}
"""
CPUS = ["x86-64-v3", "neoverse-n1"]


def call(name, *arguments):
    return subprocess.check_output([stock.LLVM / name, *arguments], text=True)


def compile_in(folder, output, *flags):
    folder.mkdir(exist_ok=True)
    (folder / "model.mlir").write_text(PROGRAM)
    done = tool("tir-compile", "model.mlir", "-o", output, "--prefix=kernel", *flags, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return folder / output


def find_lines(path, instruction):
    """The places of the vector instructions whose name holds `instruction`."""
    found, place = set(), None
    for line in call("llvm-objdump", "-d", "-l", "--no-show-raw-insn", path).splitlines():
        if line.startswith("; ") and not line.endswith(":"):
            place = line[2:]
        elif re.search(rf"\t\w*({instruction})\w*\t.*(%ymm|\.4s)", line):
            found.add(place)
    return found


def read_section(path, name):
    return call("llvm-readelf", "-x", name, path).partition(name)[2]


@pytest.mark.parametrize("cpu", CPUS)
def test_vector_code_has_the_lines_of_its_ops_and_is_the_same(tmp_path, cpu):
    plain = compile_in(tmp_path / "sources", "plain.so", "--cpu", cpu)
    debug = compile_in(tmp_path / "sources", "debug.so", "--cpu", cpu, "-g")
    for instruction, line in [("fmadd|fmla", 4), ("sqrt", 8), ("div", 9)]:
        assert find_lines(debug, instruction) == {f"{tmp_path}/sources/model.mlir:{line}"}
    for section in (".text", ".rodata"):
        assert read_section(plain, section) == read_section(debug, section)
    assert b"/sources" not in plain.read_bytes()
    assert "No errors" in call("llvm-dwarfdump", "--verify", debug)


def test_an_object_is_reproducible_and_so_is_its_pipeline(tmp_path):
    first = compile_in(tmp_path, "a.o", "-g", "--cpu", CPUS[0], "--reproducer=again.mlir")
    assert first.read_bytes() == compile_in(tmp_path, "b.o", "-g", "--cpu", CPUS[0]).read_bytes()
    assert find_lines(first, "sqrt") == {f"{tmp_path}/model.mlir:8"}
    again = tool(
        "tir-opt", "--run-reproducer", "again.mlir", "--mlir-print-debuginfo", cwd=tmp_path
    )
    assert f'#llvm.di_file<"model.mlir" in "{tmp_path}">' in again.stdout


@pytest.mark.skipif(not shutil.which("gdb"), reason="there is no gdb")
def test_gdb_stops_at_a_line_inside_a_parallel_loop(tmp_path):
    compile_in(tmp_path, "libkernel.so", "-g", "--header=kernel.h")
    (tmp_path / "main.c").write_text(CALLER)
    link = ["main.c", "-L.", "-lkernel", f"-Wl,-rpath,{tmp_path}"]
    subprocess.run([stock.LLVM / "clang", *link], cwd=tmp_path, check=True)
    steps = ["set breakpoint pending on", "set env OMP_NUM_THREADS=1", "break model.mlir:8"]
    steps = [f"-ex={step}" for step in [*steps, "run", "bt"]]
    done = subprocess.run(
        ["gdb", "-batch", "-nx", *steps, "a.out"], cwd=tmp_path, capture_output=True, text=True
    )
    if "ptrace" in done.stderr:
        pytest.skip("gdb may not trace a process here")
    assert "8\t    %root = math.sqrt %a : f32" in done.stdout, done.stderr
    assert re.search(r"(?s)#0 .*model.mlir:8.* work \(\) at .*model.mlir:.* main \(\)", done.stdout)


def test_ptx_and_cubins_get_lines(tmp_path):
    need_toolkit()
    plain, debug = (
        compile_in(tmp_path, "a.ptx", "--target=cuda", *flags).read_text() for flags in ([], ["-g"])
    )
    assert f'"{tmp_path}/model.mlir"' in debug
    assert set(re.findall(r"\.loc\t1 (\d+) \d+\s+sqrt", debug)) == {"8"}
    assert ".loc\t" not in plain
    assert b".debug_line" in compile_in(tmp_path, "a.cubin", "--target=cuda", "-g").read_bytes()


def test_the_body_of_a_named_op_has_the_line_of_the_op():
    flags = ["--tir-prepare-pipeline", "--mlir-print-debuginfo", "--mlir-print-local-scope"]
    imported = tool("tir-opt", *flags, stdin=PROGRAM).stdout
    assert re.findall(r'arith.mulf .* loc\("<stdin>":(\d+)', imported) == ["4"]
