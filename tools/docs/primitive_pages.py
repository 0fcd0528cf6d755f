"""Cuts TableGen's page of the transform ops into one for each, with its example worked out.

usage: primitive_pages.py FOLDER, which holds primitives.md. That becomes the index.
"""

import inspect
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import tir_mlir

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = runpy.run_path(str(ROOT / "docs" / "examples" / "primitives.py"))
HEAD = "<!-- Generated from TableGen by `tools/dev docs`. Do not edit. -->\n\n"
INTRODUCTION = """\
Each is a transform op, a method of Python's `Schedule`, and one of C++'s. Beside its own rules,
each refuses to make a loop kind untrue, to change a tensorized loop, or to pass a limit.
"""


def schedule(program: tir_mlir.tir.PrimFunc, steps: str) -> tir_mlir.tir.PrimFunc:
    """`program` after `steps`, for a CPU with AVX2."""
    script = f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        {steps}
        transform.yield
      }}
    }}"""
    text = tir_mlir.IRModule({"main": program}).mlir().rstrip().removesuffix("}") + script + "}"
    command = [f"{ROOT}/build/bin/tir-opt", "--tir-set-target=cpu=haswell", "--tir-apply-schedule"]
    done = subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True)
    return tir_mlir.IRModule.from_mlir(done.stdout)["main"]


def show(program: tir_mlir.tir.PrimFunc) -> str:
    """As TVMScript, without what is only inferred; or as MLIR, since TVMScript has no calls."""
    if " call @" in program.mlir():
        return f"```mlir\n{program.mlir().rstrip()}\n```"
    text = re.sub(r"(?m)^ *(#.*|T\.(reads|writes)\(.*)?\n", "", program.script())
    return "```python\n" + re.sub(r"def \w+", "def main", text) + "```"


def describe_method(name: str) -> str:
    if not hasattr(tir_mlir.tir.Schedule, name):
        return "Python has no such method."
    parameters = [*inspect.signature(getattr(tir_mlir.tir.Schedule, name)).parameters.values()][1:]
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"In Python: `sch.{name}{plain}`."


def make_page(name: str, section: str) -> tuple[str, str]:
    """The summary, and the page."""
    found = re.fullmatch(
        r"(?s)\s*_(.*?)_\s*Syntax:\s*(```.*?```)(.*?)```mlir on (\w+)\n(.*?)```.*", section
    )
    if not found:
        raise ValueError(f"{name} needs a summary, a syntax and an example")
    summary, syntax, rules, sample, steps = found.groups()
    before = PROGRAMS[sample]
    parts = [
        f"{HEAD}# `{name}`",
        textwrap.fill(f"{summary}. {describe_method(name)}", 100),
        re.sub(r"\s*(?:`` )?custom<TypeOf>\(ref\(\$\w+\), type\(\$\w+\)\)", "", syntax),
        rules.strip(),
        "## Example",
        f"```mlir\n{steps}```",
        "Before:",
        show(before),
        "After:",
        show(schedule(before, steps)),
    ]
    return summary, "\n\n".join(parts) + "\n"


def main() -> None:
    index = Path(sys.argv[1]) / "primitives.md"
    folder = index.with_suffix("")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    _, *pieces = re.split(r"(?m)^### `transform\.tir\.(\w+)`.*", index.read_text())
    rows = ["| Primitive | What it does |", "|---|---|"]
    for name, section in zip(pieces[::2], pieces[1::2], strict=True):
        summary, page = make_page(name, section)
        (folder / f"{name}.md").write_text(page)
        rows.append(f"| [`{name}`](primitives/{name}.md) | {summary} |")
    index.write_text(f"{HEAD}# Schedule primitives\n\n{INTRODUCTION}\n" + "\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
