"""`tir-tune`."""

import argparse
import contextlib
import dataclasses
import json
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from .. import __version__
from .._compiler import encode_path
from ..error import DiagnosticError, TVMError
from ..ir._module import IRModule
from ..target import Target
from . import api, report


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(f"error: {message}; see tir-tune --help")


def _parse() -> argparse.Namespace:
    parser = _Parser(
        prog="tir-tune",
        description="Searches for schedules that beat the default rules, and keeps them",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", metavar="FILE.mlir")
    add("--tuning-db", metavar="FILE", default="tuning.jsonl", help="default: %(default)s")
    add(
        "--trials",
        type=int,
        metavar="N",
        help="over all kernels, counting those that the database has "
        f"(default: {api.DEFAULT_TRIALS}, or with --seconds no bound)",
    )
    add("--seconds", type=float, metavar="S", help="about how long to take")
    add("--entry", metavar="NAME", help="the function to tune (default: all public ones)")
    add("--input", metavar="FILE.npy", action="append", default=[], help="its next argument")
    add("--target", choices=["cpu", "llvm", "cuda"], default="cpu")
    add("--cpu", metavar="NAME", default="", help="the CPU to compile for (default: the worker's)")
    add("--chip", metavar="NAME", default="", help="the GPU to compile for (default: the same)")
    add("--threads", type=int, metavar="N", help="default: OMP_NUM_THREADS, else all cores")
    add("--scheduler", metavar="ADDRESS", help="measure on this Dask cluster")
    add("--workers", type=int, metavar="N", help="measurements that are under way at once")
    add("--timeout", type=float, metavar="S", help="for a candidate to compile and run once")
    add("--seed", type=int, metavar="N", help="for the random choices of the search")
    add("--plot", metavar="FILE.png", help="draw the trials")
    add("--json", action="store_true", help="print one JSON object instead of the table")
    add("--version", action="version", version=f"tir-mlir {__version__}")
    options = parser.parse_args()
    if options.chip and options.target != "cuda":
        parser.error("--chip needs --target cuda")
    return options


@contextlib.contextmanager
def _connect(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('--scheduler needs Dask: pip install "tir-mlir[dask]"') from error
    with Client(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        yield client.get_executor()


def _load(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise ValueError(f"cannot read '{path}': {error}") from None


def _run(options: argparse.Namespace) -> None:
    if options.plot:
        source = "/dev/stdin" if options.file == "-" else options.file
        report.check_plot(options.plot, [source, *options.input])
    mod = IRModule.from_mlir(sys.stdin.buffer.read() if options.file == "-" else Path(options.file))
    kind = {"kind": "llvm"} if options.target != "cuda" else {"kind": "cuda", "arch": options.chip}
    inputs = [_load(path) for path in options.input]
    with _connect(options.scheduler) as executor:
        tuner = api.search(
            mod,
            Target(kind | {"mcpu": options.cpu}),
            encode_path(options.tuning_db),
            trials=options.trials,
            seconds=options.seconds,
            executor=executor,
            space=None,
            entry=options.entry,
            inputs=inputs,
            threads=options.threads,
            workers=options.workers,
            timeout=options.timeout,
            seed=options.seed,
            plot=options.plot,
            shows_progress=True,
        )
    if options.json:
        kernels = [dataclasses.asdict(row) for row in report.get_rows(tuner)]
        print(json.dumps({"trials": tuner.trials, "tune_s": tuner.elapsed, "kernels": kernels}))
    else:
        print(report.format_table(tuner))


def main() -> None:
    options = _parse()
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    try:
        _run(options)
    except KeyboardInterrupt:
        sys.exit(
            "interrupted: the finished trials are kept, and the same command goes on from them"
        )
    except DiagnosticError as error:
        sys.exit(str(error))
    except (TVMError, ValueError, TypeError, ImportError, OSError) as error:
        sys.exit(f"error: {error}")
