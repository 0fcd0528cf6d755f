import os
import platform
import re
import site
import subprocess

site.addsitedir(os.path.dirname(__file__))
import sharding

config.name = "tir"
config.test_format = sharding.ShardedShTest()
config.test_source_root = os.path.dirname(__file__)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]

folders = [config.bin_dir, config.test_exec_root, config.llvm_tools_dir]
config.environment["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
config.environment["TIR_BIN_DIR"] = config.bin_dir
config.environment["TIR_LLVM_BIN_DIR"] = config.llvm_tools_dir
config.environment["TIR_MLIR_INCLUDE_DIR"] = config.mlir_include_dirs[-1]
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
# Other tests use the other cores, so idle threads must not spin.
config.environment["OMP_WAIT_POLICY"] = "passive"
config.environment["OPENBLAS_THREAD_TIMEOUT"] = "4"
# Some machines need the first two for OpenBLAS to give right answers.
KEPT = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]
# What it takes to download the weights of the example models.
KEPT += [
    name for name in os.environ if re.match(r"HF_|SSL_CERT_|.*_CA_BUNDLE|.*_PROXY", name.upper())
]
for name in [
    *KEPT,
    "HOME",
    "XDG_CACHE_HOME",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CUDA_VISIBLE_DEVICES",
]:
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.environment["PYTHONPATH"] = config.python_package_dir
# What a stock tool needs in order to load one of our libraries.
preload = "env"
if config.sanitizer_library:
    preload += f" LD_PRELOAD={config.sanitizer_library}"
    config.available_features.add("sanitized")
    config.environment["PYTHONPATH"] += os.pathsep + config.python_site_dir
    # In files, since a test may hide a report or expect a failure.
    log = f"log_path={os.path.join(config.test_exec_root, 'reports', 'of')}:exitcode=99"
    config.environment["UBSAN_OPTIONS"] = f"{log}:print_stacktrace=1"
    # Memory that our code poisons, MLIR's libraries would reuse without unpoisoning it.
    config.environment["ASAN_OPTIONS"] = (
        f"{log}:allow_user_poisoning=0:allocator_may_return_null=1:detect_odr_violation=0"
        ":detect_stack_use_after_return=0:malloc_context_size=8"
    )
config.environment["TIR_PRELOAD"] = preload
config.environment["TIR_PLAIN_PYTHON"] = config.plain_python

config.substitutions += [
    ("%examples", os.path.join(config.source_dir, "docs", "examples")),
    ("%gpu_runner", os.path.join(config.lib_dir, "libTirGpuRunner.so")),
    ("%plugin", os.path.join(config.lib_dir, "libTirPlugin.so")),
    ("%preload", preload),
    ("%pytest", f'"{config.python}" -m pytest -q -rs'),
    ("%python", f'"{config.python}"'),
    ("%stand_in", os.path.join(config.test_exec_root, "stand-in")),
    ("%runner_libs", f"{config.openmp_library},{config.c_runner_utils}"),
]

if platform.machine() == "x86_64":
    config.available_features.add("x86")

for feature, tool, flags in [
    ("cuda-toolkit", "tir-compile", ["--emit=cubin", "-o", os.devnull]),
    ("cuda-gpu", "tir-run", []),
]:
    probe = subprocess.run(
        [os.path.join(config.bin_dir, tool), "-", "--target=cuda", *flags],
        input="func.func @main() { return }",
        env=config.environment,
        capture_output=True,
        text=True,
    )
    if probe.returncode == 0:
        config.available_features.add(feature)
    else:
        reason = probe.stderr.partition("error: ")[2].partition("\n")[0]
        lit_config.note(f"the tests that need a {feature} are skipped: {reason}")

for folder, modules in [
    ("Integration", "ml_dtypes, numpy, pytest, threadpoolctl"),
    ("python", "hypothesis, IPython, pytest, tir_mlir"),
]:
    probe = [config.python, "-c", f"import {modules}"]
    if subprocess.run(probe, env=config.environment, capture_output=True).returncode == 0:
        config.available_features.add(folder)
    else:
        lit_config.warning(
            f"{config.python} cannot import one of {modules}, so the tests in {folder}/ are "
            "skipped. `tools/dev test` installs them."
        )

# To import them would take seconds.
FIND = (
    "import importlib.util as u; exit(not all(map(u.find_spec, ['timm', 'torch', 'transformers'])))"
)
if subprocess.run([config.python, "-c", FIND], env=config.environment).returncode == 0:
    config.available_features.add("torch")
else:
    lit_config.warning(
        f"{config.python} lacks torch, timm or transformers, so the tests that compare with them "
        "are skipped. `tools/dev test` installs them."
    )
