"""Shows that the fuzzer can fail: switches each refusal off in turn, and looks for a wrong result.

The product has no such switch. This builds a copy of the package, in build/mutant, in which a
refusal is skipped if the environment names it. Run it after `tools/dev build`.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
COPY = BUILD / "mutant"
SOURCES = [
    *(ROOT / "lib/Schedule").glob("*.cpp"),
    *(ROOT / "lib/Dialect/Tir/Analysis" / name for name in ("LoopKinds.cpp", "Intrinsic.cpp")),
]
SWITCH = """#include <cstdio>
#include <cstdlib>
#include <cstring>
static bool isOff(const char *site) {
  if (const char *log = getenv("MUTANT_LOG"))
    if (FILE *file = fopen(log, "a"))
      fprintf(file, "%s\\n", site), fclose(file);
  const char *off = getenv("MUTANT_OFF");
  return off && !strcmp(off, site);
}
"""
# Refusals that keep no result safe, by a part of their message.
NO_LEGALITY = []


def add_switches(path):
    """The source with a switch on each refusal, and the message of each by its place."""
    text, messages = path.read_text(), {}

    def switch(found):
        before = text[: found.start()]
        site = f"{path.name}:{before.count(chr(10)) + 1}"
        strings = re.findall(r'"((?:\\.|[^"\\])*)"', found[0])
        message = " ".join(part.strip() for part in strings) or found[0]
        if before.rstrip().endswith(")") or before.rstrip().endswith("{"):
            messages[site] = message
            return f'if (!isOff("{site}")) {found[0]}'
        if "Outcome<> " in re.findall(r"(?m)^\w.*\(", before)[-1]:
            messages[site] = message
            return f'if (isOff("{site}")) return accepted(); {found[0]}'
        return found[0]

    statement = r'return (?:suggest\w*\([\w, ]*\s*)?(?:refuse|differ)\((?:"(?:\\.|[^"\\])*"|[^";])*;'
    return SWITCH + re.sub(statement, switch, text), messages


def build():
    """Build the copy. Returns the messages by place."""
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(BUILD / "python", COPY)
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    }
    messages, jobs, objects = {}, [], []
    for path in SOURCES:
        text, found = add_switches(path)
        if found:
            messages |= found
            (copy := COPY / f"{path.parent.name}{path.name}").write_text(text)
            flags = re.sub(r" -o \S+ -c \S+$", "", commands[path])
            objects.append(f"{copy}.o")
            jobs.append(f"{flags} -w -O1 -I{shlex.quote(str(path.parent))} -c {copy} -o {copy}.o")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: subprocess.run(job, shell=True, cwd=BUILD, check=True), jobs))
    # These objects come before the libraries, and so take the place of the real ones.
    (library,) = (COPY / "tir_mlir").glob("_core.*.so")
    target = next((BUILD / "python/tir_mlir").glob("_core.*.so")).relative_to(BUILD)
    link = subprocess.check_output(["ninja", "-t", "commands", "-s", target], cwd=BUILD, text=True)
    link = link.replace(f"-o {target}", f"-o {library} {' '.join(objects)}")
    subprocess.run(link, shell=True, cwd=BUILD, check=True)
    return messages


def list_refusals(seed):
    """The places that refuse a step of this seed's trial."""
    import trial

    log = COPY / f"log{os.getpid()}"
    log.write_text("")
    os.environ["MUTANT_LOG"] = str(log)
    trial.draw(seed, lambda _: None)
    return set(log.read_text().split())


def attack(site, seeds):
    """The worst that happens with the refusal at `site` off, and the seed that shows it."""
    import fuzz

    os.environ["MUTANT_OFF"] = site
    worst = ("nothing", None)
    for _, failure in fuzz.run(seeds):
        if failure and failure.kind == "WrongResult":
            return "wrong result", failure.trial.seed
        if failure and worst[1] is None:
            worst = ("crash" if failure.kind == "crash" else "invalid", failure.trial.seed)
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="seeds to search")
    parser.add_argument("--tries", type=int, default=150, help="of them, for one refusal")
    parser.add_argument("--only", default="", help="a pattern for the place or the message")
    options = parser.parse_args()
    messages = build()
    sys.path.insert(0, str(COPY))

    seeds = defaultdict(list)
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        for seed, sites in enumerate(pool.map(list_refusals, range(options.count), chunksize=50)):
            for site in sites:
                seeds[site].append(seed)
    sites = [
        site
        for site, message in messages.items()
        if re.search(options.only, f"{site} {message}")
        and not any(part in message for part in NO_LEGALITY)
    ]
    missed = 0
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        outcomes = pool.map(attack, sites, [seeds[site][: options.tries] for site in sites])
        for site, (outcome, seed) in zip(sites, outcomes, strict=True):
            missed += outcome != "wrong result"
            shown = f"{outcome} in {len(seeds[site])}" if seed is None else f"{outcome}, seed {seed}"
            print(f"{site:<22}{shown:<26}{messages[site][:70]}", flush=True)
    print(f"{len(sites) - missed} of {len(sites)} legality checks gave a wrong result when off")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
