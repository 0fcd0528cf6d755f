# RUN: %pytest %s
"""The command line of the tools, and the files that they read and write."""

import json
import os
import platform
import re
import subprocess
import tomllib

import numpy as np
import pytest
from harness import EXAMPLES, Failed, integers, run, script, tool
from programs import chain, copy, function, nest, row_sum, steps


def identity(shape, element="i32"):
    kind = f"memref<{shape}{element}>"
    return f"func.func @f(%X: {kind}) -> {kind} {{ return %X : {kind} }}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(identity("2x?x4x"))
    return tmp_path


def fails(*arguments, name="tir-run", **options):
    done = tool(name, *arguments, **options)
    assert done.returncode == 1
    return done.stderr


# .npy


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_forms(folder, order, dtype, version):
    x = np.asarray(integers(2, 3, 4) * 100_000, dtype, order)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version)
    assert tool("tir-run", "p.mlir", "--input", "x.npy", "--output", "y.npy").returncode == 0
    np.testing.assert_array_equal(np.load("y.npy"), x)


@pytest.mark.parametrize(("shape", "sizes"), [("", ()), ("?x3x", (0, 3)), ("?x", (1,))])
def test_npy_small_shapes(shape, sizes):
    x = np.full(sizes, 7, np.int32)
    np.testing.assert_array_equal(run(identity(shape), [x])[0], x, strict=True)


@pytest.mark.parametrize(
    ("array", "holds"),
    [
        (np.zeros((2, 3, 4)), "holds float64 of shape (2, 3, 4)"),
        (np.zeros((2, 3, 4), np.uint32), "holds uint32 of shape (2, 3, 4)"),
        (np.zeros((3, 3, 4), np.int32), "holds int32 of shape (3, 3, 4)"),
        (np.zeros(24, np.int32), "holds int32 of shape (24,)"),
        (np.array(["text"]), "holds dtype 'U4' of shape (1,)"),
        (np.zeros(2, [("a", "i4")]), "holds dtype 'structured' of shape (2,)"),
    ],
)
def test_npy_of_another_type_or_shape(folder, array, holds):
    np.save("x.npy", array)
    message = fails("p.mlir", "--input", "x.npy")
    assert message.startswith("p.mlir:1:")
    assert f"'x.npy' {holds}; argument 1 needs int32 of shape (2, ?, 4)" in message


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda data: data[:-1], "is cut short: it holds 95 of the 96 bytes of int32"),
        (lambda data: data[:40], "is cut short in its header"),
        (lambda data: data[:7], "is cut short before its header"),
        (lambda data: b"", "is cut short before its header"),
        (lambda data: b"1,2,3\n" * 9, "is not an .npy file"),
        (lambda data: b"PK" + data, "is an .npz archive"),
        (lambda data: data[:6] + b"\x09" + data[7:], "has version 9"),
        (lambda data: data.replace(b"shape", b"shope"), "has a damaged header"),
        (
            lambda data: data.replace(b"3, 4), }" + b" " * 18, b"4611686018427387904, 4), }"),
            "is cut short",
        ),
    ],
)
def test_damaged_npy(folder, damage, problem):
    np.save("x.npy", integers(2, 3, 4))
    (folder / "x.npy").write_bytes(damage((folder / "x.npy").read_bytes()))
    assert f"'x.npy' {problem}" in fails("p.mlir", "--input", "x.npy")


# .mlir

BROADCAST = "linalg.broadcast ins(%a : memref<f32>) outs(%b : memref<2xf32>)"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(folder, encoding):
    files = {"p.mlir": chain(), "s.mlir": script(steps("split $i by [?, 3]"))}
    for name, text in files.items():
        (folder / name).write_text("// Größe: 行列 (\n" + text, encoding, newline="\r\n")
    assert tool("tir-run", "p.mlir", "--schedule", "s.mlir", "--check").returncode == 0
    assert "%i_1 in 3" in tool("tir-opt", "p.mlir", "--tir-apply-schedule=schedule=s.mlir").stdout


