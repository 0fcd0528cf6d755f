"""This machine, and running the tools on it."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIR_RUN = Path(os.environ.get("TIR_BIN_DIR", ROOT / "build" / "bin")) / "tir-run"
# A peer's threads spin for a while after its last call.
SETTLE_SECONDS = 0.15


def get_environment() -> dict[str, str]:
    # These two make OpenBLAS pass over the best kernels that it has for the CPU.
    hidden = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    # tir-run has malloc keep what is freed, so the peers get the same.
    kept = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
    return {name: value for name, value in os.environ.items() if name not in hidden} | kept


def call(command: list[str | Path], text: str | None = None) -> str:
    done = subprocess.run(
        command, input=text, stdout=subprocess.PIPE, text=True, env=get_environment(), check=False
    )
    if done.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return done.stdout


def get_lanes(cpu: str) -> int:
    """The f32 elements in a register of `cpu`."""
    command: list[str | Path] = [TIR_RUN.with_name("tir-opt"), f"--tir-to-llvm-pipeline=cpu={cpu}"]
    features = call(command, "func.func @f() { return }")
    return 16 if '"+avx512f"' in features else 8 if '"+avx"' in features else 4


def describe_cpu() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = ", AVX-512" if " avx512f" in text else ", AVX2" if " avx2" in text else ""
    return f"{model[1] if model else platform.machine()}{vectors}, {os.cpu_count()} cores"
