"""What the compiler is told of a target."""

import os
from typing import NamedTuple


class Settings(NamedTuple):
    """As `_core` takes them."""

    kind: str
    mcpu: str
    arch: str
    sanitize: bool
    # Empty for none.
    database: bytes


def encode_path(path: str | os.PathLike[str]) -> bytes:
    """Absolute, so that it outlasts a change of the working folder."""
    if not (encoded := os.fsencode(path)) or b"\0" in encoded:
        raise ValueError(f"{path!r} is no path")
    return os.path.abspath(encoded)