def test_bytecode_runs_and_a_newer_version_is_refused(folder):
    tool("tir-opt", "--emit-bytecode", "-o", "p.mlirbc", stdin=chain())
    (folder / "p.mlir").write_text(chain())
    assert (
        tool("tir-run", "p.mlirbc").stdout.split(":")[1]
        == tool("tir-run", "p.mlir").stdout.split(":")[1]
    )
    # The dialect's version is a section (7) of one byte (3) that holds 1 (3).
    data = (folder / "p.mlirbc").read_bytes()
    assert data.count(b"\x07\x03\x03") >= 1
    (folder / "p.mlirbc").write_bytes(data.replace(b"\x07\x03\x03", b"\x07\x03\xc7", 1))
    assert "holds version 99 of the tir dialect" in fails("p.mlirbc")


@pytest.mark.parametrize("name", ["tir-run", "tir-opt"])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("tir.for %i in {", "expected an integer"),
        ("".join(f"tir.for %i{i} in 1 {{" for i in range(127)) + "}" * 127, "limit of 128 regions"),
        ("tir.if (0 < 1) {" * 10**5 + "}" * 10**5, "deeper than the limit of 512"),
        ("%x = tir.index " + "(" * 10**5 + "1" + ")" * 10**5, "deeper than the limit of 512"),
        ("%x = tir.index " + "- " * 10**5 + "1", "has more than 1024 parts"),
        (f"{BROADCAST} dimensions = [0,]", "must be a list of integers"),
        (f"{BROADCAST} dimensions = 0", "must be a list of integers"),
    ],
    ids=["malformed", "regions", "braces", "parentheses", "expression", "comma", "no list"],
)
def test_bad_text(folder, name, body, message):
    (folder / "p.mlir").write_text(f"func.func @f() {{\n{body}\nreturn\n}}")
    first = fails("p.mlir", name=name).splitlines()[0]
    assert first.startswith("p.mlir:2:")
    assert message in first


def test_a_schedule_holds_only_transform_ops():
    with pytest.raises(Failed, match=r"schedule.mlir:3:.*'?arith.constant'? is no transform op"):
        run(chain(), steps="%c = arith.constant 0 : index")


def test_a_buffer_that_no_offset_can_span():
    text = (EXAMPLES / "layer.mlir").read_text().replace("256", str(2**62))
    assert "more than 2^60 elements" in fails("--tir-to-llvm-pipeline", name="tir-opt", stdin=text)


def test_the_deepest_nest_runs():
    loops = "".join(f"tir.for %i{i} in 1 {{" for i in range(126))
    program = function({"X": "1", "Y": "1"}, loops, copy("%X[%i125]", "%Y[%i0]"), "}" * 126)
    assert run(program, [np.array([5], np.int32)])[0] == 5


# Entries, arguments and outputs


def test_choosing_the_entry(folder):
    def constant(name, value):
        return f"func.func {name}() -> i32 {{ %c = arith.constant {value} : i32 return %c : i32 }}"

    two = constant("@a", 1) + constant("private @b", 2)
    assert run(two)[0] == 1
    assert run(two, flags=["--entry=b"])[0] == 2
    assert run(two + constant("@main", 3))[0] == 3
    with pytest.raises(Failed, match='no function is named "z"; there are: "a", "b"'):
        run(two, flags=["--entry=z"])
    with pytest.raises(Failed, match='choose a function with --entry; there are: "a", "b", "c"'):
        run(two + constant("@c", 3))
    with pytest.raises(Failed, match="there is no function with a body"):
        run("")
    with pytest.raises(Failed, match="cannot pass 'vector<4xf32>'"):
        run("func.func @f(%x: vector<4xf32>) { return }")
    with pytest.raises(Failed, match="the program needs 'nowhere', which it does not define"):
        run(
            "func.func private @nowhere()\nfunc.func @f() { call @nowhere() : () -> ()\nreturn }",
            outputs=0,
        )


