"""Whether two programs are the same but for names."""

import itertools

from .. import _core
from ..error import DiagnosticError
from ._module import IRModule
from ._printable import Printable

__all__ = ["assert_structural_equal", "structural_equal"]


def _get_lines(program: Printable) -> list[tuple[str, str]]:
    """Each line as it is compared, and as it is shown."""
    try:
        canonical = _core.print_script(program._bytecode, program._function, True)
        shown = program.script()
    except DiagnosticError:
        canonical = shown = program.mlir()
    return list(zip(canonical.split("\n"), shown.split("\n"), strict=True))


def _find_difference(lhs: Printable, rhs: Printable) -> str | None:
    for side in (lhs, rhs):
        if not isinstance(side, Printable):
            raise TypeError(f"expected an IRModule or a PrimFunc, and got {type(side).__name__}")
    if isinstance(lhs, IRModule) != isinstance(rhs, IRModule):
        return "one is a module, and the other a function"
    if isinstance(lhs, IRModule) and isinstance(rhs, IRModule):
        if set(lhs) != set(rhs):
            return f"one has the functions {sorted(lhs)}, and the other {sorted(rhs)}"
        for name in lhs:
            if difference := _find_difference(lhs[name], rhs[name]):
                return f"in {name!r}, {difference}"
        return None
    pairs = itertools.zip_longest(_get_lines(lhs), _get_lines(rhs), fillvalue=("", ""))
    for number, (left, right) in enumerate(pairs, 1):
        if left[0] != right[0]:
            return (
                f"line {number} differs:\n"
                f"  lhs: {left[1].strip() or '(nothing)'}\n  rhs: {right[1].strip() or '(nothing)'}"
            )
    return None


def structural_equal(lhs: Printable, rhs: Printable, map_free_vars: bool = False) -> bool:
    """Whether the two differ at most in the names of variables, buffers and blocks."""
    return _find_difference(lhs, rhs) is None


def assert_structural_equal(lhs: Printable, rhs: Printable, map_free_vars: bool = False) -> None:
    """Raise a ValueError that shows the first difference, unless `structural_equal`."""
    if difference := _find_difference(lhs, rhs):
        raise ValueError(f"the programs are not equal: {difference}")
