"""Python's expressions, on values that may be symbolic."""

import ast
import builtins
import functools
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._front import expr, functions
from .._front.expr import PrimExpr
from .._source import Location
from ..error import DiagnosticError
from ._forms import Ended, Macro


def _comparison(op: str) -> Callable[[Any, Any], Any]:
    """Python's own operator may swap the sides, which would show in print."""

    def compare(lhs: Any, rhs: Any) -> Any:
        is_symbolic = isinstance(lhs, PrimExpr) or isinstance(rhs, PrimExpr)
        return expr.apply(op, lhs, rhs) if is_symbolic else getattr(operator, op)(lhs, rhs)

    return compare


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: lambda x: functions.Not(x) if isinstance(x, PrimExpr) else not x,
    ast.Eq: _comparison("eq"),
    ast.NotEq: _comparison("ne"),
    ast.Lt: _comparison("lt"),
    ast.LtE: _comparison("le"),
    ast.Gt: _comparison("gt"),
    ast.GtE: _comparison("ge"),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


class Evaluator:
    """Evaluates the expressions of one function. What is not symbolic means what Python says."""

    def __init__(
        self,
        file: str,
        names: ChainMap[str, Any],
        expand: Callable[[Macro, list[Any], dict[str, Any], bool], Any],
    ) -> None:
        self.file, self.names, self.expand = file, names, expand
        # How many of the scopes in `names` are outside the function, or the macro.
        self.outside = len(names.maps) - 1
        # The call that is a whole statement, or all of its value.
        self._whole: ast.expr | None = None

    def locate(self, node: ast.AST) -> Location:
        return Location(self.file, getattr(node, "lineno", 0), getattr(node, "col_offset", 0) + 1)

    def error(self, node: ast.AST, text: str) -> DiagnosticError:
        return DiagnosticError(self.locate(node).render("error", text))

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """Blame `node` for what goes wrong inside, unless a part of it has been blamed."""
        try:
            yield
        except DiagnosticError:
            raise
        except RecursionError:
            raise self.error(node, "this is nested too deeply, or a macro never ends") from None
        except Exception as error:
            raise self.error(node, str(error) or type(error).__name__) from None

    def evaluate(self, node: ast.expr) -> Any:
        with self.at(node):
            return self._mark(self._evaluate(node), node)

    def evaluate_whole(self, node: ast.expr) -> Any:
        """Only here may a macro add statements: no other part of this one could run earlier."""
        self._whole = node
        return self.evaluate(node)

    def _mark(self, value: Any, node: ast.expr) -> Any:
        if isinstance(value, PrimExpr) and value.operands and value.location is None:
            value.location = self.locate(node)
        return value

    def evaluate_all(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.evaluate(node.value)
            else:
                values.append(self.evaluate(node))
        return values

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name(name):
                if name not in self.names and not hasattr(builtins, name):
                    raise NameError(f"{name} is not defined")
                if self.names.get(name) is Ended:
                    raise NameError(f"{name} is not defined after its loop, branch or block")
                return self.names[name] if name in self.names else getattr(builtins, name)
            case ast.Attribute():
                return getattr(self.evaluate(node.value), node.attr)
            case ast.Subscript():
                return self.evaluate(node.value)[self.evaluate(node.slice)]
            case ast.Slice():
                parts = (node.lower, node.upper, node.step)
                return slice(*(part and self.evaluate(part) for part in parts))
            case ast.Tuple():
                return tuple(self.evaluate_all(node.elts))
            case ast.List():
                return self.evaluate_all(node.elts)
            case ast.UnaryOp():
                return OPERATORS[type(node.op)](self.evaluate(node.operand))
            case ast.BinOp():
                return self._operate(node)
            case ast.BoolOp():
                later = [functools.partial(self.evaluate, part) for part in node.values]
                return self._join(isinstance(node.op, ast.And), later)
            case ast.Compare():
                sides = self.evaluate_all([node.left, *node.comparators])
                tests = zip(node.ops, sides, sides[1:], strict=False)
                return self._join(
                    True, [functools.partial(OPERATORS[type(o)], a, b) for o, a, b in tests]
                )
            case ast.IfExp():
                test = self.evaluate(node.test)
                if isinstance(test, PrimExpr):
                    return functions.if_then_else(
                        test, *self.evaluate_all([node.body, node.orelse])
                    )
                return self.evaluate(node.body if test else node.orelse)
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr() | ast.Await() | ast.Yield() | ast.YieldFrom() | ast.Starred():
                raise TypeError(f"`{ast.unparse(node)}` is not supported")
        # Comprehensions, lambdas, dicts and f-strings are left to Python.
        names = {
            name: self._as_function(value) if isinstance(value, Macro) else value
            for name, value in self.names.items()
        }
        return eval(compile(ast.Expression(node), self.file, "eval"), names)

    def _as_function(self, macro: Macro) -> Callable[..., Any]:
        return lambda *arguments, **keywords: self.expand(macro, [*arguments], keywords, False)

    def _operate(self, node: ast.BinOp) -> Any:
        # A long sum leans to the left, and is taken without recursion.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.evaluate(chain[-1].left)
        for link in reversed(chain):
            value = self._mark(OPERATORS[type(link.op)](value, self.evaluate(link.right)), link)
        return value

    @staticmethod
    def _join(is_and: bool, parts: Sequence[Callable[[], Any]]) -> Any:
        value = parts[0]()
        for part in parts[1:]:
            if isinstance(value, PrimExpr):
                value = expr.logical("and" if is_and else "or", value, part())
            elif bool(value) == is_and:
                value = part()
        return value

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self.evaluate_all(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            keywords |= {keyword.arg: value} if keyword.arg else value
        if isinstance(function, Macro):
            return self.expand(function, arguments, keywords, node is self._whole)
        if any(isinstance(argument, PrimExpr) for argument in arguments):
            if function is min or function is max:
                return getattr(functions, function.__name__)(*arguments)
            if function is range:
                return SymbolicRange(arguments)
        return function(*arguments, **keywords)


class SymbolicRange:
    """A `range` that only a `for` statement can run."""

    def __init__(self, arguments: list[Any]) -> None:
        self.arguments = arguments

    def __iter__(self) -> Iterator[int]:
        return iter(range(*self.arguments))
