"""TVMScript: programs written in Python's syntax."""

import sys

from . import ir, tir
from ._entry import from_source, ir_module

tirx = tir
sys.modules[f"{__name__}.tirx"] = tir

__all__ = ["from_source", "ir", "ir_module", "tir", "tirx"]
