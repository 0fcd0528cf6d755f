"""Checks tir-mlir's compiled kernels against PyTorch, and times them against it.

It needs NumPy, a PyTorch for CUDA and the NVIDIA driver. With --emulated it needs no GPU, and
NumPy with ml_dtypes will do in place of PyTorch. All work goes on the default stream.

Each case runs in a process of its own, since a fault on the GPU ends its CUDA context.
"""

import argparse
import ctypes
import importlib
import importlib.util
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, get_cases
from kit_library import CPU, CUDA, Library, Tensor, describe

FOLDER = Path(__file__).resolve().parent
# Of the largest element of the answer.
TOLERANCES = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 2e-2}
SANITIZERS = ["memcheck", "racecheck", "synccheck"]
# After this long, a case is taken to hang.
MOST_SECONDS = 600


class NumPyPeer:
    name = "NumPy on the CPU"

    def load(self, values: Any, dtype: str) -> tuple[Any, Tensor]:
        importlib.import_module("ml_dtypes")
        array = values.astype(dtype)
        return array, describe(array.ctypes.data, array.shape, dtype, CPU)

    def compute(self, case: Case, inputs: list[Any]) -> Any:
        return case.numpy(*(array.astype(np.float64) for array in inputs))

    def find_error(self, case: Case, inputs: list[Any], result: Any) -> float:
        answer, tensor = self.compute(case, inputs), result.managed.tensor
        shape = tensor.shape[: tensor.rank]
        data = ctypes.string_at(tensor.data, int(np.prod(shape)) * tensor.bits // 8)
        result.free()
        return compare(np.frombuffer(data, case.dtype).reshape(shape).astype(np.float64), answer)

    def time(self, work: Callable[[], object], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            work()
        return (time.perf_counter() - start) / count


class TorchPeer(NumPyPeer):
    def __init__(self, device: str) -> None:
        self.torch, self.device = importlib.import_module("torch"), device
        if device == "cuda" and not self.torch.cuda.is_available():
            sys.exit("PyTorch finds no CUDA GPU. --emulated needs none.")
        self.torch.backends.cuda.matmul.allow_tf32 = False
        self.torch.backends.cudnn.allow_tf32 = False
        self.torch.backends.cudnn.benchmark = True
        place = self.torch.cuda.get_device_name() if device == "cuda" else "the CPU"
        self.name = f"PyTorch {self.torch.__version__} on {place}"

    def load(self, values: Any, dtype: str) -> tuple[Any, Tensor]:
        array = self.torch.from_numpy(values).to(self.device, getattr(self.torch, dtype))
        device = CUDA if self.device == "cuda" else CPU
        return array, describe(array.data_ptr(), tuple(array.shape), dtype, device)

    def compute(self, case: Case, inputs: list[Any]) -> Any:
        return case.torch(self.torch, *inputs)

    def find_error(self, case: Case, inputs: list[Any], result: Any) -> float:
        answer = self.compute(case, [array.double() for array in inputs])
        return compare(self.torch.from_dlpack(result).double(), answer)

    def time(self, work: Callable[[], object], count: int) -> float:
        if self.device != "cuda":
            return super().time(work, count)
        start, stop = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        super().time(work, count)
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1000 / count


def compare(actual: Any, answer: Any) -> float:
    if actual.shape != answer.shape:
        return float("inf")
    return float(abs(actual - answer).max() / abs(answer).max())


def try_case(case: Case, library: Library, peer: NumPyPeer, rounds: int, count: int) -> bool:
    """Print a line, and return whether the result is right."""
    rng = np.random.default_rng(0)
    loaded = [peer.load(rng.standard_normal(s, np.float32), case.dtype) for s in case.shapes]
    inputs, tensors = [array for array, _ in loaded], [tensor for _, tensor in loaded]
    try:
        error = peer.find_error(case, inputs, library.call(case.name, tensors))
    except RuntimeError as failure:
        print(f"{case.name:<16}FAILED  {failure}", flush=True)
        return False
    is_right = error <= TOLERANCES[case.dtype]
    line = f"{case.name:<16}{'ok' if is_right else 'WRONG':<8}error {error:.1e}"
    if rounds:
        works = [
            lambda: library.call(case.name, tensors).free(),
            lambda: peer.compute(case, inputs),
        ]
        # In turns, so that both see the same clocks. The first round only warms up.
        times = [[peer.time(work, count) for work in works] for _ in range(rounds + 1)][1:]
        ours, theirs = (statistics.median(each) for each in zip(*times, strict=True))
        line += f"{ours * 1e3:>11.3f} ms, peer{theirs * 1e3:>9.3f} ms{theirs / ours:>7.2f}x"
        if case.goal and count > 1:
            line += f"  goal {case.goal}x: {'met' if theirs / ours >= case.goal else 'missed'}"
    print(line, flush=True)
    return is_right


def spawn(*arguments: str, under: Sequence[str] = ()) -> tuple[bool, str]:
    """Run this script in a new process. Return whether it succeeded, and all that it printed."""
    flags = ["-E"] * sys.flags.ignore_environment
    command = [*under, sys.executable, *flags, __file__, "--here", *arguments]
    # In a session of its own, so that no child of compute-sanitizer outlives it.
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            said = process.communicate(timeout=MOST_SECONDS)[0]
        except subprocess.TimeoutExpired:
            return False, f"it did not end in {MOST_SECONDS} seconds\n"
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode < 0:
        said += f"its process was killed: {signal.strsignal(-process.returncode)}\n"
    return process.returncode == 0, said


def has_passed(name: str, said: str) -> bool:
    return re.search(rf"(?m)^{name} +ok ", said) is not None


def try_apart(name: str, flags: list[str]) -> bool:
    """As `try_case`, whatever becomes of the process."""
    has_ended_well, said = spawn(*flags, name)
    if not re.search(rf"(?m)^{name} ", said) or has_passed(name, said) != has_ended_well:
        said = f"{name:<16}FAILED  {said[-4000:].strip()}\n"
    print(said, end="", flush=True)
    return has_ended_well and has_passed(name, said)


def sanitize(names: list[str]) -> bool:
    program = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not program:
        print("compute-sanitizer: skipped, since it is not installed")
        return True
    is_clean = True
    for tool in SANITIZERS:
        # All of our kernels, and none of PyTorch's.
        command = [program, "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=tirkit"]
        # On a newer chip the cubin is refused, and the PTX taken.
        command += ["--report-api-errors", "no"] * (tool == "memcheck")
        failed: list[str] = []
        for name in names:
            has_ended_well, said = spawn("--small", name, under=command)
            # As in a sandbox such as gVisor.
            if "Device not supported" in said:
                print("compute-sanitizer: skipped, since it does not support this device")
                return is_clean and not failed
            if not (has_ended_well and has_passed(name, said)):
                failed.append(name)
                print(said[-4000:])
        verdict = f"FAILED on {', '.join(failed)}" if failed else "clean"
        print(f"compute-sanitizer --tool {tool}: {verdict}", flush=True)
        is_clean &= not failed
    return is_clean


def run_here(cases: list[Case], build: str) -> bool:
    """With no case, only say who the peer is."""
    is_emulated = build == "emulated"
    if not (path := FOLDER / f"{build}.so").exists():
        sys.exit(f"This kit was made without {path.name}.")
    has_torch = importlib.util.find_spec("torch") is not None
    if not has_torch and not is_emulated:
        sys.exit("This needs PyTorch. --emulated does not.")
    peer = TorchPeer("cpu" if is_emulated else "cuda") if has_torch else NumPyPeer()
    if not cases:
        note = " The kernels are emulated: their times say nothing of a GPU." * is_emulated
        print(f"The peer is {peer.name}.{note}")
    rounds, count = {"emulated": (1, 1), "small": (0, 0), "large": (7, 20)}[build]
    library = Library(path)
    results = [try_case(case, library, peer, rounds, count) for case in cases]
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run (default: all)")
    parser.add_argument("--emulated", action="store_true", help="run the builds for cuda-emu")
    parser.add_argument("--small", action="store_true", help="only check small cases on the GPU")
    parser.add_argument("--here", action="store_true", help="run the named cases in this process")
    options = parser.parse_args()
    cases = {case.name: case for case in get_cases(is_small=options.emulated or options.small)}
    if unknown := set(options.names) - set(cases):
        parser.error(f"no case is named {min(unknown)}: {', '.join(cases)}")
    build = "emulated" if options.emulated else "small" if options.small else "large"
    if options.here:
        sys.exit(not run_here([cases[name] for name in options.names], build))

    flags = [f"--{build}"] * (build != "large")
    can_run, said = spawn(*flags)
    if not can_run:
        sys.exit(said.strip())
    print(said, end="", flush=True)
    names = options.names or list(cases)
    results = [try_apart(name, flags) for name in names]
    if build == "large":
        results.append(sanitize(names))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
