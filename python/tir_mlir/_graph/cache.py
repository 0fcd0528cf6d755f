"""Compiled code on disk.

An entry is a file named by its key, which holds a digest of the key and the contents, and then the
contents. It appears whole, by a rename, so processes need no lock. Its time is its last use.
"""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
import warnings
from pathlib import Path

from .. import _core

_DEFAULT_BYTES = 1 << 30
# Entries, and what a killed writer has left. No other file in the folder is touched.
_OWN_NAME = re.compile(r"[0-9a-f]{64}\.(kernel|\w+\.part)")


def _get_folder() -> Path:
    if chosen := os.environ.get("TIR_MLIR_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tir_mlir")


def _get_limit() -> int:
    text = os.environ.get("TIR_MLIR_CACHE_BYTES") or str(_DEFAULT_BYTES)
    if not text.isdecimal():
        raise ValueError(f"TIR_MLIR_CACHE_BYTES must be a number of bytes, and is {text!r}")
    return int(text)


@functools.cache
def _identify_compiler() -> str:
    status = os.stat(_core.__file__)
    return f"{status.st_size} {status.st_mtime_ns}"


def make_key(*parts: object) -> str:
    return hashlib.sha256(repr((_identify_compiler(), *parts)).encode()).hexdigest()


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def load(key: str) -> bytes | None:
    """None if the entry is missing or damaged."""
    path = _get_folder() / f"{key}.kernel"
    try:
        stored = path.read_bytes() if _get_limit() else b""
    except OSError:
        return None
    size = hashlib.sha256().digest_size
    if stored[:size] != _digest(key, stored[size:]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return stored[size:]


def _evict(folder: Path, limit: int) -> None:
    entries = []
    for entry in os.scandir(folder):
        with contextlib.suppress(FileNotFoundError):
            if _OWN_NAME.fullmatch(entry.name):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        limit -= size
        if limit < 0:
            Path(path).unlink(missing_ok=True)


def store(key: str, contents: bytes) -> None:
    folder, limit = _get_folder(), _get_limit()
    if not limit:
        return
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".part", f"{key}.", folder)
        try:
            with open(handle, "wb") as file:
                file.write(_digest(key, contents) + contents)
            # Another process may have evicted it already.
            with contextlib.suppress(FileNotFoundError):
                os.replace(draft, folder / f"{key}.kernel")
        finally:
            Path(draft).unlink(missing_ok=True)
        _evict(folder, limit)
    except OSError as error:
        warnings.warn(f"compiled code cannot be kept in {folder}: {error.strerror}", stacklevel=1)
