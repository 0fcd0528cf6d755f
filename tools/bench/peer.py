"""Times NumPy on one piece of work, in a process of its own, and prints JSON.

Usage: peer.py matmul|mm_relu A.npy B.npy THREADS
"""

import json
import statistics
import sys
import time

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info, threadpool_limits

# As `tir-run --bench` does.
SECONDS = 0.5
ALIGNMENT = 64


def aligned(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """A copy of `array` that starts on a cache line, as the arguments of tir-run do."""
    room = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    copy = room[start : start + array.nbytes].view(np.float32).reshape(array.shape)
    copy[...] = array
    return copy


def main() -> None:
    work, a_path, b_path, threads = sys.argv[1:]
    a, b = aligned(np.load(a_path)), aligned(np.load(b_path))
    c = aligned(a @ b)
    zero = np.float32(0)
    has_relu = work == "mm_relu"
    times = []
    with threadpool_limits(int(threads)):
        end = time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < end:
            np.matmul(a, b, out=c)
            if has_relu:
                np.maximum(c, zero, out=c)
            times.append(time.perf_counter() - start)
    libraries = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'unknown')} kernels)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    report = {
        "min_s": min(times),
        "median_s": statistics.median(times),
        "library": f"NumPy {np.__version__} on {', '.join(libraries) or 'an unknown BLAS'}",
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