def test_results_come_before_written_buffers():
    program = """func.func @f(%A: memref<f64>, %x: f64, %B: memref<2xf64>) -> (f64, i1) {
      %a = tir.load %A[] : memref<f64>
      tir.store %x, %B[1] : memref<2xf64>
      %true = arith.constant true
      return %a, %true : f64, i1
    }"""
    a, flag, b = run(program, [np.float64(2), np.float64(3)], outputs=3)
    assert (a.shape, a, flag.dtype, flag, list(b)) == ((), 2, bool, True, [0, 3])


@pytest.mark.parametrize(
    ("program", "inputs", "outputs", "message"),
    [
        (chain(), [integers(10)] * 3, 1, "there are 3 inputs, but @f takes 2"),
        (chain(), [], 2, "there are 2 output files, but @f has 1"),
        (chain("?"), [], 1, r"argument 1 \(X\) needs an --input"),
        ("func.func @f(%a: i32, %b: i32) { return }", [np.int32(1)], 0, "argument 2 is a scalar"),
        (
            chain("?"),
            [integers(5), integers(4)],
            1,
            r"writes Z\[4\] at j = 4, which is out of bounds",
        ),
        (chain(10**15), [], 1, "there is no memory for an array of 1000000000000000xi32"),
    ],
)
def test_arguments_that_do_not_fit(program, inputs, outputs, message):
    with pytest.raises(Failed, match=message):
        run(program, inputs, outputs=outputs)


def test_random_arguments_are_seeded_and_summarised():
    first, second = (tool("tir-run", EXAMPLES / "mm_relu.mlir").stdout for _ in range(2))
    assert first == second
    assert first.startswith("C: 128x128xf32 = [")
    assert "min 0, max " in first


def test_a_failed_run_leaves_files_alone(folder):
    body = nest("B", {"i": 4}, copy("%X[%vi]", "%Y[%vi]") + "\ntir.store %x, %X[%vi]")
    (folder / "p.mlir").write_text(function({"X": "4", "Y": "4"}, body))
    (folder / "old").write_text("precious")
    assert "cannot write 'no/y'" in fails("p.mlir", "--output", "old", "--output", "no/y")
    assert "cannot read 'none'" in fails("p.mlir", "--output", "old", "--schedule", "none")
    assert "two outputs would be saved to 'old'" in fails("p.mlir", "--output=old", "--output=old")
    assert "error" in fails("-o", "old", name="tir-opt", stdin="nonsense")
    assert (folder / "old").read_text() == "precious"
    assert sorted(os.listdir()) == ["old", "p.mlir"]


@pytest.fixture
def inputs(folder):
    """Files to read, each with other names; and a function that says if all are as they were."""
    (folder / "f.mlir").write_text(row_sum(2, 4))
    (folder / "s.mlir").write_text(script(steps("split $c by [2, 2]")))
    (folder / "db").write_text("")
    np.save("x.npy", integers(2, 4))
    (folder / "inner").mkdir()
    (folder / "here").symlink_to("inner/..")
    for name in ["f.mlir", "s.mlir", "db", "x.npy"]:
        (folder / f"soft.{name}").symlink_to(name)
        (folder / f"hard.{name}").hardlink_to(name)

    def read():
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}

    before = read()
    return lambda: read() == before


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("tir-run f.mlir --output {}", "f.mlir"),
        ("tir-run f.mlir --schedule s.mlir --output {}", "s.mlir"),
        ("tir-run f.mlir --input x.npy --output {}", "x.npy"),
        ("tir-compile f.mlir -o k.o --header {}", "f.mlir"),
        ("tir-compile f.mlir --tuning-db db -o {}", "db"),
        ("tir-translate f.mlir --tir-to-tvmscript -o {}", "f.mlir"),
        ("tir-opt f.mlir -o {}", "f.mlir"),
        ("tir-opt f.mlir --tir-to-llvm-pipeline=schedule=s.mlir -o {}", "s.mlir"),
        ("tir-opt f.mlir --tir-auto-schedule=tuning-db=db -o {}", "db"),
        ("tir-opt f.mlir --tir-auto-schedule=trace={} -o new", "f.mlir"),
        ("tir-opt f.mlir --tir-apply-schedule=trace={}", "f.mlir"),
        (
            "tir-opt f.mlir --tir-apply-schedule=schedule=s.mlir --tir-auto-schedule=trace={}",
            "s.mlir",
        ),
        ("tir-opt f.mlir --tir-apply-schedule=trace={} --tir-auto-schedule=tuning-db=db", "db"),
        ("tir-opt f.mlir --mlir-generate-reproducer {}", "f.mlir"),
        ("tir-opt f.mlir --log-actions-to={}", "f.mlir"),
        ("tir-opt f.mlir --snapshot-op-locations=filename={}", "f.mlir"),
    ],
)
def test_no_output_replaces_an_input(inputs, command, victim):
    for spelling in ["", "inner/../", "here/", "soft.", "hard."]:
        name, *arguments = command.format(spelling + victim).split()
        assert f"would replace the input '{victim}'" in fails(*arguments, name=name)
        assert inputs()


