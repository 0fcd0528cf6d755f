"""Typed expressions, and Python's operators on them."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .._source import Location
from . import dtypes

ExprLike: TypeAlias = "PrimExpr | int | float"


class Kind(enum.IntEnum):
    """What an integer is made of. That of an operation is the greatest of its operands'."""

    # Constants and parameters: an index where one is needed, and else of its own type.
    PLAIN = 0
    # Also loop variables or sizes: always computed as a 64-bit index.
    INDEX = 1
    # Anything else, such as what is loaded or is unsigned. It is computed in its own type.
    DATA = 2


INDEX_OPS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "floormod": operator.mod,
    "ceildiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}
DIVISIONS = {"floordiv", "floormod", "ceildiv", "truncdiv", "truncmod", "indexdiv", "indexmod"}


def _binary(op: str, is_reflected: bool = False) -> Callable[[PrimExpr, ExprLike], PrimExpr]:
    def method(self: PrimExpr, other: ExprLike) -> PrimExpr:
        return apply(op, other, self) if is_reflected else apply(op, self, other)

    return method


class PrimExpr:
    """A scalar that a program computes."""

    dtype: str

    # Makes `np.float32(2) * x` come here.
    __array_ufunc__ = None
    # Whether it stands for a Python number, and so gets its type as one does.
    _is_number = False

    def __init__(
        self, op: str, dtype: str, operands: Sequence[PrimExpr] = (), kind: Kind = Kind.DATA
    ) -> None:
        self.op, self.dtype, self.operands, self.kind = op, dtype, tuple(operands), kind
        self.location: Location | None = None
        self.size: int = 1 + sum(operand.size for operand in operands)
        divides = op in DIVISIONS and not isinstance(operands[1], Const)
        # Whether it is safe only under a condition.
        self.may_fail: bool = divides or op == "load" or any(x.may_fail for x in operands)

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", True)
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("floordiv", True)
    __mod__, __rmod__ = _binary("floormod"), _binary("floormod", True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __and__, __rand__ = _binary("bitand"), _binary("bitand", True)
    __or__, __ror__ = _binary("bitor"), _binary("bitor", True)
    __xor__, __rxor__ = _binary("bitxor"), _binary("bitxor", True)
    __lshift__, __rlshift__ = _binary("shl"), _binary("shl", True)
    __rshift__, __rrshift__ = _binary("shr"), _binary("shr", True)
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")

    def __eq__(self, other: ExprLike) -> PrimExpr:  # type: ignore[override]
        return apply("eq", self, other)

    def __ne__(self, other: ExprLike) -> PrimExpr:  # type: ignore[override]
        return apply("ne", self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> PrimExpr:
        return (
            PrimExpr("neg", self.dtype, [self])
            if dtypes.is_float(self.dtype)
            else convert(0, self.dtype) - self
        )

    def __pos__(self) -> PrimExpr:
        return self

    def __abs__(self) -> PrimExpr:
        if self.kind == Kind.INDEX:
            return apply("max", self, -self)
        has_sign = dtypes.limits(self.dtype)[0] < 0
        return PrimExpr("abs", self.dtype, [self]) if has_sign else self

    def __invert__(self) -> PrimExpr:
        ones = dtypes.limits(self.dtype)[1] if dtypes.is_unsigned(self.dtype) else -1
        return self ^ Const(ones, self.dtype)

    def __bool__(self) -> bool:
        raise TypeError(
            "an expression has no truth until the program runs: use T.if_then_else, T.max, "
            "T.min, T.all or T.any"
        )

    def __index__(self) -> int:
        number = as_int(self)
        if number is None:
            raise TypeError(f"{self!r} is not a constant integer")
        return number

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.operands)) if self.size < 64 else '...'})"

    def astype(self, dtype: object) -> PrimExpr:
        return cast(self, dtype)

    def equal(self, other: ExprLike) -> PrimExpr:
        return self == other

    def same_as(self, other: object) -> bool:
        return self is other


def _is_signed(dtype: str) -> bool:
    return dtypes.is_integer(dtype) and not dtypes.is_unsigned(dtype)


