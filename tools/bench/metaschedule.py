"""Tunes a workload with TVM's MetaSchedule: `metaschedule.py NAME THREADS SECONDS RESULT.npy`.

It stops after the first batch of trials that ends past the time, so it gets somewhat more.
It prints a line of JSON on the search, and then answers each line of input as peers.py does.
"""

import importlib
import json
import os
import re
import sys
import tempfile
import time
from typing import Any

import numpy as np
from peers import time_calls
from workloads import Workload, get_workloads

# Its default of 64 would leave its model one or two updates in so short a search.
BATCH = 32


def define(tvm: Any, workload: Workload) -> Any:
    inputs = [tvm.te.placeholder(shape, name=f"x{i}") for i, shape in enumerate(workload.shapes)]
    topi = importlib.import_module("tvm.topi")
    if found := re.fullmatch(r"conv .* (\d+)x\d+/(\d+)", workload.name):
        output = topi.nn.conv2d_nchw(*inputs, int(found[2]), int(found[1]) // 2, 1)
    else:
        output = topi.nn.matmul(*inputs)
    return tvm.te.create_prim_func([*inputs, output])


def build(module: Any, target: Any, constants: object) -> Any:
    """MetaSchedule's own also imports all tensor intrinsics, which can use up its time limit."""
    passes = importlib.import_module("tvm.s_tir.transform")
    module = passes.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    return importlib.import_module("tvm.tirx").build(module, target=target)


def search(tvm: Any, function: Any, target: Any, seconds: float) -> tuple[Any, int]:
    meta = importlib.import_module("tvm.s_tir.meta_schedule")
    end = time.monotonic() + seconds

    def stop(*arguments: object) -> None:
        if time.monotonic() > end:
            raise TimeoutError("the time is up")

    base = (meta.measure_callback.PyMeasureCallback,)
    clock = importlib.import_module("tvm.ir.utils").derived_object(
        type("Clock", base, {"apply": stop})
    )()
    callbacks = [*meta.measure_callback.MeasureCallback.create("default"), clock]
    database = meta.database.MemoryDatabase()
    try:
        with tempfile.TemporaryDirectory() as folder:
            meta.tune_tir(
                function,
                target,
                folder,
                max_trials_global=10**6,
                num_trials_per_iter=BATCH,
                builder=meta.builder.LocalBuilder(f_build=build),
                database=database,
                measure_callbacks=callbacks,
                seed=1,
            )
    except RuntimeError as error:
        # TVM passes on only the text of an exception.
        if "the time is up" not in str(error):
            raise
    return meta.tir_integration.compile_tir(database, function, target), len(database)


def main() -> None:
    name, threads, seconds, result = sys.argv[1:]
    os.environ["TVM_NUM_THREADS"] = threads
    # TVM and its workers log to standard output.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    tvm = importlib.import_module("tvm")
    (workload,) = (each for each in get_workloads() if each.name == name)
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": int(threads)})
    # This import takes half a minute, which is no part of the search.
    importlib.import_module("tvm.s_tir.tensor_intrin")
    start = time.monotonic()
    schedule, trials = search(tvm, define(tvm, workload), target, float(seconds))
    report = {"tune_s": time.monotonic() - start, "trials": trials, "version": tvm.__version__}
    built = tvm.tirx.build(schedule.mod, target=target)
    arrays = [*workload.inputs(), np.zeros(workload.result_shape, np.float32)]
    tensors = [tvm.runtime.tensor(array) for array in arrays]
    built(*tensors)
    np.save(result, tensors[-1].numpy())
    print(json.dumps(report), file=answers, flush=True)
    for _ in sys.stdin:
        print(json.dumps(time_calls(lambda: built(*tensors))), file=answers, flush=True)


if __name__ == "__main__":
    main()
