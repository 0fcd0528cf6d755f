"""Opens StableHLO, in any of the forms in which JAX gives it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, mhlo, sdy, stablehlo
from jaxlib.mlir.passmanager import PassManager

from .. import _source
from ..error import DiagnosticError
from .builder import Op

_BYTECODE = b"ML\xefR"

stablehlo.register_stablehlo_passes()


def make_context() -> ir.Context:
    context, upstream = ir.Context(), ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(upstream)
    context.append_dialect_registry(upstream)
    context.load_all_available_dialects()
    context.enable_multithreading(False)
    for register in (
        stablehlo.register_dialect,
        chlo.register_dialect,
        mhlo.register_mhlo_dialect,
        sdy.register_dialect,
    ):
        register(context)
    # Only a pass can load linalg and the tensor dialect.
    with context, ir.Location.unknown():
        run_passes(ir.Module.create().operation, "func.func(stablehlo-legalize-to-linalg)")
    context.allow_unregistered_dialects = True
    return context


def run_passes(module: Op, passes: str) -> None:
    PassManager.parse(f"builtin.module({passes})").run(module)


def _get_contents(program: Any) -> tuple[str | bytes, str]:
    """With the name that locations get."""
    name = ""
    if isinstance(program, os.PathLike):
        program, name = Path(program).read_bytes(), os.fspath(program)
    elif hasattr(program, "mlir_module_serialized"):
        program = program.mlir_module_serialized
    elif hasattr(program, "compiler_ir"):
        program = program.as_text(debug_info=True)
    if isinstance(program, bytes | bytearray | memoryview):
        program = bytes(program)
        if program.startswith(_BYTECODE):
            return program, name or "<stablehlo>"
        if b"\0" in program:
            return _unpack_exported(program), name or "<stablehlo>"
        program = program.decode(errors="replace")
    if not isinstance(program, str):
        raise TypeError(
            "expected StableHLO as text, bytes or a path, or the result of `jax.jit(f).lower(...)` "
            f"or `jax.export.export(...)(...)`, and got {type(program).__name__}"
        )
    return program, name or _source.remember(program, "stablehlo")


def _unpack_exported(contents: bytes) -> bytes:
    """What `Exported.serialize` wrote holds the bytecode."""
    if _BYTECODE not in contents:
        raise DiagnosticError("error: these bytes are neither StableHLO nor a serialized export")
    from jax import export

    return export.deserialize(bytearray(contents)).mlir_module_serialized


def read(program: object) -> Op:
    contents, name = _get_contents(program)
    if isinstance(contents, bytes):
        module = ir.Module.parse(contents).operation
    else:
        module = ir.Operation.parse(contents, source_name=name).operation
    if module.name != "builtin.module":
        with ir.Location.file(name, 1, 1):
            inner, module = module, ir.Operation.create("builtin.module", regions=1).operation
        module.regions[0].blocks.append().append(inner)
    if any(op.operation.name.startswith("vhlo.") for op in module.regions[0].blocks[0].operations):
        version = stablehlo.get_current_version()
        run_passes(module, f"vhlo-to-version{{target={version}}},vhlo-legalize-to-stablehlo")
    return module
