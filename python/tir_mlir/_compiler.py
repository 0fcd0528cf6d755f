"""What the compiler is given, and what it can print."""

import os

from . import _core


def encode_path(path: str | os.PathLike[str]) -> bytes:
    """Absolute, so that it outlasts a change of the working folder."""
    if not (encoded := os.fsencode(path)) or b"\0" in encoded:
        raise ValueError(f"{path!r} is no path")
    return os.path.abspath(encoded)


def get_source(module: bytes, options: _core.CompileOptions, fmt: str, is_prepared: bool) -> str:
    known = ["ll", "asm", "mlir", "reproducer"] + ([] if options.is_for_cpu else ["ptx"])
    name = {"": "ll", "llvm": "ll", "s": "asm"}.get(fmt, fmt)
    if name not in known:
        raise ValueError(f"the format {fmt!r} is not supported; there are: {', '.join(known)}")
    return _core.get_source(module, options, name, is_prepared)
