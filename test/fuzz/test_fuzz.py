# RUN: %pytest %s
"""A slice of the fuzzer. docs/evidence.md has the longer runs."""

import fuzz
import pytest
import trial
from steps import PRIMITIVES

# These have no rule that a step on a whole block or loop can break.
NEVER_REFUSED = {"add_unit_loop", "annotate", "reorder_block_iter_var", "sample_compute_location"}


def test_random_schedules():
    counts, failures = fuzz.explore(range(700))
    assert not failures
    # Refusing everything would keep every result, and accepting everything would test little.
    for primitive in PRIMITIVES:
        assert counts[primitive, True] >= 3, primitive
    for primitive in set(PRIMITIVES) - NEVER_REFUSED - {"blockize", "sample_categorical"}:
        assert counts[primitive, False] >= 1, primitive


def test_random_schedules_in_the_emulator():
    counts, failures = fuzz.explore(range(300), target="cuda-emu")
    assert not failures
    for move in ["bind", "bind_blocks", "bind_threads", "fetch_together"]:
        assert min(counts[move, True], counts[move, False]) >= 10, move


@pytest.mark.parametrize("kind", ["extreme", "maps", "unsigned"])
@pytest.mark.parametrize(("target", "count"), [("llvm", 200), ("cuda-emu", 100)])
def test_every_bit_is_that_of_numpy(kind, target, count):
    counts, failures = fuzz.explore(trial.get_seeds(kind, count), target=target)
    assert not failures
    for primitive in ["split", "fuse", "vectorize"]:
        assert counts[primitive, True] >= 3, primitive


def test_a_wrong_result_is_found_and_shrunk(monkeypatch):
    evaluate = trial.Program.evaluate
    monkeypatch.setattr(
        trial.Program,
        "evaluate",
        lambda self, inputs: {name: x + 1 for name, x in evaluate(self, inputs).items()},
    )
    _, (failure,) = fuzz.run_batch([2])
    assert failure.kind == "WrongResult"
    assert len(failure.trial.program.stages) == 1
    assert not failure.trial.steps
