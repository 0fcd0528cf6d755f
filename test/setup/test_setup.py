"""The manual's commands that build or install. They use the checkout's own build folder, so they
run alone, and not under lit. Those of pip build the last commit twice.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))
from manual import ROOT, rewrite, select

BLOCKS = {block.page: block.text for block in select("sh") if block.builds}
# By page: what makes its commands shorter or needs no GPU, and what they must then print.
SHORTER = {
    "README": ({}, r"(?s)tuned schedule.*Passed"),
    "building": ({}, r"(?s)Passed.*Installing: .*/bin/tir-opt"),
    "evidence": ({"--refusals": "--count 200 --only ^findDependence$"}, "wrong result: 1"),
    "gpu": (
        {"--chip sm_90": "--emulated", "python3 run.py": "python3 build/gpu-kit/run.py --emulated"},
        r"(?m)^transpose +ok ",
    ),
}
USE = """
tir-opt docs/examples/mm_relu.mlir --tir-to-llvm-pipeline -o lowered.mlir
tir-run docs/examples/layer.mlir --check
tir-translate --tir-to-tvmscript docs/examples/mm_relu.mlir
tir-tune docs/examples/layer.mlir --trials 2
tir-compile docs/examples/layer.mlir -o liblayer.so
tir-lsp-server --version
python -c 'import tir_mlir; tir_mlir.runtime.load_module("liblayer.so")'
python readme.py
"""


def run(script, folder, venv):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"PATH": f"{venv}/bin:{os.environ['PATH']}", "LIT_OPTS": "--filter=Dialect/"}
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_no_block_is_left_out():
    pages = [block.page for block in select("sh") if block.builds]
    assert sorted(pages) == sorted([*SHORTER, "python"])


@pytest.mark.parametrize("page", SHORTER)
def test_in_the_checkout(page, tmp_path):
    changes, printed = SHORTER[page]
    script = rewrite(BLOCKS[page], changes | {"--prefix P": f"--prefix {tmp_path}"})
    assert re.search(printed, run(script, ROOT, ROOT / ".venv"))


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip(way, tmp_path):
    clone, venv = tmp_path / "clone", tmp_path / "venv"
    subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    from_git, from_wheel = BLOCKS["python"].replace("URL", clone.as_uri(), 1).split("\n", 1)
    log = run(f"export PIP_VERBOSE=1\n{from_git if way == 'git' else from_wheel}", clone, venv)
    # From g++, it could misread the traits of ops.
    assert "The CXX compiler identification is Clang 22" in log
    examples = [block.text for block in select("python") if block.page == "README"]
    (clone / "readme.py").write_text("".join(examples))
    assert "check: matches" in run(USE, clone, venv)
