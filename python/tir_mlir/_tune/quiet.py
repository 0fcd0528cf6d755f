"""Keeping a machine quiet while a kernel is timed.

All the tuners and workers of one user on one machine lock one file. Any number may compute at once,
and one that times is alone. The system lets go of the lock of a process that dies.
"""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def _hold(mode: int) -> Iterator[None]:
    path = os.path.join(tempfile.gettempdir(), f"tir_mlir-{os.getuid()}.lock")
    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(file, mode)
        yield
    finally:
        # A child that was forked meanwhile would keep the lock past the closing.
        fcntl.flock(file, fcntl.LOCK_UN)
        os.close(file)


def computing() -> contextlib.AbstractContextManager[None]:
    return _hold(fcntl.LOCK_SH)


def timing() -> contextlib.AbstractContextManager[None]:
    return _hold(fcntl.LOCK_EX)
