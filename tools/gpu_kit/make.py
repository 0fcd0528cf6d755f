"""Builds a folder that checks and times the GPU kernels on a machine with no MLIR."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.append(str(ROOT / "tools" / "bench"))

from cases import get_cases  # noqa: E402

SCRIPTS = ["gpu_kit/cases.py", "gpu_kit/kit_library.py", "gpu_kit/run.py", "bench/linalg_text.py"]
BUILDS = {
    "emulated": ["--target=cuda-emu", "--sanitize"],
    "small": ["--target=cuda"],
    "large": ["--target=cuda"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", type=Path, default=ROOT / "build" / "gpu-kit", dest="folder")
    parser.add_argument("--chip", default="sm_90", help="it also runs on newer chips")
    parser.add_argument("--emulated", action="store_true", help="build nothing for a real GPU")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for script in SCRIPTS:
        shutil.copy(ROOT / "tools" / script, options.folder)
    compiler = Path(os.environ.get("TIR_BIN_DIR", ROOT / "build" / "bin")) / "tir-compile"
    # The least CPU of this architecture, since the kit is for another machine.
    flags = [f"--triple={platform.machine()}-unknown-linux-gnu", f"--chip={options.chip}"]
    for name in ["emulated"] if options.emulated else BUILDS:
        # The prefix is in each kernel's name, by which compute-sanitizer picks them.
        programs = [
            case.program.replace("@main", f"@tirkit_{case.name}")
            for case in get_cases(is_small=name != "large")
        ]
        source = options.folder / f"{name}.mlir"
        source.write_text("\n".join(programs))
        output = ["--prefix=kit", "-o", str(source.with_suffix(".so"))]
        if subprocess.run([compiler, source, *flags, *BUILDS[name], *output]).returncode:
            sys.exit(1)
    size = sum(file.stat().st_size for file in options.folder.iterdir())
    command = "python3 run.py" + " --emulated" * options.emulated
    print(f"{options.folder} holds {size / 1e6:.1f} MB. In it, run: {command}")


if __name__ == "__main__":
    main()
