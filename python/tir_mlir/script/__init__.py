"""TVMScript: programs written in Python's syntax."""

from . import ir, tir
from ._entry import ir_module
from ._text import from_source

tirx = tir

__all__ = ["from_source", "ir", "ir_module", "tir", "tirx"]