class Const(PrimExpr):
    def __init__(self, value: float, dtype: str) -> None:
        super().__init__("const", dtype, kind=Kind.PLAIN if _is_signed(dtype) else Kind.DATA)
        if dtypes.is_float(dtype):
            value = float(value)
        else:
            value = bool(value) if dtype == "bool" else int(value)
        if not dtypes.holds(dtype, value):
            raise ValueError(f"{value} is outside the range of {dtype}")
        self.value = self.constant = value

    def __repr__(self) -> str:
        return repr(self.value)


class Var(PrimExpr):
    """A parameter, a size, a loop's variable, a block's iterator, or a name for a value."""

    name: str

    def __init__(self, name: str, dtype: object = "int32", _kind: Kind = Kind.INDEX) -> None:
        dtype = dtypes.normalize(dtype)
        super().__init__("var", dtype, kind=_kind if _is_signed(dtype) else Kind.DATA)
        self.name = name

    def __repr__(self) -> str:
        return self.name or "<size>"


class Load(PrimExpr):
    def __init__(self, buffer: Buffer, indices: Sequence[PrimExpr]) -> None:
        super().__init__("load", buffer.dtype, indices)
        self.buffer = buffer

    def __repr__(self) -> str:
        return f"{self.buffer.name}[{', '.join(map(repr, self.operands))}]"


class Checked(PrimExpr):
    """`value`, once `condition` holds. Otherwise the call fails, with `shown` in the message."""

    def __init__(
        self, value: PrimExpr, condition: PrimExpr, message: str, shown: Sequence[PrimExpr]
    ) -> None:
        super().__init__("check", value.dtype, [value, condition, *shown])
        self.message, self.may_fail = message, True


class Region:
    """`A[i, 0:n]`. A side that is None is that of the buffer."""

    def __init__(
        self, buffer: Buffer, spans: Sequence[tuple[PrimExpr | None, PrimExpr | None]]
    ) -> None:
        self.buffer, self.spans = buffer, spans


class Buffer:
    """A dense array of a program."""

    def __init__(
        self, shape: object, dtype: object = "float32", name: str = "", scope: str = "global"
    ) -> None:
        scope = "shared" if scope == "shared.dyn" else scope
        if scope not in ("global", "shared", "local"):
            raise ValueError(f"the scope {scope!r} is not supported: use global, shared or local")
        self.shape = tuple(map(to_size, shape if isinstance(shape, list | tuple) else [shape]))
        self.dtype, self.name, self.scope = dtypes.normalize(dtype), name, scope

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, list | tuple) else [key]
        if len(parts) != len(self.shape):
            raise IndexError(
                f"{self.name} has {len(self.shape)} dimension(s), and got {len(parts)} subscript(s)"
            )
        if not any(isinstance(part, slice) for part in parts):
            return Load(self, [to_index(part) for part in parts])
        spans: list[tuple[PrimExpr | None, PrimExpr | None]] = []
        for part in parts:
            if not isinstance(part, slice):
                spans.append((to_index(part), to_index(part) + 1))
                continue
            if part.step is not None:
                raise TypeError("a slice with a step is not supported")
            begin, end = (x if x is None else to_index(x) for x in (part.start, part.stop))
            spans.append((begin, end))
        return Region(self, spans)

    def __iter__(self) -> NoReturn:
        raise TypeError("a buffer cannot be iterated: use a loop, and subscripts")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, shape={self.shape}, dtype={self.dtype!r})"


def convert(value: object, like: str | None = None) -> PrimExpr:
    """`value` as an expression. A Python number takes the type `like` if that can hold it."""
    if isinstance(value, PrimExpr) and value._is_number and dtypes.is_float(value.dtype):
        return PrimExpr("cast", like if like and dtypes.is_float(like) else "float32", [value])
    if isinstance(value, PrimExpr):
        return value
    if isinstance(value, np.generic) and value.dtype.name in dtypes.MLIR_TYPES:
        value = value.item()
    if isinstance(value, bool):
        return Const(value, like or "bool")
    if isinstance(value, int):
        choices = [like] if like and like != "bool" else []
        return Const(
            value, next((t for t in [*choices, "int32"] if dtypes.holds(t, value)), "int64")
        )
    if isinstance(value, float):
        return Const(value, like if like and dtypes.is_float(like) else "float32")
    if isinstance(value, Region):
        raise TypeError("a slice is no value: write a loop, and vectorize it")
    if isinstance(value, Buffer):
        if value.shape:
            raise TypeError(f"{value.name} is a buffer, and needs subscripts")
        return Load(value, [])
    raise TypeError(f"expected a number or an expression, and got {type(value).__name__}")


