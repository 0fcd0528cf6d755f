"""Runs random schedules: `.venv/bin/python test/fuzz/fuzz.py --count 20000`.

Trials run in child processes, so that a crash is a finding like any other.
"""

import argparse
import multiprocessing
import os
import signal
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import trial as trials

BATCH = 50
SECONDS = 60
FORK = multiprocessing.get_context("fork")
# More than two, so that the shares of threads are uneven.
os.environ.setdefault("OMP_NUM_THREADS", "3")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@dataclass
class Failure:
    trial: trials.Trial
    # "WrongResult", "crash", or the name of another exception.
    kind: str
    text: str

    def __str__(self):
        return f"{self.trial}\n{self.kind}: {self.text}\n"


def work(jobs, is_wanted, target, pipe):
    """Each job is a seed, or a trial to repeat."""
    for job in jobs:
        signal.alarm(SECONDS)
        counts, problem = Counter(), None
        try:
            if isinstance(job, int):
                trial, sch, counts = trials.draw(job, pipe.send, target)
            else:
                pipe.send(job)
                trial, sch = job, trials.replay(job)
            if is_wanted(trial, sch):
                trials.check(trial, sch)
        except Exception as error:
            problem = (type(error).__name__, str(error))
        pipe.send((counts, problem))


def run(jobs, is_wanted=lambda trial, sch: True, target="llvm"):
    """Yield the counts and the failure, or None, of each job. Only wanted trials are built."""
    jobs = list(jobs)
    while jobs:
        ours, theirs = FORK.Pipe(duplex=False)
        child = FORK.Process(target=work, args=(jobs, is_wanted, target, theirs))
        child.start()
        theirs.close()
        trial = None
        try:
            while jobs:
                message = ours.recv()
                if isinstance(message, trials.Trial):
                    trial = message
                    continue
                jobs.pop(0)
                yield message[0], message[1] and Failure(trial, *message[1])
        except EOFError:
            child.join()
            jobs.pop(0)
            yield Counter(), Failure(trial, "crash", f"exit status {child.exitcode}")
        finally:
            child.kill()
            child.join()


def shrink(failure):
    """A failure of the same kind from which nothing more can be dropped."""
    while True:
        found = (f for _, f in run(failure.trial.smaller()) if f and f.kind == failure.kind)
        smaller = next(found, None)
        if not smaller:
            return failure
        failure = smaller


def run_batch(seeds, target="llvm"):
    results = list(run(seeds, target=target))
    return sum((counts for counts, _ in results), Counter()), [shrink(f) for _, f in results if f]


def explore(seeds, processes=2, target="llvm"):
    """The count of steps by (primitive, accepted), and the failures, which are also printed."""
    totals, failures = Counter(), []
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with ProcessPoolExecutor(processes, mp_context=FORK) as pool:
        for counts, found in pool.map(run_batch, batches, [target] * len(batches)):
            totals += counts
            failures += found
            for failure in found:
                print(failure, flush=True)
    return totals, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--target", choices=["llvm", "cuda-emu"], default="llvm")
    parser.add_argument("--kind", choices=trials.KINDS, default="plain", help="of the programs")
    options = parser.parse_args()
    seeds = trials.get_seeds(options.kind, options.count, options.first)
    totals, failures = explore(seeds, options.processes, options.target)
    print(f"{'primitive':<26}{'accepted':>9}{'refused':>9}")
    for primitive in sorted({name for name, _ in totals}):
        print(f"{primitive:<26}{totals[primitive, True]:>9}{totals[primitive, False]:>9}")
    print(f"{len(seeds)} schedules, {len(failures)} failure(s)")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
