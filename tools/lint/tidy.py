"""Runs clang-tidy on source files, several in each run.

Nearly all the time of a run goes to MLIR's headers, so files that are compiled alike are included
into one. A file whose names clash with those of the others gets a run of its own.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

MOST_FILES = 16
# What a file declares at its top level for itself.
PRIVATE = re.compile(
    r"^(?:(?:class|struct|enum class|enum|using) (?!namespace)(\w+)"
    r"|(?:int|static)\b[^(=;{[]*?(\w+) ?[(=;{[])",
    re.MULTILINE,
)


@dataclass
class Batch:
    flags: str
    files: list[Path] = field(default_factory=list)
    # The names that its files declare, and all the words in them.
    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


def read_flags(build: Path) -> dict[Path, str]:
    commands = json.loads((build / "compile_commands.json").read_text())
    flags = {}
    for each in commands:
        files = [Path(each["file"])]
        # The build has batches of its own, each a file that only includes others.
        if files[0].parent.name == "Unity":
            files = [Path(x) for x in re.findall(r'#include "(.*)"', files[0].read_text())]
        flags |= dict.fromkeys(files, each["command"].partition(" -o ")[0])
    return flags


def make_batches(files: list[Path], flags: dict[Path, str]) -> list[list[Path]]:
    batches: list[Batch] = []
    for file in files:
        text, own = file.read_text(), flags.get(file, str(file))
        names = {"".join(found) for found in PRIVATE.findall(text)}
        words = set(re.findall(r"(?<![.>\w])\w+", re.sub(r"//.*", "", text)))
        fitting = (
            batch
            for batch in batches
            if batch.flags == own
            and len(batch.files) < MOST_FILES
            and not (batch.names & words or batch.words & names)
        )
        batch = next(fitting, None)
        if batch is None:
            batches.append(batch := Batch(own))
        batch.files.append(file)
        batch.names |= names
        batch.words |= words
    return sorted((batch.files for batch in batches), key=len, reverse=True)


def find_misfits(flags: str, files: list[Path]) -> list[Path]:
    """The files that do not compile among the others. This costs far less than a failed run."""
    included = [f"-include{file}" for file in files[1:]]
    command = [*shlex.split(flags), "-w", "-fsyntax-only", "-ferror-limit=0", *included]
    done = subprocess.run([*command, files[0]], capture_output=True, text=True)
    blamed = set(re.findall(r"(?m)^(.*?):\d+:\d+: error:", done.stderr))
    return [file for file in files if str(file) in blamed] or files * (done.returncode != 0)


def check(command: list[str], files: list[Path], flags: dict[Path, str]) -> bool:
    misfits = find_misfits(flags[files[0]], files) if len(files) > 1 else []
    if misfits:
        parts = [[file for file in files if file not in misfits], *([file] for file in misfits)]
        results = [check(command, part, flags) for part in parts if part]
        return all(results)
    included = [f"--extra-arg=-include{file}" for file in files[1:]]
    done = subprocess.run([*command, *included, files[0]], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="clang-tidy")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    flags = read_flags(options.build)
    batches = make_batches([file.resolve() for file in options.files], flags)
    command = [options.program, "-p", str(options.build), "--quiet"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda files: check(command, files, flags), batches))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
