"""Writes the reference pages of the element types and of the attributes, from their tables."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tir_mlir import _core
from tir_mlir._front import dtypes

NOTICE = "<!-- Generated from {} by `tools/dev docs`. Do not edit. -->"
TYPES = """\
# Element types

These are the types of arrays and scalars. MLIR also has `index`, which is an `int64` to callers.

{}

Python's name is also that of NumPy or ml_dtypes, of PyTorch, and of TVMScript, as in `T.uint8`.
In C, a float that is passed as an integer holds the bits. Any byte but 0 is a true `bool`.
[Unsigned integers](../linalg.md#unsigned-integers) become signless in the IR.
[Complex numbers](../linalg.md#complex-numbers) are for MLIR programs: TVMScript and the operators
have none. In C, one is passed as the address of its two parts."""
ATTRIBUTES = """\
# Attributes

Any other `tir.*` name is an error, and so is a wrong value or a wrong place. *op* is any op
but a module or a function.

## In the input

Only `tir.constant` can change a result, if the caller breaks its promise.

{}

## Between passes

The pipelines start with [`--tir-drop-marks`](passes.md#-tir-drop-marks), so these count for nothing
in the input. A pass that runs alone believes them.

{}"""


def make_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def describe_types() -> str:
    rows = [
        [f"`{x.name}`", f"`{x.mlir}`", x.code, f"`{x.npy}`", f"`{x.c}`"]
        for x in dtypes.ARRAY_TYPES.values()
    ]
    return TYPES.format(make_table(["Python", "MLIR", "DLPack's code", "`.npy`", "C"], rows))


def describe_attributes(is_input: bool) -> str:
    rows = [
        [f"`{x['name']}`", x["places"], x["holds"].replace("<", "&lt;"), x["summary"]]
        for x in _core.attributes()
        if x["is_input"] == is_input
    ]
    return make_table(["Attribute", "On", "Takes", "Meaning"], rows)


def main() -> None:
    attributes = ATTRIBUTES.format(describe_attributes(True), describe_attributes(False))
    for name, source, text in [
        ("types", "lib/Runtime/ElementTypes.h", describe_types()),
        ("attributes", "lib/Dialect/Tir/IR/AttributeTable.cpp", attributes),
    ]:
        Path(sys.argv[1], f"{name}.md").write_text(f"{NOTICE.format(source)}\n\n{text}\n")


if __name__ == "__main__":
    main()
