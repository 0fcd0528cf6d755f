"""Operators of neural networks, with PyTorch's names and arguments: `ops.relu(x)`."""

import importlib as _importlib
import pkgutil as _pkgutil

from . import _families, _subscripts  # noqa: F401
from ._registry import Operator, Random, Sample, define, registry

for _family in _pkgutil.iter_modules(_families.__path__):
    _importlib.import_module(f"{_families.__name__}.{_family.name}")
globals().update(registry())

__all__ = ["Operator", "Random", "Sample", "define", "registry"]
__all__ += registry()


# For type checkers, which cannot see the names above.
def __getattr__(name: str) -> Operator:
    raise AttributeError(f"the library has no operator called {name!r}")
