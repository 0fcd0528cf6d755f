# RUN: %pytest %s
"""The folders are those of docs/architecture.md, and depend on each other as it says."""

import re

from harness import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text().partition("| Folder of `lib/`")[2]
ROWS = re.findall(r"(?m)^\| (`.*?`) \|", TABLE.partition("\n\n")[0])
LAYERS = {name: i for i, row in enumerate(ROWS) for name in re.findall(r"`(.*?)`", row)}


def get_layer(path):
    """None for a file beside its includer, or one of upstream's."""
    inner = re.sub(r"^(lib/|include/)?(tir/)?", "", str(path))
    folders = [name for name in LAYERS if inner.startswith(name + "/")]
    return LAYERS[max(folders, key=len)] if folders else None


def test_each_library_has_its_row():
    libraries = (path.parent for path in (ROOT / "lib").glob("*/**/CMakeLists.txt"))
    assert {str(folder.relative_to(ROOT / "lib")) for folder in libraries} == set(LAYERS)


def test_includes_point_one_way():
    files = [*(ROOT / "lib").rglob("*.[ch]*"), *(ROOT / "include/tir").glob("*/**/*.h")]
    edges = [
        (path.relative_to(ROOT), name)
        for path in files
        for name in re.findall(r'#include "(.*)"', path.read_text())
        if get_layer(name) is not None
    ]
    assert len(edges) > 500
    assert not [(path, name) for path, name in edges if get_layer(name) > get_layer(path)]
    assert not [edge for edge in edges if edge[0].parts[0] == "include" and edge[1][:4] != "tir/"]
