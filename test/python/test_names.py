# RUN: %pytest %s
"""Names that users choose stay plain text, wherever they are shown."""

import ast
import html.parser
import re
import subprocess

import numpy as np
import pytest

import tir_mlir as tvm
from tir_mlir import ops, te

NAMES = [
    "a\"b'c\\",
    "line\nbreak\r",
    '"); boom() #',
    "*/ boom(); /*\n#error",
    "</pre><script>boom()</script>&amp;",
    "$(touch boom) `touch boom`; -o boom @boom",
    "行列 größe \u202e\u2028",
    "%s%n {} {0} {{",
    "class",
    "int",
    "T",
    "malloc",
    "0",
]
NULL = "nul\0byte"


def make(name):
    a = te.placeholder((te.var(name), 4), name=name)
    k = te.reduce_axis((0, 4), name)
    sums = te.compute(a.shape[:1], lambda i: te.sum(a[i, k], axis=k), name=name)
    result = te.compute(a.shape[:1], lambda i: sums[i] * 2, name=name + name)
    function = te.create_prim_func([a, result]).with_attr("global_symbol", name)
    return tvm.IRModule({name: function.with_attr(name, name)})


def check(function):
    x, y = np.arange(12, dtype="float32").reshape(3, 4), np.zeros(3, "float32")
    function(x, y)
    np.testing.assert_array_equal(y, x.sum(1) * 2)
    with pytest.raises(ValueError, match=r"\b3\b"):
        function(x, y[:2])


def get_called(source):
    nodes = ast.walk(ast.parse(source))
    return {ast.unparse(node.func).split(".")[0] for node in nodes if isinstance(node, ast.Call)}


@pytest.mark.parametrize("name", [*NAMES, NULL])
def test_printing(name):
    mod = make(name)
    assert get_called(mod.script()) <= {"T", "range"}
    again = tvm.script.from_source(mod.script())
    assert list(again) == [name]
    tvm.ir.assert_structural_equal(again, mod)
    assert tvm.IRModule.from_mlir(mod.mlir()).mlir() == mod.mlir()

    tags, texts, page = set(), [], html.parser.HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, _: tags.add(tag), texts.append
    page.feed(mod._repr_html_())
    assert tags == {"div", "pre", "span"}
    assert "".join(texts).strip() == mod.script().strip()


def test_names_that_would_be_one_identifier():
    function = make("f")["f"]
    mod = tvm.IRModule(dict.fromkeys(["größe", "grüße", "gr____e"], function))
    assert list(tvm.script.from_source(mod.script())) == list(mod)
    assert not tvm.ir.structural_equal(*(tvm.IRModule({x: function}) for x in ("größe", "grüße")))
    with pytest.raises(tvm.error.DiagnosticError, match="two functions of a module are named"):
        tvm.script.from_source(mod.script().replace("grüße", "größe"))


def test_fusing_the_function_that_is_worked_on():
    sch = tvm.tir.Schedule(tvm.IRModule(dict.fromkeys(["k", "main"], make("f")["f"])))
    sch.work_on("k")
    sch.fuse_kernels()
    assert ["call @" in sch.mod[name].mlir() for name in ("k", "main")] == [True, False]
    check(tvm.build(sch.mod)["k"])


@pytest.mark.parametrize("name", [*NAMES, NULL])
def test_traces(name):
    sch = tvm.tir.Schedule(mod := make(name))
    sch.work_on(name)
    rows, _ = sch.get_loops(name)
    sch.annotate(sch.split(rows, [None, 2])[0], name, name)
    source = "\n".join(sch.trace.as_python())
    assert get_called(source) == {"sch"}
    exec(source, {"sch": (again := tvm.tir.Schedule(mod))})
    tvm.ir.assert_structural_equal(again.mod, sch.mod)
    both = mod.mlir().rstrip().removesuffix("}") + sch.trace.mlir() + "}"
    tvm.ir.assert_structural_equal(tvm.IRModule.from_mlir(both), sch.mod)


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
@pytest.mark.parametrize("name", NAMES)
def test_code_and_libraries(name, target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built = tvm.build(tvm.auto_schedule(make(name), target).mod, target)
    check(built[name])
    library = "-lib" + name.replace("/", "") + ".so"
    built.export_library(library, header="k.h", prefix="k")
    check(tvm.runtime.load_module(library)[name])

    symbol = "k_" + re.sub(rb"\W", b"_", name.encode()).decode()
    for language in ("c", "c++"):
        source = f'#include "k.h"\nint (*address)(DLTensor *, DLTensor *) = {symbol};\n'
        command = ["clang", "-x", language, "-", "-I.", "-Wall", "-Werror", "-fsyntax-only"]
        subprocess.run(command, input=source, text=True, check=True)
    exported = subprocess.check_output(["llvm-nm", "-Dj", "--defined-only", f"./{library}"])
    assert set(exported.decode().split()) == {symbol, "k_last_error"}
    assert {path.name for path in tmp_path.iterdir()} == {library, "k.h"}


@pytest.mark.parametrize("name", NAMES)
def test_ptx(name):
    text = tvm.build(tvm.auto_schedule(make(name), "cuda").mod, "cuda").get_source("ptx")
    kernels = re.findall(r"(?m)^\.visible \.entry (.*)\($", text)
    assert kernels
    assert all(re.fullmatch(r"[A-Za-z_]\w*", kernel, re.ASCII) for kernel in kernels)


@pytest.mark.parametrize("name", NAMES)
def test_graphs(name):
    def function(**given):
        return {name: ops.relu(given[name])}

    function.__name__ = name
    captured, x = tvm.graph(function), np.array([-1, 2], "float32")
    assert list(captured(**{name: x})[name]) == [0, 2]
    assert get_called(str(captured)) <= {"T", "range"}


def test_no_symbol_has_a_null():
    with pytest.raises(tvm.error.DiagnosticError, match="has a null character"):
        tvm.build(make(NULL))
