"""What modules and functions share: they are bytecode, and they print."""

from .. import _core, _display
from ..error import DiagnosticError


class Printable:
    _bytecode: bytes
    # None for a module.
    _function: str | None = None

    def script(self, *, show_meta: bool = False) -> str:
        """As TVMScript. Raises DiagnosticError for an op that TVMScript lacks."""
        return _core.print_script(self._bytecode, self._function, False)

    def mlir(self) -> str:
        """As MLIR text, which the tools and `IRModule.from_mlir` read."""
        return _core.print_mlir(self._bytecode)

    def show(self, style: str | None = None, black_format: bool = False) -> None:
        """Print, with colours in a notebook or a terminal."""
        _display.show(repr(self), style)

    def __repr__(self) -> str:
        try:
            return self.script()
        except DiagnosticError:
            return self.mlir()

    def _repr_html_(self) -> str:
        return _display.to_html(repr(self))
