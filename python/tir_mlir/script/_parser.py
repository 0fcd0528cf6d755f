"""The statements of TVMScript."""

import ast
import contextlib
import inspect
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

from .._front import dtypes, expr
from .._front.builder import Block, Builder
from .._front.expr import Buffer, Kind, Load, PrimExpr, Var
from ..ir._function import PrimFunc
from . import _forms as forms
from ._evaluator import OPERATORS, Evaluator, SymbolicRange

UNSUPPORTED = {
    ast.While: "a while loop",
    ast.Break: "break",
    ast.Continue: "continue",
    ast.Try: "try",
    ast.Raise: "raise",
    ast.Delete: "del",
    ast.FunctionDef: "a def inside a function",
    ast.ClassDef: "a class inside a function",
    ast.Import: "an import inside a function",
    ast.ImportFrom: "an import inside a function",
}


class Parser:
    """Parses one function."""

    def __init__(self, definition: forms.Definition) -> None:
        self.node = definition.node
        self.python = Evaluator(definition.file, ChainMap({}, dict(definition.names)), self._expand)
        self.builder = Builder(self.python.locate(self.node))
        # How many regions are open, and the block that the innermost is the body of.
        self.depth = 0
        self.block: Block | None = None
        self.is_in_root = False
        self.handles: dict[forms.Handle, ast.arg] = {}
        # The range of each loop's variable, for T.axis.remap.
        self.ranges: dict[PrimExpr, tuple[PrimExpr, PrimExpr]] = {}
        # The sizes that a shape has named in quotes, and no statement has yet.
        self.quoted: set[str] = set()
        # Whether this is the body of a macro whose call is a part of an expression.
        self.is_in_expression = False
        self.descending: set[PrimExpr] = set()

    def parse(self, is_private: bool, name: str | None) -> PrimFunc:
        arguments = self.node.args
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.defaults:
            raise self.python.error(
                self.node, "parameters with * or with defaults are not supported"
            )
        returns = self.node.returns
        if returns and self.python.evaluate(returns) is not None:
            raise self.python.error(returns, "a result is not supported: write to a buffer")
        for argument in [*arguments.posonlyargs, *arguments.args]:
            with self._at(argument):
                self._parameter(argument)
        body = self.node.body
        is_plain_end = isinstance(body[-1], ast.Return) and body[-1].value is None
        self._statements(body[:-1] if is_plain_end else body)
        for handle, argument in self.handles.items():
            raise self.python.error(argument, f"{handle.name} needs a T.match_buffer")
        with self._at(self.node):
            return self.builder.finish(name or self.node.name, is_private)

    @contextlib.contextmanager
    def _at(self, node: ast.AST) -> Iterator[None]:
        self.builder.place = self.python.locate(node)
        with self.python.at(node):
            yield

    @contextlib.contextmanager
    def _inside(self, block: Block | None = None) -> Iterator[None]:
        outer = (self.python.names, self.block, self.depth)
        self.python.names, self.block, self.depth = outer[0].new_child(), block, self.depth + 1
        try:
            yield
        finally:
            # Or a global of the same name would take its place.
            for name in self.python.names.maps[0]:
                if not self._is_local(name):
                    outer[0][name] = forms.Ended
            self.python.names, self.block, self.depth = outer

    def _is_local(self, name: str) -> bool:
        """Whether a scope of this function or macro, but the innermost, has `name`."""
        scopes = self.python.names.maps[1 : -self.python.outside]
        return any(scope.get(name, forms.Ended) is not forms.Ended for scope in scopes)

    def _buffer(self, name: str, type_: forms.BufferType) -> Buffer:
        def read(size: Any) -> Any:
            if not isinstance(size, str):
                return size
            tree = ast.parse(size.strip(), mode="eval").body
            for part in ast.walk(tree):
                if not isinstance(part, ast.Name):
                    continue
                known = self.python.names.get(part.id)
                is_own = part.id in self.python.names.maps[0] or isinstance(known, PrimExpr)
                if known is None or (part is tree and not is_own):
                    self.python.names[part.id] = Var(part.id, "int64")
                    self.quoted.add(part.id)
            return eval(compile(ast.Expression(tree), "<size>", "eval"), dict(self.python.names))

        return Buffer([read(size) for size in type_.shape], type_.dtype, name)

    def _parameter(self, argument: ast.arg) -> None:
        name = argument.arg
        type_ = argument.annotation and self.python.evaluate(argument.annotation)
        value: Any
        if isinstance(type_, forms.BufferType):
            value = self._buffer(name, type_)
        elif hasattr(type_, "dtype_name"):
            value = Var(name, type_, Kind.PLAIN)
        elif type_ is forms.Handle:
            value = forms.Handle(name, len(self.builder.parameters))
            self.handles[value] = argument
        else:
            raise TypeError(f"{name} needs a type: T.Buffer(...), T.handle, or one like T.int32")
        self.builder.add_parameter(Buffer(()) if type_ is forms.Handle else value)
        self.python.names[name] = value

    def _statements(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            with self._at(node):
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        evaluate = self.python.evaluate
        match node:
            case ast.Assign():
                value = self.python.evaluate_whole(node.value)
                if len(node.targets) > 1 and isinstance(value, PrimExpr):
                    value = self._let("v", value)
                for target in node.targets:
                    self._assign(target, value)
            case ast.AnnAssign() if node.value:
                dtype = dtypes.normalize(evaluate(node.annotation))
                value = expr.convert(self.python.evaluate_whole(node.value), dtype)
                is_index = value.kind == Kind.INDEX and dtype in ("int32", "int64")
                self._assign(node.target, value if is_index else expr.cast(value, dtype))
            case ast.AugAssign():
                operate = OPERATORS[type(node.op)]
                self._assign(node.target, operate(evaluate(node.target), evaluate(node.value)))
            case ast.For() if not node.orelse:
                self._for(node)
            case ast.With():
                self._with(node.items, node.body)
            case ast.If():
                self._if(node)
            case ast.Assert():
                text = str(evaluate(node.msg)) if node.msg else f"assert {ast.unparse(node.test)}"
                self.builder.check(expr.to_condition(evaluate(node.test)), text.replace("{", "{{"))
            case ast.Expr():
                self._act(self.python.evaluate_whole(node.value))
            case ast.Pass():
                pass
            case _:
                keyword = ast.unparse(node).split()[0]
                what = UNSUPPORTED.get(type(node), f"this form of `{keyword}`")
                raise TypeError(f"{what} is not supported in TVMScript")

    def _need_block(self, what: str) -> Block:
        if self.block is None:
            raise TypeError(f"{what} must stand directly in a T.block, other than the root block")
        return self.block

    def _act(self, form: object) -> None:
        """Carry out an expression that stands as a statement."""
        match form:
            case forms.Where():
                self.builder.where(self._need_block("T.where"), form.condition)
            case forms.Declaration():
                if not (self.is_in_root and self.depth == 0):
                    self._need_block(f"T.{form.verb}")
                    self.builder.declare(form.verb, form.regions)
            case forms.Attributes(of_block=False):
                self.builder.attributes |= form.entries
            case forms.Attributes() if self.is_in_root and self.depth == 0:
                self.builder.annotations |= form.entries
            case forms.Attributes():
                self._need_block("T.block_attr").annotations |= form.entries
            case forms.Check(message=None):
                self.builder.assume(form.condition)
            case forms.Check(message=str(message)):
                self.builder.check(form.condition, message, form.values)
            case forms.Block() | forms.Init():
                raise TypeError("this needs `with` before it, and a body")
            case None | str():
                pass
            case _ if form is not ...:
                raise TypeError("the value of this expression is not used")

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            is_meta = isinstance(value, forms.Meta)
            items = value.value if is_meta else value
            items = list(items) if isinstance(items, list | tuple) else [items]
            if len(items) != len(target.elts):
                raise ValueError(f"there are {len(target.elts)} name(s) for {len(items)} value(s)")
            if any(isinstance(part, ast.Subscript) for part in target.elts):
                # As in Python, all are computed before any is stored.
                items = [self._let("v", x) if isinstance(x, PrimExpr) else x for x in items]
            for part, item in zip(target.elts, items, strict=True):
                self._assign(part, forms.Meta(item) if is_meta else item)
        elif isinstance(target, ast.Subscript):
            element = self.python.evaluate(target)
            if not isinstance(element, Load):
                raise TypeError("only one element of a buffer can be assigned to")
            self.builder.store(element, value)
        elif isinstance(target, ast.Name):
            if self._is_local(target.id) and not isinstance(value, forms.Axis | forms.Allocation):
                # Python would carry the new value out of the loop or branch, and TVMScript not.
                raise TypeError(
                    f"{target.id} was defined further out, and cannot change here: keep it in a "
                    "buffer, or use another name"
                )
            self.python.names[target.id] = self._name(target.id, value)
        else:
            raise TypeError("only a name or an element of a buffer can be assigned to")

    def _let(self, name: str, value: PrimExpr) -> PrimExpr:
        # The expression around a macro may be lazy, so nothing is computed ahead of it.
        return value if self.is_in_expression else self.builder.let(name, value)

    def _name(self, name: str, value: Any) -> Any:
        """What `name` stands for after `name = value`."""
        match value:
            case forms.Meta():
                return value.value
            case forms.Axis():
                return self._iterator(name, value)
            case forms.Allocation():
                value.buffer.name = name
                self.builder.allocate(value.buffer)
                return value.buffer
            case forms.Match():
                if self.depth > 0 or self.handles.pop(value.handle, None) is None:
                    raise TypeError("a handle is matched once, at the top of its function")
                buffer = self._buffer(name, value.type)
                self.builder.match(value.handle.position, buffer)
                return buffer
            case Var(name=""):
                value.name = name
                if name in self.quoted:
                    self.quoted.remove(name)
                    return self.python.names[name]
            case PrimExpr():
                return self._let(name, value)
        return value

    def _iterator(self, name: str, axis: forms.Axis) -> PrimExpr:
        block, begin, end = self._need_block("T.axis"), axis.begin, axis.end
        if begin is None or end is None:
            if axis.binding not in self.ranges:
                raise TypeError("T.axis.remap takes the variables of loops, and no expression")
            begin, end = self.ranges[axis.binding]
        if axis.is_reduce and axis.binding in self.descending:
            raise TypeError("a reduce iterator must count upward, or T.init would come last")
        variable = Var(name, dtypes.promote(end.dtype, "int32"))
        if expr.as_int(begin) == 0:
            self.builder.iterator(block, variable, axis.is_reduce, end, axis.binding)
            return variable
        self.builder.iterator(block, variable, axis.is_reduce, end - begin, axis.binding - begin)
        return variable + begin

    def _for(self, node: ast.For) -> None:
        given = self.python.evaluate(node.iter)
        if isinstance(given, range):
            given = SymbolicRange([given.start, given.stop, given.step])
        if isinstance(given, SymbolicRange):
            start, *rest = given.arguments
            begin, end, step = [start, *rest, 1][:3] if rest else (0, start, 1)
            given = forms.Loop(
                expr.to_index(begin), expr.to_index(end), expr.to_index(step).__index__()
            )
        if not isinstance(given, forms.Loop | forms.Grid):
            raise self.python.error(
                node.iter, "a loop runs over range, T.grid, T.serial or their kin"
            )
        loops = given.loops if isinstance(given, forms.Grid) else [given]
        targets = (
            node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
        )
        if len(targets) != len(loops) or not all(isinstance(t, ast.Name) for t in targets):
            raise self.python.error(node.target, f"expected {len(loops)} name(s) for the loop(s)")

        with contextlib.ExitStack() as scopes:
            scopes.enter_context(self._inside())
            for target, loop in zip(targets, loops, strict=True):
                name = ast.unparse(target)
                self.python.names[name] = self._open_loop(name, loop, scopes)
            self._statements(node.body)

    def _open_loop(self, name: str, loop: forms.Loop, scopes: contextlib.ExitStack) -> PrimExpr:
        """Loops of tir count from 0 by 1. Return what the user's variable is in those terms."""
        variable = Var(name, dtypes.promote(loop.end.dtype, "int32"))
        begin, end, value = loop.begin, loop.end, expr.convert(variable)
        extent = end
        if expr.as_int(begin) != 0 or loop.step != 1:
            begin = expr.cast(begin, "index") if begin.kind == Kind.DATA else begin
            begin = self.builder.let(name, begin)
            distance = end - begin if loop.step > 0 else begin - end
            extent = expr.apply("ceildiv", distance, abs(loop.step)) if loop.step != 1 else distance
            value = variable * loop.step + begin
        scopes.enter_context(self.builder.loop(variable, extent, loop.kind, loop.annotations))
        if loop.step < 0:
            self.descending.add(value)
        self.ranges[value] = (begin, end) if loop.step > 0 else (end + 1, begin + 1)
        return value

    def _with(self, items: Sequence[ast.withitem], body: Sequence[ast.stmt]) -> None:
        if not items:
            self._statements(body)
            return
        form = self.python.evaluate(items[0].context_expr)
        if items[0].optional_vars or not isinstance(form, forms.Block | forms.Init):
            raise TypeError("`with` takes T.block(...) or T.init(), and no `as`")
        if isinstance(form, forms.Init):
            with self.builder.init(self._need_block("T.init")), self._inside():
                self._with(items[1:], body)
        elif form.name == "root" and self.depth == 0 and not self.is_in_root:
            self.is_in_root = True
            self._with(items[1:], body)
            self.is_in_root = False
        else:
            with self.builder.block(form.name) as block, self._inside(block):
                self._with(items[1:], body)

    def _if(self, node: ast.If) -> None:
        test = self.python.evaluate(node.test)
        if not isinstance(test, PrimExpr | Buffer):
            self._statements(node.body if test else node.orelse)
            return
        with self.builder.branch(expr.to_condition(test)), self._inside():
            self._statements(node.body)
        if node.orelse:
            with self.builder.otherwise(), self._inside():
                self._statements(node.orelse)

    def _expand(
        self, macro: forms.Macro, arguments: list[Any], keywords: dict[str, Any], is_whole: bool
    ) -> Any:
        """Parse the body of `macro` here, and return what its last statement returns."""
        definition, caller, place = macro.definition, self.python, self.builder.place
        names = ChainMap(dict(definition.names)) if macro.is_hygienic else caller.names
        python = Evaluator(definition.file, names.new_child(), self._expand)
        python.names.update(_bind(definition.node.args, python, arguments, keywords))
        *body, last = definition.node.body
        was_in_expression, count = self.is_in_expression, len(self.builder.lines)
        self.python, self.is_in_expression = python, was_in_expression or not is_whole
        try:
            self._statements(body if isinstance(last, ast.Return) else [*body, last])
            result = last.value if isinstance(last, ast.Return) else None
            value = result and python.evaluate_whole(result)
            if self.is_in_expression and len(self.builder.lines) > count:
                raise TypeError(
                    f"{definition.node.name} stores or loops, so it cannot be a part of an "
                    "expression: give its value a name first"
                )
            return value
        finally:
            self.python, self.builder.place = caller, place
            self.is_in_expression = was_in_expression


def _bind(
    parameters: ast.arguments, python: Evaluator, arguments: list[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of a macro by name, under Python's rules."""
    stand_in = ast.copy_location(ast.Lambda(parameters, ast.Constant(None)), parameters)
    function = python.evaluate(ast.fix_missing_locations(stand_in))
    bound = inspect.signature(function).bind(*arguments, **keywords)
    bound.apply_defaults()
    return dict(bound.arguments)
