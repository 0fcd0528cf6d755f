"""Modules, and comparing them."""

from ._equality import assert_structural_equal, structural_equal
from ._module import IRModule

__all__ = ["IRModule", "assert_structural_equal", "structural_equal"]
