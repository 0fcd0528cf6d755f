"""Locks that a fork does not leave held."""

import os
import threading
import weakref


class Lock:
    """Reentrant. In the child of a fork it is free, unless the thread that forked holds it."""

    def __init__(self) -> None:
        self._inner = threading.RLock()
        _all.add(self)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        return self._inner.acquire(blocking, timeout)

    def release(self) -> None:
        self._inner.release()

    def __enter__(self) -> None:
        self._inner.acquire()

    def __exit__(self, *error: object) -> None:
        self._inner.release()


_all: weakref.WeakSet[Lock] = weakref.WeakSet()


def _free_orphans() -> None:
    for lock in _all:
        if lock._inner.acquire(blocking=False):
            lock._inner.release()
        else:
            lock._inner = threading.RLock()


os.register_at_fork(after_in_child=_free_orphans)
