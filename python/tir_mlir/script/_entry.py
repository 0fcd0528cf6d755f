"""Where TVMScript comes from: decorated functions and classes."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, overload

from .. import _source
from ..error import DiagnosticError
from ..ir._function import PrimFunc
from ..ir._module import IRModule
from ._forms import Definition, Macro
from ._parser import Parser


def parse_text(text: str, file: str, first_line: int = 1) -> list[ast.stmt]:
    """The statements of `text`, which may be indented as a whole."""
    code = re.sub(r"(?m)^[ \t]*(#.*)?\n", "", text)
    is_indented = code.startswith((" ", "\t"))
    shift = first_line - 1 - is_indented
    try:
        tree = ast.parse("if 1:\n" * is_indented + text)
    except SyntaxError as error:
        before = (error.text or "")[: max((error.offset or 1) - 1, 0)]
        place = _source.Location(file, (error.lineno or 1) + shift, len(before.encode()) + 1)
        raise DiagnosticError(place.render("error", error.msg)) from None
    except (RecursionError, MemoryError, ValueError) as error:
        raise DiagnosticError(f"{file}: error: Python cannot parse this: {error}") from None
    ast.increment_lineno(tree, shift)
    wrapper = tree.body[0] if is_indented else None
    return [*wrapper.body, *tree.body[1:]] if isinstance(wrapper, ast.If) else tree.body


def _define(function: Callable[..., Any] | Definition) -> Definition:
    """The source of `function`, with the names that it sees where it is being decorated."""
    if isinstance(function, Definition):
        return function
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function):
        raise TypeError(f"expected a function, and got {type(function).__name__}")
    try:
        lines, first_line = inspect.getsourcelines(function)
    except OSError:
        raise DiagnosticError(
            f"error: Python kept no source for {function.__name__}: define it in a file or a "
            "notebook, or give its text to tir_mlir.script.from_source"
        ) from None
    file = function.__code__.co_filename
    node = parse_text("".join(lines), file, first_line)[0]
    if not isinstance(node, ast.FunctionDef):
        raise TypeError("expected a function made by `def`")

    # A name that only an annotation uses is in no closure, but in a frame that is still running.
    scopes: list[Mapping[str, Any]] = []
    frame: FrameType | None = sys._getframe()
    code = function.__code__
    while frame:
        if any(constant is code for constant in frame.f_code.co_consts):
            scopes.append(frame.f_locals)
            code = frame.f_code
        frame = frame.f_back
    names = dict(function.__globals__)
    for scope in reversed(scopes):
        names.update(scope)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:
            names.pop(name, None)
    return Definition(node, file, names)


@overload
def prim_func(func: Callable[..., Any], /) -> PrimFunc: ...
@overload
def prim_func(
    *,
    private: bool = False,
    name: str | None = None,
    check_well_formed: bool = True,
    s_tir: bool = True,
) -> Callable[[Callable[..., Any]], PrimFunc]: ...
def prim_func(
    func: Callable[..., Any] | None = None,
    /,
    *,
    private: bool = False,
    name: str | None = None,
    check_well_formed: bool = True,
    s_tir: bool = True,
) -> Any:
    """Parse the decorated function as TVMScript. It is always checked.

    `name` replaces that of the `def`, in a module too, and need not be an identifier.
    """
    if name is not None and (not isinstance(name, str) or not name):
        raise TypeError(f"name must be a string that is not empty, and is {name!r}")

    def decorate(function: Callable[..., Any]) -> PrimFunc:
        parsed = Parser(_define(function)).parse(private, name)
        parsed._keeps_name = name is not None
        return parsed

    return decorate if func is None else decorate(func)


def macro(func: Callable[..., Any] | None = None, /, *, hygienic: bool = True) -> Any:
    """Make the decorated function a macro, whose body is parsed wherever it is called.

    A hygienic macro sees the names around its definition, and any other those around its call.
    """

    def decorate(function: Callable[..., Any]) -> Macro:
        definition = _define(function)
        made = Macro(definition, hygienic)
        definition.names = {**definition.names, definition.node.name: made}
        return made

    return decorate if func is None else decorate(func)


def _collect(members: Mapping[str, object]) -> IRModule:
    functions: dict[str, PrimFunc] = {}
    for name, member in members.items():
        member = getattr(member, "__func__", member)
        if isinstance(member, PrimFunc):
            own = member._function if member._keeps_name else name
            if functions.setdefault(own, member) is not member:
                raise DiagnosticError(f"error: two functions of a module are named {own!r}")
        elif not name.startswith("__") and (
            isinstance(member, Definition) or inspect.isfunction(member)
        ):
            raise DiagnosticError(f"error: {name} is in a module, and needs @T.prim_func")
    return IRModule(functions)


@overload
def ir_module(mod: type, /) -> IRModule: ...
@overload
def ir_module(
    *, check_well_formed: bool = True, s_tir: bool = True
) -> Callable[[type], IRModule]: ...
def ir_module(
    mod: type | None = None, /, *, check_well_formed: bool = True, s_tir: bool = True
) -> Any:
    """Make a module of the `T.prim_func`s of the decorated class."""

    def decorate(holder: type) -> IRModule:
        return _collect(vars(holder))

    return decorate if mod is None else decorate(mod)
