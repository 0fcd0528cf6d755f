"""The `T` of TVMScript: `from tir_mlir.script import tir as T`."""

import builtins as _builtins
import operator as _operator
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from typing import Any as _Any

from .._front import dtypes as _dtypes
from .._front import expr as _expr
from .._front import functions as _functions
from .._front.expr import ExprLike as _ExprLike
from .._front.functions import *  # noqa: F403
from . import _forms
from ._entry import macro, prim_func

__all__ = [
    "Buffer",
    "alloc_buffer",
    "assume",
    "axis",
    "block",
    "block_attr",
    "boolean",
    "check",
    "evaluate",
    "func_attr",
    "grid",
    "handle",
    "init",
    "inline",
    "let",
    "macro",
    "match_buffer",
    "meta_var",
    "parallel",
    "prim_func",
    "reads",
    "sblock",
    "sblock_alloc_buffer",
    "sblock_attr",
    "serial",
    "thread_binding",
    "unroll",
    "var",
    "vectorized",
    "where",
    "writes",
]
__all__ += [*_functions.__all__, *_dtypes.TYPES]

_Annotations = _Mapping[str, object] | None
inline = macro


class _Scalar:
    """`T.int32` is a type, `T.int32(1)` a constant, `T.int32(x)` a cast, and `T.int32()` a size."""

    def __init__(self, name: str) -> None:
        self.dtype_name = name

    def __call__(
        self, value: "_ExprLike | str | None" = None, *, is_size_var: _builtins.bool = False
    ) -> _expr.PrimExpr:
        if value is None:
            return _expr.Var("", self.dtype_name)
        if isinstance(value, _expr.PrimExpr):
            return _expr.cast(value, self.dtype_name)
        return _expr.Const(float(value) if isinstance(value, str) else value, self.dtype_name)

    def __repr__(self) -> str:
        return f"T.{self.dtype_name}"


globals().update({name: _Scalar(name) for name in _dtypes.TYPES})
boolean = _Scalar("bool")
handle = _forms.Handle


class let:
    """`x: T.let[T.int32] = value` is how TVM prints `x = value`."""

    def __class_getitem__(cls, dtype: object) -> object:
        return dtype


def var(dtype: object, name: str = "") -> _expr.Var:
    """A size, which a buffer's shape defines."""
    return _expr.Var(name, dtype)


def _as_list(value: _Any) -> list[_Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_open(value: _Any, usual_last: int) -> _builtins.bool:
    *others, last = _as_list(value) or [None]
    if isinstance(last, int | _expr.Const) and _operator.index(last) == usual_last:
        last = _expr.Var("")
    return _builtins.all(isinstance(part, _expr.Var) for part in [*others, last])


def _refuse_layout(options: _Mapping[str, object]) -> None:
    for name, value in options.items():
        # These two promise something of the address, which nothing here relies on.
        is_default = value is None or (isinstance(value, list | tuple | str) and not value)
        # A layout that is left open includes the dense one.
        is_open = name in ("strides", "elem_offset") and _is_open(value, int(name == "strides"))
        if name not in ("align", "offset_factor") and not is_default and not is_open:
            raise TypeError(f"{name}= is not supported: a buffer is dense and row-major")


class _BufferType:
    """`T.Buffer((m, n), "float32")`, or with brackets."""

    def __call__(
        self, shape: object, dtype: object = "float32", scope: str = "global", **options: object
    ) -> _Any:
        _refuse_layout(options)
        if scope != "global":
            raise ValueError("the scope of a parameter must be global")
        return _forms.BufferType(_as_list(shape), _dtypes.normalize(dtype))

    def __getitem__(self, key: _Any) -> _Any:
        has_dtype = isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str | _Scalar)
        return self(*key) if has_dtype else self(key)


Buffer = _BufferType()


def match_buffer(param: _Any, shape: object, dtype: object = "float32", **options: _Any) -> _Any:
    """The buffer that the `T.handle` parameter `param` is."""
    if not isinstance(param, _forms.Handle):
        raise TypeError("T.match_buffer of anything but a T.handle parameter is not supported")
    return _forms.Match(param, Buffer(shape, dtype, **options))


def alloc_buffer(
    shape: object, dtype: object = "float32", scope: str = "global", **options: object
) -> _Any:
    """A temporary, whose elements are undefined until they are written."""
    _refuse_layout(options)
    return _forms.Allocation(_expr.Buffer(shape, dtype, scope=scope))


sblock_alloc_buffer = alloc_buffer


def _loop(kind: str, start: _Any, stop: _Any, annotations: _Annotations, step: _Any = None) -> _Any:
    begin, end = (0, start) if stop is None else (start, stop)
    stride = 1 if step is None else _operator.index(step)
    if stride == 0:
        raise ValueError("the step of a loop cannot be 0")
    return _forms.Loop(_expr.to_index(begin), _expr.to_index(end), stride, kind, annotations)


