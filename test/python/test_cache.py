# RUN: %pytest %s
"""Compiled code on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tir_mlir import graph
from tir_mlir._graph import cache

X = np.arange(5, dtype="f")


def run(k=2, **options):
    np.testing.assert_array_equal(graph(lambda x: x * k, **options)(X), X * k)


def get_entries(folder):
    return set((folder / "cache").iterdir())


def test_the_key(compilations, monkeypatch):
    for _ in range(2):
        run()
        run(3)
        run(target="cuda-emu")
        run(sanitize=True)
    assert len(compilations) == 4
    monkeypatch.setattr(cache, "_identify_compiler", lambda: "another")
    run()
    assert len(compilations) == 5


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[:-1],
        lambda own, other: own[:500] + bytes([own[500] ^ 1]) + own[501:],
        lambda own, other: other,
    ],
)
def test_a_damaged_entry_is_rebuilt(damage, compilations, tmp_path):
    run()
    (entry,) = get_entries(tmp_path)
    run(3)
    (other,) = get_entries(tmp_path) - {entry}
    entry.write_bytes(damage(entry.read_bytes(), other.read_bytes()))
    run()
    run()
    assert len(compilations) == 3


def test_what_was_used_longest_ago_goes(compilations, tmp_path, monkeypatch):
    run(3)
    (first,) = get_entries(tmp_path)
    run(4)
    (second,) = get_entries(tmp_path) - {first}
    (stranger := first.with_name("notes.txt")).write_bytes(bytes(1 << 20))
    for age, path in enumerate([stranger, first, second]):
        os.utime(path, (age, age))
    monkeypatch.setenv("TIR_MLIR_CACHE_BYTES", str(first.stat().st_size * 5 // 2))
    run(3)
    run(5)
    assert [path.exists() for path in (stranger, first, second)] == [True, True, False]
    assert len(get_entries(tmp_path)) == len(compilations) == 3


def test_no_cache(compilations, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file")
    with pytest.warns(UserWarning, match="compiled code cannot be kept in"):
        run()
    monkeypatch.setenv("TIR_MLIR_CACHE_DIR", str(tmp_path / "unused"))
    monkeypatch.setenv("TIR_MLIR_CACHE_BYTES", "0")
    run()
    assert not (tmp_path / "unused").exists()
    monkeypatch.setenv("TIR_MLIR_CACHE_BYTES", "1GB")
    with pytest.raises(ValueError, match="TIR_MLIR_CACHE_BYTES must be a number of bytes"):
        run()


def test_processes_share_a_cache_that_is_too_small(compilations, tmp_path):
    run()
    limit = 3 * next(iter(get_entries(tmp_path))).stat().st_size
    program = "import test_cache\nfor k in range(24): test_cache.run(k % 5 + 2)"
    environment = os.environ | {"TIR_MLIR_CACHE_BYTES": str(limit)}
    command = [sys.executable, "-W", "error", "-c", program]
    processes = [
        subprocess.Popen(command, cwd=os.path.dirname(__file__), env=environment) for _ in range(4)
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert 0 < sum(path.stat().st_size for path in get_entries(tmp_path)) <= limit