def to_integer(value: object) -> PrimExpr:
    integer = convert(value)
    if not dtypes.is_integer(integer.dtype):
        raise TypeError(f"expected an integer, and got a {integer.dtype}")
    return integer


def to_index(value: object) -> PrimExpr:
    """An unsigned `value` is widened, so that the extent of `range(value, 3)` cannot wrap."""
    index = to_integer(value)
    if not dtypes.is_unsigned(index.dtype):
        return index
    return convert(index.value) if isinstance(index, Const) else cast(index, "index")


def to_size(value: object) -> Any:
    """An int if `value` is constant, and else an expression."""
    size = to_index(value)
    number = as_int(size)
    if number is not None and not 0 <= number < 2**63:
        raise ValueError(f"a size cannot be {number}")
    return size if number is None else number


def to_condition(value: object) -> PrimExpr:
    condition = convert(value)
    return condition if condition.dtype == "bool" else condition != 0


def as_int(expr: PrimExpr) -> int | None:
    """The value of `expr`, if it is made of integer constants."""
    if isinstance(expr, Const):
        return int(expr.value) if dtypes.is_integer(expr.dtype) else None
    if expr.kind != Kind.PLAIN or isinstance(expr, Var):
        return None
    numbers = [as_int(operand) for operand in expr.operands]
    if None in numbers or (expr.op in DIVISIONS and numbers[1] == 0):
        return None
    return numbers[0] if expr.op == "cast" else INDEX_OPS[expr.op](*numbers)  # type: ignore[arg-type]


