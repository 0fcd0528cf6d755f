"""TVMScript: programs written in Python's syntax."""

from . import ir, tir
from ._entry import from_source, ir_module

tirx = tir

__all__ = ["from_source", "ir", "ir_module", "tir", "tirx"]
