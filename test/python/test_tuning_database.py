# RUN: %pytest %s
"""Tuning records: who uses them, which are chosen, and that none can change a result."""

import itertools
import json
import platform
import random
import re
import warnings

import numpy as np
import pytest
from tuning import check_matmul, integers, matmul, matmul_text, read, tool

import tir_mlir as tvm
from tir_mlir import _core, ops
from tir_mlir._tune.spaces import RuleSpace

OPTIONS = tvm.target.Target("llvm")._get_options()
TRAITS, (TARGET, HARDWARE, THREADS) = _core.find_machine(OPTIONS, 0)
SQUARE = matmul(16, 16, 16)


def get_spaces(mod, traits=TRAITS):
    mod = mod if isinstance(mod, tvm.IRModule) else tvm.IRModule({"main": mod})
    kernels = _core.isolate_kernels(mod._bytecode)
    return {key: RuleSpace(module, "kernel", traits) for key, (_, module) in kernels.items()}


def make_line(mod, trace, **fields):
    (key,) = get_spaces(mod)
    record = {"version": 1, "kind": "result", "kernel": key, "target": TARGET, "hardware": HARDWARE}
    record |= {"threads": THREADS, "seconds": [1], "default_seconds": [2], "trace": trace}
    return json.dumps(record | fields, separators=(",", ":")) + "\n"


