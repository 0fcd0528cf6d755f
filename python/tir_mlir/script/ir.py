"""The `I` of TVMScript: `from tir_mlir.script import ir as I`."""

from ._entry import ir_module

__all__ = ["ir_module"]
