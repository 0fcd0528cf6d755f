# RUN: %pytest %s
"""What users stored with release 0.1.0 opens, and programs that follow its docs work.

The stored files never change: modules, bytecode, tuning records and libraries. If one no longer
opens, mend the product. A program or a name may change where users gain by that, together with its
upgrade step in CHANGELOG.md. A later release adds a folder and a test of its own.
"""

import importlib
import inspect
import json
import os
import platform
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tir_mlir

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TIR_BIN_DIR", ROOT / "build" / "bin"))
OLD = Path(__file__).resolve().parent / "0.1.0"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIR_MLIR_CACHE_DIR", str(tmp_path / "cache"))


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def run(program, inputs, *flags, outputs=1):
    for i, array in enumerate(inputs):
        np.save(f"in{i}.npy", array)
    files = [f"--input=in{i}.npy" for i in range(len(inputs))]
    files += [f"--output=out{i}.npy" for i in range(outputs)]
    report = json.loads(output(BIN / "tir-run", OLD / program, *files, *flags, "--json"))
    return report, *(np.load(f"out{i}.npy") for i in range(outputs))


def draw(*shapes):
    generator = np.random.default_rng(0)
    return [generator.integers(-3, 4, shape).astype("float32") for shape in shapes]


def check_model(call):
    x, w, v = draw((20, 32), (32, 40), (40, 300))
    weights = np.exp((x @ w).astype(float))
    np.testing.assert_allclose(call(x, w, v), weights / weights.sum(1)[:, None] @ v, atol=1e-4)


@pytest.mark.parametrize("suffix", ["mlir", "mlirbc"])
@pytest.mark.parametrize("is_scheduled", [False, True])
def test_programs_and_schedules(suffix, is_scheduled):
    x, w = draw((7, 8), (8, 12))
    flags = [f"--schedule={OLD}/schedule.{suffix}"] * is_scheduled
    _, y, numbers = run(f"program.{suffix}", [x, w], *flags, outputs=2)
    np.testing.assert_array_equal(y, [[-1] * 12, *np.maximum(x @ w, 0)[1:]])
    assert list(numbers) == [1, 4, 7, 10, 13, 16]


def test_bytecode_opens_whole():
    text, bytecode = (output(BIN / "tir-opt", OLD / f"program.{x}") for x in ("mlir", "mlirbc"))
    assert text == bytecode


def test_tvmscript():
    (x, w), y, numbers = draw((7, 8), (8, 12)), np.zeros((7, 12), "float32"), np.zeros(6, "int64")
    mod = tir_mlir.script.from_source((OLD / "program.tvmscript").read_text())
    tir_mlir.build(mod)["layer"](x, w, y, numbers)
    np.testing.assert_array_equal(y[1:], np.maximum(x @ w, 0)[1:])


def test_a_script_for_each_primitive():
    scripts = (OLD / "primitives.mlir").read_text().split("// -----\n")
    assert len(scripts) == 45
    for script in scripts:
        assert "matches the plain loops" in output(BIN / "tir-run", "-", "--check", input=script)


@on_x86
def test_tuning_records():
    x, w = draw((20, 32), (32, 40))
    report, y = run("dense.mlir", [x, w], "--cpu=x86-64", f"--tuning-db={OLD}/dense.jsonl")
    assert report["tuned_kernels"] == 1
    np.testing.assert_array_equal(y, abs(x @ w))


@on_x86
def test_tuning_records_of_a_kernel_that_has_changed():
    """The model is now raised to attention."""
    flags = ["--cpu=x86-64", f"--tuning-db={OLD}/tuning.jsonl", "--check"]
    command = [BIN / "tir-run", OLD / "model.mlir", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "warning: this result, for @model_matmul, is not used" in done.stderr
    # A search appends to them.
    Path("tuning.jsonl").write_text(old := (OLD / "tuning.jsonl").read_text())
    output(BIN / "tir-tune", OLD / "model.mlir", "--cpu=x86-64", "--trials=0")
    assert Path("tuning.jsonl").read_text().startswith(old)


@on_x86
def test_a_stored_library():
    check_model(tir_mlir.runtime.load_module(OLD / "libmodel.so")["model"])


def test_an_application():
    output(BIN / "tir-compile", OLD / "model.mlir", "-o", "libmodel.so", "--header", "model.h")
    # With the new header, and with the old one.
    for headers in (".", OLD / "include"):
        flags = [f"-I{headers}", "-L.", "-lmodel", "-Wl,-rpath,.", "-o", "application"]
        output("cc", OLD / "application.c", *flags)
        assert output("./application") == "19.50\n"


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_compiler(language):
    client = BIN.parent / "test" / f"compiler-0.1.0-{language}"
    lowered = output(client, input=(OLD / "program.mlir").read_text())
    assert "llvm.func @layer" in lowered


def test_a_python_program():
    assert "speed-up" in output(sys.executable, OLD / "client.py")


def test_what_is_no_longer_public_has_an_upgrade_step():
    old = json.loads((OLD / "surface.json").read_text())
    new = runpy.run_path(str(ROOT / "tools/docs/surface.py"))["list_all"]()
    gone = {kind: set(old[kind]) - set(new[kind]) for kind in old if kind != "python"}
    rows = re.findall(r"(?m)^\|.*", (ROOT / "CHANGELOG.md").read_text())
    named = {name.removeprefix("--") for name in re.findall(r"`([^`]+)`", "\n".join(rows))}
    assert not (gone["ops"] | gone["passes"] | gone["tools"]) - named
    for header in map(Path, gone["headers"]):
        assert {str(header), header.name, header.suffix} & named, header
    # The two C functions of a pass go with it, or are renamed together.
    passes = {name.removeprefix("tir-").replace("-", "") for name in gone["passes"]}
    for symbol in gone["symbols"]:
        own = re.sub("mlir(Create|Register)Tir(Shape|Conversion)?(Convert)?|Pass$", "", symbol)
        assert own.lower() in passes or symbol.replace("Register", "Create") in named, symbol
    for kind in ("passes", "tools"):
        for name, flags in old[kind].items():
            assert name in gone[kind] or not set(flags) - set(new[kind][name]), name


def test_python_takes_the_same_calls():
    for name, spelled in json.loads((OLD / "surface.json").read_text())["python"].items():
        *path, last = name.split(".")
        owner = importlib.import_module(path[0])
        for part in path[1:]:
            owner = getattr(owner, part)
        declared = [inspect.get_annotations(base) for base in getattr(owner, "__mro__", [])]
        assert hasattr(owner, last) or any(last in each for each in declared), name
        if spelled is None:
            continue
        assert re.fullmatch(r"[\w*/=., ]*", spelled)
        old = inspect.signature(eval(f"lambda {spelled}: None")).parameters.values()
        new = inspect.signature(getattr(owner, last))
        positional = [x for x in old if x.kind <= x.POSITIONAL_OR_KEYWORD]
        unnamed = [x for x in old if x.kind == x.POSITIONAL_ONLY]
        named = [x for x in old if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)]
        new.bind(*unnamed, **{x.name: 0 for x in named})
        new.bind(*unnamed, **{x.name: 0 for x in named if x.default is x.empty})
        places = new.bind_partial(*positional).arguments
        assert all(places.get(x.name) == x for x in positional if x in named), name
