# RUN: %pytest %s
"""The search: its spaces, its budgets, its verdicts and what it shows."""

import itertools
import json
import math
import os
import pty
import random
import re
import statistics
import subprocess
import types

import numpy as np
import pytest
from tuning import BIN, Rigged, check_matmul, integers, matmul, matmul_text, read, read_trials, tool

import tir_mlir as tvm
from tir_mlir import ops
from tir_mlir._tune import final_round, worker
from tir_mlir._tune.search import Search, Trial
from tir_mlir._tune.spaces import Knob
from tir_mlir.error import ScheduleError, TVMError


@pytest.fixture
def database(tmp_path):
    return tmp_path / "tuning.jsonl"


def get_default(mod):
    return tvm.auto_schedule(mod).mod.mlir()


def test_a_winner_is_returned_and_kept(database, capsys, tmp_path):
    sch = tvm.tune(matmul(), "llvm", 5, database, Rigged(), plot=tmp_path / "trials.svg")
    check_matmul(sch.mod)
    assert sch.mod.mlir() != get_default(matmul())
    assert sch.mod.mlir() == tvm.auto_schedule(matmul(), database=database).mod.mlir()
    replayed = tvm.tir.Schedule(matmul())
    sch.trace.apply_to_schedule(replayed)
    assert replayed.mod.mlir() == sch.mod.mlir()

    default, *trials, result = read(database)
    assert (default["trace"], len({trial["trace"] for trial in trials})) == ("", 5)
    assert result["kind"] == "result"
    assert result["trace"] in [trial["trace"] for trial in trials]
    assert re.search(r"main_C +1 +5 +1.00 ms +500.0 us +2.00x", capsys.readouterr().out)
    assert "main_C" in (tmp_path / "trials.svg").read_text()

    # The budget counts what is there, so this measures nothing; and a larger one goes on.
    before = database.read_text()
    assert tvm.tune(matmul(), trials=5, database=database, quiet=True).mod.mlir() == sch.mod.mlir()
    assert (database.read_text(), capsys.readouterr().out) == (before, "")
    tvm.tune(matmul(), "llvm", 7, database, Rigged())
    assert database.read_text().startswith(before)
    assert len({trial["trace"] for trial in read_trials(database)}) == 7


@pytest.mark.parametrize("unlucky", [final_round.SELECTION, final_round.CONFIRMATION])
def test_luck_does_not_win(database, unlucky):
    executor = Rigged(lambda job, position: 1.1 if job.timing[:3] == unlucky[:3] else 0.5)
    sch = tvm.tune(matmul(), "llvm", 2, database, executor)
    assert sch.mod.mlir() == get_default(matmul())
    assert [result["trace"] for result in read(database, "result")] == [""]


@pytest.mark.parametrize(("ratio", "least", "most"), [(1, 0, 10), (1.05, 0, 0), (0.8, 950, 1000)])
def test_the_confirmation_under_noise(ratio, least, most):
    generator = random.Random(0)

    def draw(scale):
        return [
            scale * generator.lognormvariate(0, 0.05) for _ in range(final_round.CONFIRMATION.least)
        ]

    assert least <= sum(final_round.is_faster(draw(ratio), draw(1)) for _ in range(1000)) <= most


class Bowl:
    """A space of 9 ** 6 points, whose times rise with the distance from one of them."""

    is_random = False

    def __init__(self):
        self.first = self.build({})

    def build(self, values, seed=0):
        values = {name: values.get(name, (16,)) for name in "abcdef"}
        knobs = {
            name: Knob(value, [(2**i,) for i in range(9) if (2**i,) != value])
            for name, value in values.items()
        }
        return types.SimpleNamespace(knobs=knobs, values=values, trace=repr(values))

    @staticmethod
    def measure(values):
        best = (1, 4, 4, 64, 64, 256)
        distance = sum(abs(math.log2(x / y)) for (x,), y in zip(values.values(), best, strict=True))
        return math.exp(0.04 * (distance - 16))


def test_the_search_is_guided_by_its_trials():
    def find(seed, is_told):
        generator = random.Random(seed)
        search, times = Search(Bowl(), generator), []
        for _ in range(60):
            candidate = search.propose()
            times.append(Bowl.measure(candidate.values))
            seen = (times[-1] if is_told else 1) * generator.lognormvariate(0, 0.02)
            search.add(Trial(candidate.values, candidate.trace, seen))
        return min(times)

    # The best of all is 0.53.
    told, untold = (statistics.fmean(find(seed, x) for seed in range(4)) for x in (True, False))
    assert told < 0.62 < 0.7 < untold


