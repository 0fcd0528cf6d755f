"""Where TVMScript comes from: decorated functions, and text."""

import ast
import inspect
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, overload

from .. import _source
from ..error import DiagnosticError
from ..ir._function import PrimFunc
from ..ir._module import IRModule
from ._evaluator import Evaluator
from ._forms import Definition, Macro
from ._parser import Parser


def _parse_text(text: str, file: str, first_line: int = 1) -> list[ast.stmt]:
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
    node = _parse_text("".join(lines), file, first_line)[0]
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


def _run(statements: list[ast.stmt], file: str, names: ChainMap[str, Any]) -> Any:
    """Run the top of a text, or the body of a class. Return the last function or module."""

    def refuse_macro(*_: object) -> None:
        raise TypeError("a macro can be called only in a function")

    python, last = Evaluator(file, names, refuse_macro), None
    for node in statements:
        with python.at(node):
            value: Any
            if isinstance(node, ast.FunctionDef) and node.decorator_list:
                value = Definition(node, file, dict(names))
            elif isinstance(node, ast.ClassDef):
                members = names.new_child()
                _run(node.body, file, members)
                value = type(node.name, (), dict(members.maps[0]))
            else:
                _execute(node, file, names)
                continue
            for decorator in reversed(node.decorator_list):
                value = python.evaluate(decorator)(value)
            names[node.name] = value
            last = value if isinstance(value, PrimFunc | IRModule) else last
    return last


def _execute(node: ast.stmt, file: str, names: ChainMap[str, Any]) -> None:
    """Leave a statement to Python, where an import of TVM means this package."""

    def redirect(name: str) -> str:
        return re.sub(r"^tvm\b", "tir_mlir", name)

    if isinstance(node, ast.ImportFrom):
        node.module = redirect(node.module or "")
    for alias in node.names if isinstance(node, ast.Import) else []:
        alias.name = redirect(alias.name)
    scope = dict(names)
    exec(compile(ast.Module([node], []), file, "exec"), scope)
    names.update({k: v for k, v in scope.items() if names.get(k, scope) is not v})


def from_source(program: str, extra_vars: Mapping[str, object] | None = None) -> Any:
    """The last function or module that `program` defines.

    `T`, `I` and `tvm` need no import. The text is Python, and its expressions are run: treat it as
    you would treat code.
    """
    from . import ir, tir

    package = sys.modules[__name__.partition(".")[0]]
    text = re.sub(r"\r\n?", "\n", program.removeprefix("\ufeff"))
    file = _source.remember(text, "script")
    names = {"T": tir, "I": ir, "tvm": package, "tir_mlir": package, **(extra_vars or {})}
    result = _run(_parse_text(text, file), file, ChainMap(names))
    if result is None:
        raise DiagnosticError(
            f"{file}: error: there is no @T.prim_func or @I.ir_module in the text"
        )
    return result
