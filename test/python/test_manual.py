# RUN: %pytest %s
"""Each block of the README and the manual runs, or is an excerpt of a file that does."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from manual import BLOCKS, PAGES, ROOT, rewrite, select

BIN = Path(os.environ.get("TIR_BIN_DIR", ROOT / "build" / "bin"))
LLVM = Path(os.environ.get("TIR_LLVM_BIN_DIR", "/usr/lib/llvm-22/bin"))
EXCERPTS = ["cmake", "cpp", "mlir"]
MAIN = """func.func @main() {
  %X = tir.alloc_buffer "X" : memref<8xf32>
  %one = arith.constant 1.0 : f32
  tir.for parallel %i in 8 {
    tir.store %one, %X[%i] : memref<8xf32>
  }
  return
}"""


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a folder like the checkout. Gives its status and its output."""
    for name in ("docs", "test"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(BIN.parent)
    (tmp_path / "main.mlir").write_text(MAIN)
    path = os.pathsep.join(map(str, [BIN, Path(sys.executable).parent, LLVM, os.environ["PATH"]]))

    def run(script):
        with (tmp_path / "log").open("w+") as log:
            process = subprocess.Popen(
                ["bash", "-c", script],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                process.wait(600)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            return process.returncode, log.read()

    return run


def test_no_block_is_of_a_kind_that_goes_untested():
    assert {block.language for block in BLOCKS} == {"console", "python", "sh", "text", *EXCERPTS}
    assert sum(page.read_text().count("```") for page in PAGES) == 2 * len(BLOCKS)


def get_cells(page):
    if page != "notebook":
        return [block.text for block in select("python") if block.page == page]
    cells = json.loads((ROOT / "docs" / "tutorial.ipynb").read_text())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("page", [*sorted({x.page for x in select("python")}), "notebook"])
def test_python(page, tmp_path, monkeypatch):
    cells = get_cells(page)
    assert cells
    for package in re.findall(r"(?m)^(?:import|from) (jax|torch_mlir|torch)\b", "\n".join(cells)):
        pytest.importorskip(package)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    interpreter = InteractiveShell()
    for cell in cells:
        interpreter.run_cell(cell, store_history=True).raise_error()


@pytest.mark.parametrize("page", sorted({block.page for block in select("console")}))
def test_transcripts(page, shell):
    """Each command prints the lines that are shown. `...` stands for anything."""
    text = "".join(block.text for block in select("console") if block.page == page)
    entries = re.split(r"(?m)^\$ ", text)[1:]
    assert entries
    for entry in entries:
        command, shown = re.fullmatch(r"(?s)(.*?[^\\])\n(.*)", entry).groups()
        status, output = shell(command)
        # A pipe has the status of its last command.
        fails = re.search(r"(?m)^(\S+ )?error:", shown) and "|" not in command
        assert bool(status) == bool(fails), output
        pieces = [re.escape(" ".join(piece.split())) for piece in shown.split("...")]
        assert re.fullmatch(".*".join(pieces), " ".join(output.split())), output


@pytest.mark.parametrize("block", [x for x in select("sh") if not x.builds], ids=str)
def test_commands(block, shell):
    """As they stand, but for shorter searches, and what this machine has in place of a name."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    local = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    text = re.sub(r"(--count|--seconds|--trials) \d+", r"\1 2", block.text)
    changes = {
        ".venv/bin/python": sys.executable,
        "/usr/lib/llvm-22": str(LLVM.parent),
        "=P/": "=build/",
        "mlir-opt ": f"{os.environ.get('TIR_PRELOAD', '')} mlir-opt ",
        "dask ": f"{sys.executable} -m dask ",
        "--host HOST": f"{local} --port {port} &",
        "--nthreads 1": f"--nthreads 1 {local} &",
        "HOST:8786": f"127.0.0.1:{port}",
    }
    empty = "echo 'func.func @main() { return }' |"
    if shell(f"{empty} tir-run - --target cuda")[0]:
        changes["--target cuda --check"] = "--target cuda-emu --check"
    if shell(f"{empty} tir-compile - --target cuda -o probe.cubin")[0]:
        # Its softmax would need the toolkit.
        changes["layer.mlir --target cuda "] = "mm_relu.mlir --auto-schedule --target cuda "
    status, output = shell("set -eo pipefail\n" + rewrite(text, changes))
    assert status == 0, output


def holds_in_order(text, pieces):
    text, position = " ".join(text.split()), 0
    for piece in pieces:
        position = text.find(" ".join(piece.split()), position)
        if position < 0:
            return False
    return True


@pytest.mark.parametrize("block", select(*EXCERPTS), ids=str)
def test_excerpts(block, shell, tmp_path):
    if block.text.startswith("module attributes"):
        (tmp_path / "script.mlir").write_text(block.text)
        status, output = shell("tir-run docs/examples/mm_relu.mlir --schedule script.mlir --check")
        assert status == 0, output
        return
    pieces = re.split(r"\n|\.\.\.", re.sub(r"  (#|//) .*", "", block.text))
    pattern = "CMakeLists.txt" if block.language == "cmake" else f"*.{block.language}"
    files = [path for top in ("docs", "lib", "test") for path in (ROOT / top).rglob(pattern)]
    assert any(holds_in_order(path.read_text(errors="replace"), pieces) for path in files)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose)
    assert links
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in {re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles}, name
