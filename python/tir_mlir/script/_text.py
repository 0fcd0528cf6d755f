"""TVMScript that is given as text."""

import ast
import re
import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from .. import _source
from ..error import DiagnosticError
from ..ir._function import PrimFunc
from ..ir._module import IRModule
from . import ir, tir
from ._entry import parse_text
from ._evaluator import Evaluator
from ._forms import Definition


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
    package = sys.modules[__name__.partition(".")[0]]
    text = re.sub(r"\r\n?", "\n", program.removeprefix("\ufeff"))
    file = _source.remember(text, "script")
    names = {"T": tir, "I": ir, "tvm": package, "tir_mlir": package, **(extra_vars or {})}
    result = _run(parse_text(text, file), file, ChainMap(names))
    if result is None:
        raise DiagnosticError(
            f"{file}: error: there is no @T.prim_func or @I.ir_module in the text"
        )
    return result