def test_equal_kernels_are_tuned_once_and_costly_ones_most(database, capsys):
    t = "tensor<?x?xf32>"
    text = f"""func.func @main(%a: {t}, %b: {t}) -> ({t}, {t}) {{
      %0 = linalg.matmul ins(%a, %a : {t}, {t}) outs(%a : {t}) -> {t}
      %1 = linalg.matmul ins(%0, %0 : {t}, {t}) outs(%0 : {t}) -> {t}
      %2 = linalg.add ins(%b, %b : {t}, {t}) outs(%b : {t}) -> {t}
      return %1, %2 : {t}, {t}
    }}"""
    mod, (a, b) = tvm.IRModule.from_mlir(text), integers((20, 20), (7, 9))
    with pytest.raises(TVMError, match="its size does not follow"):
        tvm.tune(mod, database=database)
    sch = tvm.tune(mod, "llvm", 5, database, Rigged(lambda *_: 1.01), inputs=[a / 4, b])
    rows = re.findall(r"(?m)^main_(matmul|add) +(\d) +(\d) .*x  (\w+)", capsys.readouterr().out)
    assert rows == [("matmul", "2", "4", "20x20"), ("add", "1", "1", "7x9")]
    assert {max(trial["sizes"]) for trial in read_trials(database)} == {20, 9}
    once = a @ a + a
    product, total = tvm.build(sch.mod)(a, b)
    np.testing.assert_array_equal(product, once @ once + once)
    np.testing.assert_array_equal(total, 2 * b)


def test_graphs_and_operators(database, compilations):
    x, w, bias = integers((24, 40), (48, 40), 48)

    def layer(x):
        # The bias is made of constants, and so runs only once.
        return ops.relu(ops.linear(x, w, ops.abs(bias)))

    expected = np.maximum(x @ w.T + abs(bias), 0)
    tvm.tune(tvm.graph(layer, frozen=True).module(x), "llvm", 2, database, Rigged())
    tvm.tune(tvm.graph(ops.matmul).module(x, w.T.copy()), "llvm", 2, database, Rigged())
    assert len({record["kernel"] for record in read(database)}) == 2
    np.testing.assert_array_equal(tvm.graph(layer, frozen=True)(x), expected)
    for _ in range(2):
        np.testing.assert_array_equal(tvm.graph(layer, frozen=True, database=database)(x), expected)
    # The work on constants, and the rest with and without the database.
    assert len(compilations) == 3

    # A warning shows that the record is looked at, and that the cache knows of the change.
    database.write_text(database.read_text().replace("transform.tir.vectorize", "nonsense"))
    with pytest.warns(match="this record cannot be used"):
        np.testing.assert_array_equal(tvm.graph(layer, frozen=True, database=database)(x), expected)
    with tvm.target.Target("llvm", database=database), pytest.warns(match="cannot be used"):
        np.testing.assert_array_equal(ops.matmul(x, w.T.copy()), x @ w.T)


def test_a_function_as_the_space(database):
    def space(sch):
        i, j, k = sch.get_loops("C")
        rows = sch.split(i, sch.sample_perfect_tile(i, 2, max_innermost_factor=4))
        columns = sch.split(j, [None, sch.sample_categorical([8, 5, 7], [0.5, 0.5, 0])])
        # This draw is refused, and is no trial.
        sch.vectorize(k if sch.get(rows[1]).extent == 3 else columns[1])

    sch = tvm.tune(matmul(), "llvm", 100, database, Rigged(), space=space)
    check_matmul(sch.mod)
    assert "fuse_kernels" not in str(sch.trace)
    found = [list(trial["knobs"].values()) for trial in read_trials(database)]
    tiles = [[6, 4], [12, 2], [24, 1]]
    assert sorted(found) == [[[width], tile] for width in (5, 8) for tile in tiles]
    assert tvm.auto_schedule(matmul(), database=database).mod.mlir() == sch.mod.mlir()
    check_matmul(tvm.auto_schedule(matmul(names="WXYz"), database=database).mod)

    # Another function has a budget of its own, and meets the winner of the first at the end.
    executor = Rigged(lambda job, position: 0.5 + position / 10)
    again = tvm.tune(matmul(), "llvm", 1, database, executor, space=lambda sch: None)
    assert again.mod.mlir() == sch.mod.mlir()


