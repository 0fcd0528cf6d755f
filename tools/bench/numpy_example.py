"""Times NumPy on one of the examples, in a process of its own, and prints JSON.

Usage: numpy_example.py matmul|mm_relu A.npy B.npy THREADS
"""

import json
import sys

import numpy as np
from peers import aligned, describe_numpy, time_calls
from threadpoolctl import threadpool_limits


def main() -> None:
    workload, a_path, b_path, threads = sys.argv[1:]
    a, b = aligned(np.load(a_path)), aligned(np.load(b_path))
    c, zero = aligned(a @ b), np.float32(0)

    def call() -> None:
        np.matmul(a, b, out=c)
        if workload == "mm_relu":
            np.maximum(c, zero, out=c)

    with threadpool_limits(int(threads)):
        print(json.dumps(time_calls(call) | {"library": describe_numpy()}))


if __name__ == "__main__":
    main()