def _loop_function(kind: str) -> _Any:
    def function(
        start: _ExprLike,
        stop: "_ExprLike | None" = None,
        *,
        annotations: _Annotations = None,
        step: int | None = None,
    ) -> _Any:
        return _loop(kind, start, stop, annotations, step)

    return function


serial, parallel, vectorized, unroll = map(
    _loop_function, ["", "parallel", "vectorized", "unrolled"]
)


def thread_binding(
    start: _ExprLike,
    stop: "_ExprLike | str | None" = None,
    thread: str | None = None,
    *,
    annotations: _Annotations = None,
) -> _Any:
    """A loop that is bound to a GPU index, such as "threadIdx.x". On a CPU it runs in order."""
    if isinstance(stop, str):
        stop, thread = None, stop
    if not isinstance(thread, str):
        raise TypeError('T.thread_binding needs a thread, such as thread="threadIdx.x"')
    name = "vthread.x" if thread == "vthread" else thread
    return _loop(f"bound {_dtypes.quote(name)}", start, stop, annotations)


def grid(*extents: _ExprLike) -> _Any:
    """A nest of serial loops."""
    return _forms.Grid([_loop("", extent, None, None) for extent in extents])


def block(name: str = "") -> _Any:
    if not isinstance(name, str):
        raise TypeError("the name of a block must be a string")
    return _forms.Block(name)


sblock = block


def init() -> _Any:
    """What runs when every reduce iterator of the block is at its first value."""
    return _forms.Init()


def _axis(is_reduce: _builtins.bool, dom: _Any, binding: _ExprLike) -> _Any:
    begin, end = dom if isinstance(dom, list | tuple) else (0, dom)
    return _forms.Axis(is_reduce, *map(_expr.to_index, (binding, begin, end)))


class axis:
    """The iterators of a block. Their kinds are checked, never trusted."""

    @staticmethod
    def spatial(dom: _Any, binding: _ExprLike, dtype: object = None) -> _Any:
        return _axis(False, dom, binding)

    @staticmethod
    def reduce(dom: _Any, binding: _ExprLike, dtype: object = None) -> _Any:
        return _axis(True, dom, binding)

    @staticmethod
    def remap(kinds: str, bindings: _Sequence[_ExprLike], dtype: object = None) -> _Any:
        """An iterator for each loop variable: "S" for spatial, "R" for reduce."""
        if len(kinds) != len(bindings) or set(kinds) - set("SR"):
            raise ValueError(f"expected an S or an R for each of {len(bindings)} loop(s)")
        axes = [
            _forms.Axis(k == "R", _expr.to_index(b)) for k, b in zip(kinds, bindings, strict=True)
        ]
        return axes[0] if len(axes) == 1 else axes

    S = scan = opaque = spatial
    R = reduce


def where(predicate: _ExprLike) -> _Any:
    """Run the block only if `predicate`, on the loops around it, holds."""
    return _forms.Where(_expr.to_condition(predicate))


def _declare(verb: str, given: _Sequence[_Any]) -> _Any:
    regions = []
    for region in (item for part in given for item in _as_list(part)):
        if isinstance(region, _expr.Load):
            region = _expr.Region(region.buffer, [(index, index + 1) for index in region.operands])
        if not isinstance(region, _expr.Region):
            raise TypeError(f"T.{verb} takes parts of buffers, such as A[i, 0:n]")
        regions.append(region)
    return _forms.Declaration(verb, regions)


def reads(*buffer_slices: _Any) -> _Any:
    """Optional. It is an error to read anything else."""
    return _declare("reads", buffer_slices)


def writes(*buffer_slices: _Any) -> _Any:
    """Optional. It is an error to write anything else."""
    return _declare("writes", buffer_slices)


def func_attr(attrs: _Mapping[str, object]) -> _Any:
    _dtypes.attribute(dict(attrs))
    return _forms.Attributes(False, attrs)


def block_attr(attrs: _Mapping[str, object]) -> _Any:
    _dtypes.attribute(dict(attrs))
    return _forms.Attributes(True, attrs)


sblock_attr = block_attr


def check(condition: _ExprLike, message: str, *values: _ExprLike) -> _Any:
    """Like `assert`. Each `{}` of the message shows the next value."""
    return _forms.Check(_expr.to_condition(condition), message, [*map(_expr.convert, values)])


def assume(condition: _ExprLike) -> _Any:
    """A promise, which is not checked."""
    return _forms.Check(_expr.to_condition(condition), None)


def evaluate(value: _ExprLike) -> None:
    """Do nothing, since no expression has an effect."""
    _expr.convert(value)


def meta_var(value: _Any) -> _Any:
    """`value`, to be used in place wherever its name is."""
    return _forms.Meta(value)


# Type checkers also come here for the scalar types.
def __getattr__(name: str) -> _Any:
    raise AttributeError(f"T.{name} is not supported")
