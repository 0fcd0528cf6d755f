"""Shows that the fuzzer can fail: switches each check off in turn, and looks for a wrong result.

The product has no such switch. This builds a copy of the package, in build/mutant, in which a
check is skipped if the environment names it. Run it after `tools/dev build`.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
COPY = BUILD / "mutant"
SOURCES = [
    *(ROOT / "lib/Schedule").glob("*.cpp"),
    *(ROOT / "lib/Dialect/Tir/Analysis").glob("*.cpp"),
]
# Of the seeds that one refusal stops, how many are run without it.
TRIES = 100
# By seed, the scheduled program with all checks on.
SCHEDULED = {}
SWITCH = """#include <cstdio>
#include <cstdlib>
#include <cstring>
static bool isOff(const char *site) {
  if (const char *log = strchr(site, ':') ? getenv("MUTANT_LOG") : nullptr)
    if (FILE *file = fopen(log, "a"))
      fprintf(file, "%s\\n", site), fclose(file);
  const char *off = getenv("MUTANT_OFF");
  return off && !strcmp(off, site);
}
"""
# The legality checks that the primitives are built from, each with its most trusting answer.
CHECKS = {
    "findDependence": "std::nullopt",
    "findOrderedDependence": "std::nullopt",
    "findCarriedDependence": "std::nullopt",
    "findThreadDependence": "std::nullopt",
    "findReversedDependence": "std::nullopt",
    "findSpatialDependence": "std::nullopt",
    "findClobber": "std::nullopt",
    "isFilledAlike": "true",
    "mayRepeat": "false",
    "covers": "true",
    "isWrittenEarlier": "true",
    "countLoopsWithoutFlow": "loops.size()",
    "isPlainTemporary": "true",
    "getCombinerFamily": 'use.getOwner()->getNumResults() ? std::optional("sum") : std::nullopt',
    "implies": "true",
    "findCheck": "nullptr",
    "isHarmless": "true",
    "checkLoopKinds": "accepted()",
    "checkRepeatable": "accepted()",
    "checkStart": "accepted()",
    "checkTies": "accepted()",
    "vanishes": "true",
    "matchValues": "accepted()",
    "matchGuards": "accepted()",
}


def add_switches(path):
    """The source with a switch on each check and refusal, and the refusals' messages by place."""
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

    def switch_check(found):
        return f'{found[0]} if (isOff("{found[1]}")) return {CHECKS[found[1]]};'

    literal = r'"(?:\\.|[^"\\])*"' "|'.'"
    statement = rf"return (?:suggestLoop\([\w,\s]*)?(?:refuse|differ)\((?:{literal}|[^\"';])*;"
    if path.name != "Bounds.cpp":
        text = re.sub(statement, switch, text)
    definition = rf"(?m)^\w[^\n;(]*?\b({'|'.join(CHECKS)})\([^;{{]*{{"
    return re.sub(definition, switch_check, text), messages


def build():
    """Build the copy. Returns the messages by place."""
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(BUILD / "python", COPY)
    messages, jobs, objects = {}, [], []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        paths = [Path(entry["file"])]
        if paths[0].parent.name == "Unity":
            paths = [Path(x) for x in re.findall(r'#include "(.*)"', paths[0].read_text())]
        if set(SOURCES).isdisjoint(paths):
            continue
        parts, flags = [SWITCH], re.sub(r" -o \S+ -c \S+$", "", entry["command"])
        for path in paths:
            text, found = add_switches(path) if path in SOURCES else (f'#include "{path}"\n', {})
            parts.append(text)
            messages |= found
            flags += f" -iquote {shlex.quote(str(path.parent))}" * (path in SOURCES)
        (copy := COPY / f"batch{len(jobs)}.cpp").write_text("".join(parts))
        objects.append(f"{copy}.o")
        jobs.append(f"{flags} -w -c {copy} -o {copy}.o")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: subprocess.run(job, shell=True, cwd=BUILD, check=True), jobs))
    # These objects come before the libraries, and so take the place of the real ones.
    (library,) = (COPY / "tir_mlir").glob("_core.*.so")
    target = next((BUILD / "python/tir_mlir").glob("_core.*.so")).relative_to(BUILD)
    link = subprocess.check_output(["ninja", "-t", "commands", "-s", target], cwd=BUILD, text=True)
    link = link.replace(f"-o {target}", f"-o {library} {' '.join(objects)}")
    subprocess.run(link, shell=True, cwd=BUILD, check=True)
    return messages


def survey(seed):
    """This seed's scheduled program, and the places that refused a step."""
    import trial

    log = COPY / f"log{os.getpid()}"
    log.write_text("")
    os.environ["MUTANT_LOG"] = str(log)
    return trial.draw(seed, lambda _: None)[1].mod.mlir(), set(log.read_text().split())


def attack(site, seeds):
    """The worst that happens with `site` off, and the seed that shows it."""
    import fuzz

    def is_changed(trial, sch):
        return sch.mod.mlir() != SCHEDULED[trial.seed]

    os.environ["MUTANT_OFF"] = site
    # A failed assertion of the copy is an outcome, and no news.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    worst = ("no harm found" if seeds else "not reached", None)
    for _, failure in fuzz.run(seeds, is_changed):
        if failure and failure.kind == "WrongResult":
            return "wrong result", failure.trial.seed
        if failure and worst[1] is None:
            worst = ("invalid IR or crash", failure.trial.seed)
    return worst


def attack_all(seeds_by_site, messages):
    """Print a line for each site, and count the outcomes."""
    counts = Counter()
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        outcomes = pool.map(attack, seeds_by_site, seeds_by_site.values())
        for site, (outcome, seed) in zip(seeds_by_site, outcomes, strict=True):
            counts[outcome] += 1
            shown = outcome if seed is None else f"{outcome}, seed {seed}"
            print(f"{site:<24}{shown:<32}{messages.get(site, '')[:60]}".rstrip(), flush=True)
    print(", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=6000, help="how many seeds to search")
    parser.add_argument("--refusals", action="store_true", help="then take each single refusal")
    parser.add_argument("--only", default="", help="a pattern for the name or the place")
    options = parser.parse_args()
    messages = build()
    sys.path.insert(0, str(COPY))

    seeds = {site: [] for site in sorted(messages) if re.search(options.only, site)}
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        for seed, (text, sites) in enumerate(pool.map(survey, range(options.count), chunksize=50)):
            SCHEDULED[seed] = text
            for site in sites & seeds.keys():
                seeds[site] += [seed] * (len(seeds[site]) < TRIES)
    checks = {name: range(options.count) for name in CHECKS if re.search(options.only, name)}
    counts = attack_all(checks, {})
    if options.refusals:
        attack_all(seeds, messages)
    sys.exit(counts["wrong result"] != len(checks))


if __name__ == "__main__":
    main()