def test_compute_locations(database):
    a = tvm.te.placeholder((8, 16), name="A")
    b = tvm.te.compute((8, 16), lambda i, j: a[i, j] + 1, name="B")
    c = tvm.te.compute((8, 16), lambda i, j: b[i, j] * 2, name="C")

    def space(sch):
        sch.compute_at("B", sch.sample_compute_location("B"))

    tvm.tune(tvm.te.create_prim_func([a, c]), "llvm", 9, database, Rigged(), space=space)
    assert sorted(x["knobs"]["location.1"] for x in read_trials(database)) == [[-2], [-1], [0], [1]]


def test_each_kind_of_hardware_gets_its_own_records(database, capsys):
    names = itertools.cycle(["red", "green", "green"])
    sch = tvm.tune(matmul(), "llvm", 4, database, Rigged(hardware=lambda: next(names)))
    check_matmul(sch.mod)
    assert {trial["hardware"] for trial in read_trials(database)} == {"red", "green"}
    assert {result["hardware"] for result in read(database, "result")} == {"red", "green"}
    assert re.findall(r"(?m)^(\w+); \d+ thread", capsys.readouterr().out) == ["green", "red"]
    with pytest.warns(match="no tuned schedule is used: this one is for llvm .* on (red|green)"):
        assert tvm.auto_schedule(matmul(), database=database).mod.mlir() == get_default(matmul())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "cuda-emu"}, ValueError, "the emulator's times say nothing"),
        ({"target": "llvm -mcpu=abacus"}, ValueError, "unknown CPU 'abacus'"),
        ({"trials": -1}, ValueError, "trials must be from 0"),
        ({"trials": 2.5}, TypeError, "trials must be a whole number"),
        ({"seconds": math.nan}, ValueError, "seconds must be from"),
        ({"threads": 0}, ValueError, "threads must be from 1 to 1024"),
        ({"entry": "other"}, ValueError, "no public function is named 'other'; there are: main"),
        ({"executor": 2}, TypeError, "expected an executor"),
        ({"inputs": [np.ones((24, 40))]}, TypeError, "A needs an array of float32"),
        ({"inputs": integers((24, 4))}, ValueError, r"A needs the shape \(24, 40\)"),
        ({"inputs": [0] * 4}, ValueError, "there are 4 inputs, but main takes 3"),
        ({"plot": "trials.mlir"}, ValueError, "must end like .png"),
        ({"database": "missing/tuning.jsonl"}, FileNotFoundError, "missing"),
        ({"space": lambda sch: 1}, TypeError, "this returned int"),
        ({"space": lambda sch: sch.get_block("D")}, ScheduleError, 'no block is named "D"'),
    ],
)
def test_bad_arguments(options, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        tvm.tune(matmul(), **options)


def test_the_command_on_a_terminal(database, tmp_path):
    (program := tmp_path / "program.mlir").write_text(matmul_text())
    ours, theirs = pty.openpty()
    command = [BIN / "tir-tune", program, f"--tuning-db={database}", "--seconds=3", "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError, match="Input/output error"):
        while True:
            shown += os.read(ours, 4096)
    report = json.loads(process.communicate()[0])
    assert re.search(rb"tuning +\d+%.*(trials, best .*s, default|timing the defaults)", shown)
    (kernel,) = report["kernels"]
    assert report["trials"] == kernel["trials"] == len(read_trials(database))
    assert 0 < kernel["tuned_s"] <= kernel["default_s"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["missing.mlir"], "error: .*No such file or directory: 'missing.mlir'"),
        (["bad.mlir"], "bad.mlir:1:1: error: custom op 'bad' is unknown"),
        (["good.mlir", "--trials=x"], "error: argument --trials: invalid int"),
        (["good.mlir", "--input=bad.mlir"], "error: cannot read 'bad.mlir'"),
        (["good.mlir", "--tuning-db=good.mlir"], "error: .*good.mlir' is not a tuning database"),
        (["good.mlir", "--tuning-db=a.svg", "--plot=a.svg"], "error: the plot would replace"),
    ],
)
def test_errors_of_the_command(flags, message, tmp_path):
    (tmp_path / "good.mlir").write_text(matmul_text())
    (tmp_path / "bad.mlir").write_text("bad")
    done = tool("tir-tune", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert re.match(message, done.stderr)
    assert (tmp_path / "good.mlir").read_text() == matmul_text()


def test_a_winner_must_win_when_the_machine_is_quiet_too():
    default = [1.0] * 3 + [2.0] * 30
    assert final_round.is_faster([0.9] * 3 + [1.5] * 30, default)
    assert not final_round.is_faster([1.1] * 3 + [1.5] * 30, default)


def test_timing_waits_for_quiet_rounds():
    calls = itertools.count()
    bench = types.SimpleNamespace(time=lambda speed, _: [speed * (1 + (next(calls) < 40))])
    timing = final_round.SELECTION._replace(seconds=0, least=3, quiet_seconds=1.1, max_wait=600)
    assert worker._measure(bench, [1.0, 0.5], timing, 600) == [
        [2] * 3 + [1] * 3,
        [1] * 3 + [0.5] * 3,
    ]


def test_the_result_follows_the_sizes_and_is_renewed_when_stale(database):
    mod = tvm.IRModule.from_mlir(matmul_text("?", 8, 8))

    def tune(rows):
        inputs = integers((rows, 8), (8, 8), (rows, 8))
        tvm.tune(mod, "llvm", 1, database, Rigged(), inputs=inputs, quiet=True)
        return [result["sizes"][0] for result in read(database, "result")]

    assert [tune(rows) for rows in (5, 9, 5, 5)][-1] == [5, 9, 5]
    *others, last = database.read_text().splitlines(True)
    database.write_text("".join(others) + last.replace("tir.get_loops", "tir.get_hoops"))
    assert tune(5) == [5, 9, 5, 5]
    tvm.auto_schedule(mod, database=database)


def test_the_target_may_name_the_database(database, monkeypatch):
    # As a local cluster of Dask's sets it.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with tvm.target.Target("llvm", database=database):
        tvm.tune(matmul(), trials=1, executor=Rigged(), seed=np.int64(3))
    assert {record["threads"] for record in read(database)} == {len(os.sched_getaffinity(0))}

    database.write_text("".join(database.read_text().splitlines(True)[:-1]))
    with pytest.warns(match="the search for this kernel has not ended") as said:
        tvm.auto_schedule(matmul(), database=database)
    assert len(str(said[0].message)) < 500


def test_a_new_time_limit_gives_a_second_chance(database, capsys):
    tvm.tune(matmul(), "llvm", 1, database, Rigged(), timeout=0.001, quiet=True)
    tvm.tune(matmul(), "llvm", 1, database, Rigged())
    assert "failed: it ran past the time limit" in capsys.readouterr().out
    tvm.tune(matmul(), "llvm", 1, database, Rigged(), timeout=300)
    assert ["error" in trial for trial in read_trials(database)] == [True, False]


@pytest.mark.parametrize("way", ["prepared", "symbolic", "eager"])
def test_tuning_the_program_that_will_run(way, database):
    x, weight = integers((16, 8), (24, 8))
    symbolic = {"x": [0]} if way != "eager" else None

    def make(**options):
        return tvm.graph(lambda x: ops.linear(x, weight), symbolic=symbolic, **options)

    mod, inputs, run = {
        "prepared": lambda: (make().prepare(x).module(), [], lambda: make().prepare(x)(x)),
        "symbolic": lambda: (make().module(x), [x], lambda: make()(x)),
        "eager": lambda: (
            tvm.graph(ops.linear).module(x, weight),
            [],
            lambda: ops.linear(x, weight),
        ),
    }[way]()
    tvm.tune(mod, "llvm", 1, database, Rigged(), inputs=inputs)
    # Only a record that is used can be refused.
    database.write_text(database.read_text().replace("tir.get_loops", "tir.get_hoops"))
    with tvm.target.Target("llvm", database=database), pytest.warns(match="cannot be used"):
        np.testing.assert_array_equal(run(), x @ weight.T)


def test_a_file_with_a_version_of_its_own_is_left_alone(database):
    database.write_text(text := '{"version":"1.0","name":"x"}\n')
    with pytest.raises(ValueError, match="is not a tuning database"):
        tvm.tune(matmul(), database=database)
    assert database.read_text() == text


def test_no_plot_or_library_replaces_an_input(tmp_path):
    (program := tmp_path / "good.mlir").write_text(matmul_text())
    (database := tmp_path / "records.o").write_text("")
    (tmp_path / "program.svg").hardlink_to(program)
    (tmp_path / "records.svg").symlink_to(database)
    done = tool("tir-tune", "good.mlir", "--plot=program.svg", cwd=tmp_path)
    assert "the plot would replace 'good.mlir'" in done.stderr
    mod = tvm.IRModule.from_mlir(program)
    with pytest.raises(ValueError, match="the plot would replace"):
        tvm.tune(mod, database=database, plot=tmp_path / "records.svg")
    with pytest.raises(ValueError, match="would replace the input"):
        tvm.build(mod, database=database).export_library(database)
    assert (program.read_text(), database.read_text()) == (matmul_text(), "")
