# RUN: %pytest %s
"""The folders are those of docs/architecture.md, and depend on each other as it says."""

import re
from posixpath import normpath

from harness import ROOT


def read_table(heading):
    """For each row, the names in backticks of each cell."""
    text = (ROOT / "docs/architecture.md").read_text().partition(heading)[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| (`.*) \|$", text)
    return [[re.findall(r"`(.*?)`", cell) for cell in row.split("|")] for row in rows]


LAYERS = {name: i for i, row in enumerate(read_table("| Folder of `lib/`")) for name in row[0]}
PLACES = {f"{name}/": layer for name, layer in LAYERS.items()}
# Their passes are declared together.
PLACES["Codegen/Passes."] = LAYERS["Codegen/Common"]
PLACES |= {path: LAYERS[layer] for [path], [layer] in read_table("| In `include/tir/`")}
PLACES["InitAll.h"] = LAYERS["Driver"]


def get_layer(path):
    """None for a file beside its includer, or one of upstream's."""
    inner = re.sub(r"^(lib/|include/)?(tir/)?", "", str(path))
    places = [place for place in PLACES if inner.startswith(place)]
    return PLACES[max(places, key=len)] if places else None


def find_wrong_includes(path, text):
    def is_below(name):
        layer = get_layer(normpath(f"{path}/../{name}") if ".." in name else name)
        return layer is not None and layer > get_layer(path)

    names = re.findall(r'#include "(.*)"', text)
    return [
        name
        for name in names
        if is_below(name)
        or (path.startswith("include/") and not name.startswith(("tir/", "mlir/", "llvm/")))
    ]


def test_each_library_has_its_row():
    libraries = (path.parent for path in (ROOT / "lib").glob("*/**/CMakeLists.txt"))
    assert {str(folder.relative_to(ROOT / "lib")) for folder in libraries} == set(LAYERS)


def test_includes_point_one_way():
    files = [*(ROOT / "lib").rglob("*.[ch]*"), *(ROOT / "include/tir").rglob("*.h")]
    assert len(files) > 300
    found = {x: find_wrong_includes(str(x.relative_to(ROOT)), x.read_text()) for x in files}
    assert not {path: names for path, names in found.items() if names}


def test_a_wrong_include_is_found():
    for name in ("Schedule/Edit.h", "tir/Pipelines/Pipelines.h", "../Codegen/Cpu/Lanes.h"):
        assert find_wrong_includes("lib/Graph/Raise.cpp", f'#include "{name}"') == [name]
    assert not find_wrong_includes("lib/Graph/Raise.cpp", '#include "tir/Target/Cpu.h"')