def walk(expr: PrimExpr) -> Iterator[PrimExpr]:
    """Each part of `expr` once, operands first."""
    seen, pending = set(), [(expr, False)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif id(node) not in seen:
            seen.add(id(node))
            pending += [(node, True), *((operand, False) for operand in reversed(node.operands))]


def cast(value: object, dtype: object) -> PrimExpr:
    """The type "index" computes `value` in its own type, and then makes it an index."""
    if dtype == "index":
        return PrimExpr("to_index", "int64", [convert(value)], Kind.INDEX)
    dtype = dtypes.normalize(dtype)
    expr = convert(value, dtype)
    if expr.dtype == dtype and expr.kind != Kind.INDEX:
        return expr
    if dtype == "bool":
        return expr != 0
    # An int64 is an index by another name, so either way of computing it is right.
    is_same_index = dtype == "int64" and expr.kind != Kind.DATA
    return PrimExpr("cast", dtype, [expr], Kind.PLAIN if is_same_index else Kind.DATA)


def _is_python_int(value: object) -> bool:
    if isinstance(value, PrimExpr):
        return value._is_number and dtypes.is_integer(value.dtype)
    return isinstance(value, int | np.integer)


def _convert_beside_unsigned(number: Any, like: str) -> PrimExpr:
    """A number that `like` does not hold keeps its value, or is refused. It does not wrap."""
    number = number.item() if isinstance(number, np.integer) else number
    if dtypes.holds(like, number):
        return cast(number, like)
    if dtypes.bits(like) == 64:
        raise ValueError(f"{number} is outside the range of {like}")
    return cast(number, "int64")


def _convert_operand(value: object, like: str | None) -> PrimExpr:
    """As in TVM, a Python int is at least an int32, and a float at least a float32."""
    if like and dtypes.is_unsigned(like) and dtypes.bits(like) >= 32 and _is_python_int(value):
        return _convert_beside_unsigned(value, like)
    own = convert(value)
    if like is None:
        return own
    if own._is_number and dtypes.is_integer(own.dtype):
        number: Any = own
        is_small = dtypes.is_float(like) or like == "int64" or dtypes.holds("int32", number)
        return cast(own, dtypes.promote(like, "int32" if is_small else "int64"))
    return convert(value, dtypes.promote(like, own.dtype))


def unify(*values: object, at_least: str | None = None) -> tuple[list[PrimExpr], str, Kind]:
    """`values` in one type, that type, and the kind of an index operation on them."""
    typed = [value for value in values if isinstance(value, PrimExpr) and not value._is_number]
    like = None
    for each in typed:
        like = dtypes.promote(like or each.dtype, each.dtype)
    # Among indices, a symbolic int is one more.
    has_data = any(each.kind == Kind.DATA for each in typed)
    exprs = [
        value
        if isinstance(value, PrimExpr) and value.kind == Kind.INDEX and not has_data
        else _convert_operand(value, like)
        for value in values
    ]
    dtype = exprs[0].dtype
    for expr in exprs:
        dtype = dtypes.promote(dtype, expr.dtype)
    if at_least and (dtype == "bool" or (dtypes.is_float(at_least) and not dtypes.is_float(dtype))):
        dtype = at_least
    kind = max(expr.kind for expr in exprs) if dtypes.is_integer(dtype) else Kind.DATA
    if kind == Kind.INDEX:
        return exprs, dtype, kind
    return [cast(value, dtype) for value in values], dtype, kind


COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
BITWISE = {"bitand", "bitor", "bitxor", "shl", "shr"}


def _raise_integer(base: PrimExpr, exponent: int | None) -> PrimExpr:
    if exponent is None or not 0 <= exponent <= 64:
        raise TypeError("an integer's exponent must be a constant from 0 to 64: or cast to a float")
    return functools.reduce(operator.mul, [base] * exponent) if exponent else convert(1)


def apply(op: str, lhs: object, rhs: object) -> PrimExpr:
    """A binary operator, with TVM's rules for types."""
    if op == "pow" and not dtypes.is_float(unify(lhs, rhs)[1]):
        return _raise_integer(convert(lhs), as_int(convert(rhs)))
    takes_flags = op in ("eq", "ne", "bitand", "bitor", "bitxor")
    operands, dtype, kind = unify(lhs, rhs, at_least=None if takes_flags else "int32")
    if op in COMPARISONS:
        return PrimExpr(op, "bool", operands)
    if dtypes.is_float(dtype):
        if op in BITWISE or op == "ceildiv":
            raise TypeError(f"this operator needs integers, and got a {dtype}")
        a, b = operands
        if op in ("floordiv", "truncdiv"):
            return PrimExpr("floor" if op == "floordiv" else "trunc", dtype, [a / b])
        if op == "floormod":
            return a - a // b * b
        return PrimExpr("fmod" if op == "truncmod" else op, dtype, operands)
    if op == "div":
        raise TypeError("`/` on integers is ambiguous: use `//`, or cast one side to a float")
    if op in DIVISIONS and as_int(operands[1]) == 0:
        raise ZeroDivisionError("division by zero")
    if op not in INDEX_OPS and kind == Kind.PLAIN:
        kind = Kind.DATA
    return PrimExpr(op, dtype, operands, kind)


def divide_indices(op: str, lhs: object, rhs: object) -> PrimExpr:
    a, b = to_index(lhs), to_index(rhs)
    if (divisor := as_int(b)) is not None:
        return apply(op.replace("index", "floor"), a, max(divisor, 1))
    return PrimExpr(op, dtypes.promote(a.dtype, b.dtype), [a, b], Kind.INDEX)


def select(condition: object, if_true: object, if_false: object, is_lazy: bool) -> PrimExpr:
    operands, dtype, kind = unify(if_true, if_false)
    return PrimExpr(
        "if" if is_lazy else "select",
        dtype,
        [to_condition(condition), *operands],
        Kind.INDEX if kind == Kind.INDEX else Kind.DATA,
    )


def logical(op: str, lhs: object, rhs: object) -> PrimExpr:
    """`and` or `or`. As in Python, the right side runs only if it is needed."""
    first, second = to_condition(lhs), to_condition(rhs)
    if not second.may_fail:
        return apply(f"bit{op}", first, second)
    return select(first, second, False, True) if op == "and" else select(first, True, second, True)