def script(steps):
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %C = transform.tir.get_block "" in %root nth 0
        %i, %j, %k = transform.tir.get_loops %C
        {steps}
        transform.yield
      }}
    }}"""


def marked(text):
    return script(f'transform.tir.annotate %i "mark" = "{text}"\ntransform.tir.unroll %j')


@pytest.fixture
def database(tmp_path):
    return tmp_path / "tuning.jsonl"


def test_the_tools_and_the_pipelines(database, tmp_path):
    (program := tmp_path / "program.mlir").write_text(matmul_text(8, 8, 8, name="other"))
    mod = tvm.IRModule.from_mlir(matmul_text(8, 8, 8))
    database.write_text(make_line(mod, marked("found")))
    flag = f"--tuning-db={database}"
    report = json.loads(tool("tir-run", program, flag, "--check", "--json").stdout)
    assert (report["tuned_kernels"], report["check_max_difference"] < 1e-5) == (1, True)
    assert "tuned_kernels" not in tool("tir-run", program, "--json").stdout
    assert (
        "tir.tuned_kernels = 1"
        in tool("tir-opt", program, f"--tir-to-llvm-pipeline={flag[2:]}").stdout
    )
    passes = ["--tir-prepare-pipeline", f"--tir-auto-schedule={flag[2:]}"]
    assert 'mark = "found"' in tool("tir-opt", program, *passes, "--mlir-print-op-generic").stdout

    codes = [
        tool("tir-compile", program, *x, "--emit=llvm", "-o", "-").stdout for x in ([], [flag])
    ]
    assert "" != codes[0] != codes[1] != ""
    assert tool("tir-compile", program, flag, "-o", tmp_path / "libtuned.so").returncode == 0
    a, b, c = integers(*[(8, 8)] * 3)
    np.testing.assert_array_equal(
        tvm.runtime.load_module(tmp_path / "libtuned.so")(a, b, c), a @ b + c
    )
    for name, output in [("tir-compile", "-o"), ("tir-run", "--output")]:
        assert "would replace" in tool(name, program, flag, output, database).stderr


def test_a_tir_function_is_taken_only_if_it_was_tuned(database):
    database.write_text(make_line(SQUARE, marked("found")))

    def count(function):
        flags = ["-", f"--tuning-db={database}", "--check", "--profile", "--json"]
        report = json.loads(tool("tir-run", *flags, input=function.mlir()).stdout)
        return report["tuned_kernels"], len(report["kernels"])

    assert count(matmul(16, 16, 16, names="WXYz")) == (1, 1)
    assert count(matmul(16, 16, 17)) == (0, 0)


def test_results_of_an_earlier_release(database):
    def schedule(*lines):
        database.write_text("".join(lines))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            text = tvm.auto_schedule(SQUARE, database=database).mod.mlir()
        return "found" in text, "".join(str(each.message) for each in caught)

    # A record with no generation is of the first.
    same, other = make_line(SQUARE, marked("found")), matmul(8, 8, 8)
    stale = make_line(other, marked("lost"), name="main_C")
    assert schedule(same, stale) == (True, "")
    assert "this result, for @main_C, is not used: an earlier release" in (schedule(stale)[1])
    renamed = make_line(matmul(4, 4, 4), marked("lost"), name="main_product")
    assert "tune that again" in schedule(renamed)[1]
    assert "for @main_C, is not used, nor are 1 more" in schedule(renamed, stale)[1]
    assert schedule(make_line(other, marked("lost"), name="main_C", generation=2)) == (False, "")


def test_which_result_is_chosen(database):
    lines = [
        ("old", {}),
        ("new", {}),
        ("wide", {"threads": THREADS + 2}),
        ("trial", {"kind": "trial"}),
        ("far", {"hardware": "far"}),
        ("named", {"hardware": "far", "target": "llvm x86-64-v2", "threads": 9}),
        ("narrow", {"hardware": "far", "target": "llvm x86-64-v2", "threads": 8}),
    ]
    database.write_text("".join(make_line(SQUARE, marked(x), **fields) for x, fields in lines))

    def choose(options="", cpu="native"):
        passes = [
            f"--tir-set-target=cpu={cpu}",
            f"--tir-auto-schedule=tuning-db={database} {options}",
        ]
        done = tool("tir-opt", *passes, input=SQUARE.mlir())
        return "".join(re.findall(r'mark = "(\w+)"', done.stdout)) or done.stderr

    assert choose() == choose("threads=1") == "new"
    assert choose(f"threads={THREADS + 1}") == "wide"
    nearest = "tuning.jsonl:3:0: warning: no tuned schedule is used"
    assert nearest in choose(f"threads={THREADS + 3}")
    assert choose("hardware=far") == "far"
    assert choose(cpu="x86-64-v2") == choose("threads=10", "x86-64-v2") == "named"
    assert choose("threads=7", "x86-64-v2") == "narrow"


@pytest.mark.parametrize("threads", [1, 64])
def test_a_named_cpu_takes_what_another_machine_found(database, threads):
    cpu = "x86-64" if platform.machine() == "x86_64" else "generic"
    setting = {"target": f"llvm {cpu}", "hardware": "far", "threads": threads}
    database.write_text(make_line(SQUARE, marked("found"), **setting))
    flags = ["-", f"--cpu={cpu}", "--threads=2", f"--tuning-db={database}", "--check", "--json"]
    done = tool("tir-run", *flags, input=SQUARE.mlir())
    assert (done.stderr, json.loads(done.stdout)["tuned_kernels"]) == ("", 1)
    with warnings.catch_warnings(action="error"):
        plain, tuned = (
            tvm.build(SQUARE, f"llvm -mcpu={cpu}", database=x) for x in (None, database)
        )
        sch = tvm.auto_schedule(SQUARE, f"llvm -mcpu={cpu}", database=database)
    assert plain.get_source() != tuned.get_source()
    assert 'mark = "found"' in sch.mod.mlir()


def with_attribute(attribute):
    text = matmul_text(64, 64, 64)
    return tvm.IRModule.from_mlir(f"module attributes {{{attribute}}} {{ {text} }}")


@pytest.mark.parametrize(
    ("attribute", "plain", "named", "other"),
    [
        ('tir.cpu = "x86-64"', "llvm", "llvm -mcpu=x86-64", "llvm -mcpu=skylake-avx512"),
        ('tir.triple = "x86_64-linux-gnu"', "llvm", "llvm -mcpu=x86-64", "llvm -mcpu=haswell"),
        ('tir.chip = "sm_90"', "cuda-emu", "cuda-emu -arch=sm_90", "cuda-emu -arch=sm_80"),
    ],
)
def test_a_module_names_its_machine(attribute, plain, named, other, database):
    mod = with_attribute(attribute)
    targets = [
        _core.find_machine(tvm.target.Target(x)._get_options(), 0)[1][0] for x in (named, other)
    ]
    database.write_text(
        "".join(make_line(mod, marked(x), target=x, hardware="far") for x in targets)
    )
    for target, wanted in zip([plain, other], targets, strict=True):
        chosen = tvm.auto_schedule(mod, target, database=database).mod.mlir()
        assert re.findall(r'mark = "(.*?)"', chosen) == [wanted]
    assert str(tvm.auto_schedule(mod, plain).trace) == str(tvm.auto_schedule(mod, named).trace)


@pytest.mark.parametrize(("key", "target"), [("cpu", "llvm"), ("triple", "llvm"), ("chip", "cuda")])
def test_a_module_names_no_machine(key, target):
    mod = with_attribute(f'tir.{key} = "abacus"')
    for use in (tvm.build, tvm.auto_schedule, lambda *x: tvm.tune(*x, database=None)):
        with pytest.raises(tvm.error.DiagnosticError, match=r":1:1: error: .*abacus"):
            use(mod, target)


def test_a_module_is_tuned_for_the_cpu_that_it_names(database):
    cpu = "x86-64" if platform.machine() == "x86_64" else "generic"
    mod = with_attribute(f'tir.cpu = "{cpu}"')
    tvm.tune(mod, trials=1, database=database, quiet=True)
    assert {record["target"] for record in read(database)} == {f"llvm {cpu}"}
    done = tool("tir-run", "-", f"--tuning-db={database}", "--json", input=mod.mlir())
    assert (done.stderr, json.loads(done.stdout)["tuned_kernels"]) == ("", 1)


WRONG_INTRINSIC = """module {
  func.func @description(%a: memref<16xf32>, %b: memref<16xf32>) { return }
  func.func @implementation(%a: memref<16xf32>, %b: memref<16xf32>) { return }
}"""


@pytest.mark.parametrize(
    ("trace", "reason"),
    [
        ("import os", "custom op 'import' is unknown"),
        ("(" * 9999, "nested deeper"),
        ("module {}", "needs one transform.named_sequence"),
        (script("transform.tir.parallel %k"), "cannot run in parallel"),
        (script('%D = transform.tir.get_block "" in %root nth 5'), "nth from 0 to 0"),
        (script("transform.tir.split %i by [2, 2]"), "factors"),
        (script(f"transform.tir.tensorize %j {{ {WRONG_INTRINSIC} }}"), "not one that is proved"),
        (script('transform.tir.tensorize %j "@code"'), "not one that is proved"),
        (script('transform.tir.annotate %j "tensor_intrin" = "@code"'), "not one that is proved"),
        (script('transform.tir.annotate %C "buffer_dim_align" = 1'), "not one that is proved"),
        (script('transform.annotate %i "kind" : !transform.any_op'), "not one that is proved"),
        # The type stays, so only the meaning of the argument would change.
        (
            script("transform.tir.transform_layout %C[0] read by affine_map<(i, j) -> (j, i)>"),
            "cannot change the layout of A",
        ),
    ],
    ids=itertools.count(),
)
def test_a_record_is_no_code(trace, reason, database):
    database.write_text(make_line(SQUARE, trace))
    with pytest.warns(match=f"jsonl:1:.*@main_C gets its default schedule: .*{reason}"):
        sch = tvm.auto_schedule(SQUARE, database=database)
    assert sch.mod.mlir() == tvm.auto_schedule(SQUARE).mod.mlir()


def mutate(text, generator):
    lines = text.splitlines()
    place = generator.randrange(2, len(lines) - 3)
    match generator.randrange(4):
        case 0:
            del lines[place]
        case 1:
            lines[place : place + 2] = lines[place + 1], lines[place]
        case 2:
            numbers = list(re.finditer(r"(?<![%\w.])\d+(?![\w.])", text))
            found, other = generator.choice(numbers), generator.choice([0, 1, 2, 3, 7, 64])
            return f"{text[: found.start()]}{other}{text[found.end() :]}"
        case 3:
            names = re.findall(r"%\w+", text)
            lines[place] = re.sub(r"%\w+$", generator.choice(names), lines[place])
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_edited_and_stale_records_keep_the_result(seed, database):
    generator, used = random.Random(seed), 0
    # Of this kernel, and of one with other sizes.
    traces = [
        x.first.trace for sizes in [(), (50, 9, 70)] for x in get_spaces(matmul(*sizes)).values()
    ]
    for _ in range(8):
        database.write_text(make_line(matmul(), mutate(generator.choice(traces), generator)))
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            sch = tvm.auto_schedule(matmul(), database=database)
        if not said:
            used += 1
            check_matmul(sch.mod)
    assert 0 < used < 8


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
@pytest.mark.parametrize("seed", range(2))
def test_any_knobs_replay_and_keep_the_result(target, seed, database):
    def layers(x, w):
        y = ops.conv2d(x, w, padding=1)
        return ops.amax(ops.max_pool2d(ops.relu(y), 2), -1), ops.matmul(y, ops.transpose(y, 2, 3))

    x, w = (array // 4 for array in integers((1, 12, 10, 18), (20, 12, 3, 3)))
    traits, setting = _core.find_machine(tvm.target.Target(target)._get_options(), 0)
    generator = random.Random(seed)
    for key, space in get_spaces(tvm.graph(layers).module(x, w), traits).items():
        values = {}
        while knobs := [
            item for item in space.build(values).knobs.items() if item[0] not in values
        ]:
            values[knobs[0][0]] = generator.choice([knobs[0][1].value, *knobs[0][1].others])
        place = setting[0], setting[1] or "a GPU", setting[2]
        trace = space.build(values).trace
        record = _core.Record(True, key, "", place, [], "", values, trace, [1], [1], "")
        _core.append_record(bytes(database), record)

    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x[0], [(0,), (1,), (1,)]), (3, 3), (1, 2)
    )
    y = np.einsum("chwij,fcij->fhw", windows, w)[None]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "(?s).*(record|tuned)")
        top, products = tvm.graph(layers, target=target, database=database, sanitize=True)(x, w)
    np.testing.assert_array_equal(top, np.maximum(y, 0).reshape(1, 20, 5, 36).max(-1))
    np.testing.assert_array_equal(products, y @ y.swapaxes(2, 3))


@pytest.mark.parametrize(
    "damage",
    [
        b'{"version":1,"kind":"res',
        b"\0" * 50,
        b"\xff\xfe",
        b"[" * 100_000,
        b"[1]",
        b'{"version":1}',
        *(
            make_line(SQUARE, marked("bad"), **fields).strip().encode()
            for fields in [{"threads": "2"}, {"seconds": [0]}, {"seconds": []}, {"kind": "other"}]
        ),
    ],
    ids=itertools.count(),
)
def test_a_damaged_line_is_skipped(damage, database):
    database.write_bytes(make_line(SQUARE, marked("found")).encode() + damage)
    with pytest.warns(match="tuning.jsonl:2:.*holds no whole tuning record, and is skipped"):
        assert 'mark = "found"' in tvm.auto_schedule(SQUARE, database=database).mod.mlir()


def test_the_file_as_an_editor_may_save_it(database):
    line = json.dumps(json.loads(make_line(SQUARE, marked("found"), later="field")), sort_keys=True)
    database.write_text(f"\ufeff\r\n{line}\r\n\r\n")
    with warnings.catch_warnings(action="error"):
        assert 'mark = "found"' in tvm.auto_schedule(SQUARE, database=database).mod.mlir()


def test_a_later_version_is_refused_and_left_alone(database):
    text = make_line(SQUARE, marked("found")) + '{"version": 2, "all": "new"}\n{"torn'
    database.write_text(text)
    message = "line 2 of the tuning database .* is of a later version than 1"
    for use in (tvm.tune, tvm.auto_schedule, tvm.build):
        with pytest.raises(ValueError, match=message):
            use(SQUARE, database=database)
    for name in ("tir-run", "tir-tune"):
        done = tool(name, "-", f"--tuning-db={database}", input=matmul_text())
        assert (done.returncode, bool(re.search(message, done.stderr))) == (1, True)
    assert database.read_text() == text


@pytest.mark.parametrize(("name", "message"), [("missing", "No such file"), (".", "no plain file")])
def test_no_file(name, message, tmp_path):
    done = tool("tir-run", "-", f"--tuning-db={name}", input=matmul_text(), cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (1, True)
    for use in (
        lambda path: tvm.build(SQUARE, database=path),
        lambda path: tvm.auto_schedule(SQUARE, database=path),
        lambda path: tvm.graph(ops.relu, database=path)(np.ones(3)),
    ):
        with pytest.raises(FileNotFoundError if name == "missing" else ValueError, match=message):
            use(tmp_path / name)


def test_a_remark_names_the_record_that_is_used(tmp_path):
    (program := tmp_path / "main.mlir").write_text(matmul_text())
    mod = tvm.IRModule.from_mlir(matmul_text())
    (database := tmp_path / "tuning.jsonl").write_text(make_line(mod, marked("tuned")))
    done = tool("tir-run", program, "--remarks", f"--tuning-db={database}")
    assert done.returncode == 0, done.stderr
    assert f"has the schedule of the tuning record at {database}:1; it holds" in done.stderr
    assert "stays scalar" in done.stderr
