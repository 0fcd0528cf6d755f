# RUN: %pytest %s
"""The notebook, and the Python in the manual, run."""

import json
import re
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

ROOT = Path(__file__).parents[2]


def get_cells(path):
    if path.suffix == ".md":
        return re.findall(r"(?s)```python\n(.*?)```", path.read_text())
    cells = json.loads(path.read_text())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/operators.md",
        "docs/intrinsics.md",
        "docs/tuning.md",
        "docs/gpu-tutorial.md",
        "docs/tutorial.ipynb",
    ],
)
def test_page(page, tmp_path, monkeypatch):
    if "import torch" in (ROOT / page).read_text():
        pytest.importorskip("torch")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shell, cells = InteractiveShell(), get_cells(ROOT / page)
    assert cells
    for cell in cells:
        shell.run_cell(cell, store_history=True).raise_error()
