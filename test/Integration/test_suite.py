# RUN: %pytest %s
"""The suite itself: each pass has a lit test, and sharding loses no test."""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import tool

TESTS = Path(__file__).parents[1]
LIT = Path(os.environ["TIR_LLVM_BIN_DIR"], "lit")


def list_passes(help_text):
    passes = help_text.partition("    Passes:\n")[2].partition("    Pass Pipelines:\n")[0]
    return set(re.findall(r"(?m)^ {6}--([\w-]+)", passes))


def test_each_pass_is_in_a_run_line():
    stock = [Path(os.environ["TIR_LLVM_BIN_DIR"], "mlir-opt"), "--help"]
    upstream = list_passes(subprocess.check_output(stock, text=True))
    ours = list_passes(tool("tir-opt", "--help").stdout) - upstream
    assert {"linalg-to-tir", "tir-vectorize"} <= ours
    words = {
        word.lstrip("-")
        for file in [*TESTS.rglob("*.mlir"), *TESTS.rglob("*.test")]
        for line in re.findall(r"RUN[:](.*)", file.read_text(errors="replace"))
        for word in re.findall(r"[\w-]+", line)
    }
    assert sorted(ours - words) == []


def test_shards_run_each_test_once(tmp_path):
    (tmp_path / "lit.cfg.py").write_text(f"""
import site
site.addsitedir({str(TESTS)!r})
import sharding
config.name, config.suffixes, config.excludes = "small", [".py"], ["lit.cfg.py", "conftest.py"]
config.test_format = sharding.ShardedShTest()
config.test_source_root, config.test_exec_root = {str(tmp_path)!r}, {str(tmp_path / "Output")!r}
config.substitutions.append(("%pytest", {f"{sys.executable} -m pytest"!r}))
""")
    (tmp_path / "conftest.py").write_text((TESTS / "conftest.py").read_text())
    # A set of strings has another order in each process. lit must not see these two directives.
    (tmp_path / "test_small.py").write_text(f"""# {"RUN"}: %pytest %s
# {"SHARDS"}: 3
import pytest

@pytest.mark.parametrize("name", list(set("abcdefghijk")))
def test_it(name):
    with open({str(tmp_path / "log")!r}, "a") as log:
        log.write(name)
""")
    done = subprocess.run([LIT, "-v", "-j1", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(re.findall(r"PASS: small :: test_small.py/(\d)-of-3", done.stdout)) == [*"123"]
    assert sorted((tmp_path / "log").read_text()) == [*"abcdefghijk"]
