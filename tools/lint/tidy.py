"""Runs clang-tidy on source files, several in each run.

Much of a run's time goes to MLIR's headers, so the files that the build compiles in batches are
checked a whole library at a time. That also finds names that would clash in another batching.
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


@dataclass
class Batch:
    flags: list[str]
    files: list[Path] = field(default_factory=list)


def read_batches(build: Path, wanted: set[Path]) -> list[Batch]:
    """The largest first."""
    batches: dict[Path, Batch] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        key = source = Path(entry["file"])
        files = [source]
        if source.parent.name == "Unity":
            key = source.parent
            files = [Path(x) for x in re.findall(r'#include "(.*)"', source.read_text())]
        _, *flags = shlex.split(entry["command"].partition(" -o ")[0])
        batches.setdefault(key, Batch(flags)).files += [file for file in files if file in wanted]
        wanted = wanted - set(files)
    if wanted:
        sys.exit(f"no target compiles {', '.join(map(str, sorted(wanted)))}")
    return sorted((x for x in batches.values() if x.files), key=lambda x: -len(x.files))


def check(program: str, batch: Batch) -> bool:
    *others, last = batch.files
    included = [f"-include{file}" for file in others]
    command = [program, "--quiet", str(last), "--", *batch.flags, *included]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="clang-tidy")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    batches = read_batches(options.build, {file.resolve() for file in options.files})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda batch: check(options.program, batch), batches))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