@pytest.mark.parametrize(
    "command",
    ["tir-opt -o f.mlir", "tir-opt --tir-auto-schedule=trace=f.mlir", "tir-run - --output f.mlir"],
)
def test_no_output_replaces_the_standard_input(inputs, command):
    with open("f.mlir") as file:
        done = subprocess.run(command.split(), stdin=file, capture_output=True, text=True)
    assert (done.returncode, "would replace the input" in done.stderr) == (1, True)
    assert inputs()


@pytest.mark.parametrize(
    "command",
    [
        "tir-opt f.mlir --tir-auto-schedule=trace=new -o here/new",
        "tir-opt f.mlir --tir-apply-schedule=trace=new --tir-auto-schedule=trace=./new",
        "tir-compile f.mlir -o new.o --header here/new.o",
    ],
)
def test_no_output_replaces_another(inputs, command):
    name, *arguments = command.split()
    assert re.search("two outputs|both go to", fails(*arguments, name=name))
    assert inputs()


def test_a_trace_is_written_only_if_all_passes_succeed(inputs):
    flags = ["--tir-auto-schedule=trace=x.npy", "--tir-apply-schedule=schedule=none"]
    assert "cannot read 'none'" in fails("f.mlir", *flags, name="tir-opt")
    assert inputs()


@pytest.mark.parametrize("name", ["compile", "lsp-server", "opt", "run", "translate", "tune"])
def test_the_version(name):
    project = tomllib.loads((EXAMPLES.parents[1] / "pyproject.toml").read_text())["project"]
    assert tool(f"tir-{name}", "--version").stdout.startswith(f"tir-mlir {project['version']}\n")


def test_check_can_fail():
    # A legal reorder that changes the rounding beyond all measure.
    x = np.array([[1e30, 1, -1e30, 1]], np.float32)
    program = row_sum(1, 4, operator="addf", element="f32")
    schedule = steps("split $c by [2, 2]; reorder $c_1, $c_0")
    with pytest.raises(Failed, match=r"--check: S\[0\] is 2, but the plain loops give 1"):
        run(program, [x], schedule, ["--check"])


def test_threads():
    program = """func.func private @omp_get_max_threads() -> i32
    func.func @f(%X: memref<4xindex>) -> i32 {
      tir.for parallel %i in 4 { tir.store %i, %X[%i] : memref<4xindex> }
      %count = call @omp_get_max_threads() : () -> i32
      return %count : i32
    }"""
    assert run(program, flags=["--threads=5"])[0] == 5
    done = tool(
        "tir-run", "-", "--json", stdin=program, env=os.environ | {"OMP_NUM_THREADS": "3,1"}
    )
    assert json.loads(done.stdout)["threads"] == 3
    assert "must be from 1 to" in fails("-", "--threads=0", stdin=program)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
def test_cpus():
    x = integers(10)
    np.testing.assert_array_equal(run(chain(), [x], flags=["--cpu=x86-64"])[0], 3 * x)
    assert "unknown CPU 'z80'" in fails("-", "--cpu=z80", stdin=chain())
    # No CPU in use has both of XOP and AVX-512.
    errors = [
        tool("tir-run", "-", f"--cpu={c}", stdin=chain()).stderr for c in ("bdver2", "znver4")
    ]
    assert "cannot run on this machine, which lacks" in "".join(errors)
