"""Races the example models against PyTorch and ONNX Runtime: `tools/dev bench models`."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from host import ROOT, SETTLE_SECONDS, describe_cpu, get_environment
from peers import time_calls

# The error that a result may have, as a share of its largest element.
TOLERANCE = 1e-4
OURS, CACHED, EAGER = "ours", "ours, from the cache", "PyTorch eager"
PEERS = [EAGER, "torch.compile", "ONNX Runtime"]


def get_outputs(result: Any) -> list[Any]:
    parts = list(result.values()) if isinstance(result, dict) else result
    return [np.asarray(part) for part in (parts if isinstance(parts, list) else [parts])]


def start_onnx(model: Any, tensors: list[Any], threads: int, folder: Path) -> Callable[[], Any]:
    torch, onnxruntime = map(importlib.import_module, ["torch", "onnxruntime"])
    if not (path := folder / "model.onnx").exists():
        torch.onnx.export(model, tuple(tensors), path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = {x.name: y.numpy() for x, y in zip(session.get_inputs(), tensors, strict=True)}
    return lambda: session.run(None, feeds)


def start(who: str, name: str, threads: int, folder: Path) -> tuple[Callable[[], Any], float]:
    """A call of the model, and the seconds from its weights in memory to its first result."""
    # In place of this folder, whose kernels.py transformers would take for a library that it knows.
    sys.path[0] = str(ROOT / "docs" / "examples" / "models")
    if who in (OURS, CACHED):
        example, inputs = importlib.import_module(name), list(np.load(folder / "in.npz").values())
        weights, began = example.load_weights(), time.perf_counter()
        prepared = example.create(weights).prepare(*inputs)
        return lambda: prepared(*inputs), time.perf_counter() - began
    torch = importlib.import_module("torch")
    torch.set_grad_enabled(False)
    model, inputs = importlib.import_module("originals").MODELS[name][1]()
    np.savez(folder / "in.npz", *inputs)
    tensors, began = list(map(torch.from_numpy, inputs)), time.perf_counter()
    if who == "ONNX Runtime":
        return start_onnx(model, tensors, threads, folder), time.perf_counter() - began
    # Freezing lets it fold and pack the weights, as we do.
    function = model if who == EAGER else torch.compile(model, options={"freezing": True})
    call = torch.inference_mode()(lambda: function(*tensors))
    call()
    return call, time.perf_counter() - began


def serve(who: str, name: str, threads: int, folder: Path) -> None:
    """Answers at once, and then times calls for each line of input."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    call, seconds = start(who, name, threads, folder)
    np.savez(folder / f"{who}.npz", *get_outputs(call()))
    print(json.dumps(seconds), file=answers)
    for _ in sys.stdin:
        print(json.dumps(time_calls(call)), file=answers)


class Contender:
    """A process of its own, so that no other's threads or memory get in its way."""

    def __init__(self, who: str, name: str, threads: int, folder: Path) -> None:
        settings = {
            "OMP_NUM_THREADS": str(threads),
            "TIR_MLIR_CACHE_DIR": str(folder / "ours"),
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        }
        self.who, self.log = who, folder / f"{who}.log"
        self.process = subprocess.Popen(
            [sys.executable, __file__, "--serve", who, name, str(threads), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log.open("w"),
            text=True,
            env=get_environment() | settings,
        )
        self.start_s: float = self._read()
        self.rounds: list[dict[str, float]] = []
        found, wanted = (np.load(folder / f"{each}.npz").values() for each in (who, EAGER))
        self.error = max(
            np.abs(x - y).max() / np.abs(y).max() for x, y in zip(found, wanted, strict=True)
        )
        if not self.error <= TOLERANCE:
            sys.exit(f"{name}, {who}: wrong result (relative error {self.error:.3g})")

    def _read(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline() or sys.exit(f"{self.who}:\n{self.log.read_text()}")
        time.sleep(SETTLE_SECONDS)
        return json.loads(line)

    def measure(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.rounds.append(self._read())

    def summarize(self) -> tuple[float, float]:
        """The best time, and the median."""
        best = min(each["min_s"] for each in self.rounds)
        return best, statistics.median(each["median_s"] for each in self.rounds)


def race(name: str, threads: int, peers: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        everyone = {who: Contender(who, name, threads, Path(folder)) for who in [*peers, OURS]}
        cached = Contender(CACHED, name, threads, Path(folder))
        for _ in range(rounds):
            for each in everyone.values():
                each.measure()
        for each in [*everyone.values(), cached]:
            each.process.communicate()
    ours = everyone.pop(OURS)
    best, median = ours.summarize()
    cells = [name, str(threads), f"{best * 1e3:.1f} ms"]
    cells += [
        f"{a / best:.2f}x ({b / median:.2f}x)"
        for a, b in map(Contender.summarize, everyone.values())
    ]
    cells += [f"{ours.start_s:.1f} s", f"{cached.start_s:.2f} s", f"{ours.error:.0e}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet18", "minilm"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=10, choices=range(1, 101), metavar="N")
    parser.add_argument("--only-eager", action="store_true", help="no peer but PyTorch eager")
    parser.add_argument("--serve", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        who, name, threads, folder = options.serve
        return serve(who, name, int(threads), Path(folder))
    peers = PEERS[:1] if options.only_eager else PEERS
    print(f"{describe_cpu()}. Our speed over each peer's, by best times (and by medians).\n")
    heads = ["Model", "Threads", "Time", *peers, "Compile", "From the cache", "Error"]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for name in options.models:
        for threads in options.threads:
            race(name, threads, peers, options.rounds)


if __name__ == "__main__":
    main()
