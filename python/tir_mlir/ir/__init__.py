"""Modules, and comparing them."""

from .equality import assert_structural_equal, structural_equal
from .module import IRModule

__all__ = ["IRModule", "assert_structural_equal", "structural_equal"]
