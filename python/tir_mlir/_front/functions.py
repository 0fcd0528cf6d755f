"""The functions on expressions that `T`, `te` and `tir` offer."""

import builtins
import functools
import math
from collections.abc import Callable

from . import dtypes, expr
from .expr import Const, ExprLike, PrimExpr

__all__ = [
    "And",
    "Cast",
    "Div",
    "FloatImm",
    "FloorDiv",
    "FloorMod",
    "IntImm",
    "Max",
    "Min",
    "Mod",
    "Not",
    "Or",
    "Select",
    "abs",
    "acos",
    "acosh",
    "all",
    "any",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cast",
    "ceil",
    "ceildiv",
    "clz",
    "const",
    "copysign",
    "cos",
    "cosh",
    "div",
    "erf",
    "exp",
    "exp2",
    "exp10",
    "expm1",
    "fabs",
    "floor",
    "floordiv",
    "floormod",
    "fma",
    "fmax",
    "fmin",
    "fmod",
    "hypot",
    "if_then_else",
    "indexdiv",
    "indexmod",
    "infinity",
    "isfinite",
    "isinf",
    "isnan",
    "likely",
    "log",
    "log1p",
    "log2",
    "log10",
    "max",
    "max_value",
    "min",
    "min_value",
    "nearbyint",
    "popcount",
    "pow",
    "power",
    "reinterpret",
    "round",
    "round_away",
    "rsqrt",
    "shift_left",
    "shift_right",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
    "truncdiv",
    "truncmod",
]  # fmt: skip

Unary = Callable[[ExprLike], PrimExpr]
Binary = Callable[[ExprLike, ExprLike], PrimExpr]


def _on_floats(op: str, *values: object) -> PrimExpr:
    operands, dtype, _ = expr.unify(*values, at_least="float32")
    return PrimExpr(op, dtype, operands)


def _unary(op: str) -> Unary:
    # Older printers of TVM pass the result's dtype.
    def function(x: ExprLike, dtype: object = None) -> PrimExpr:
        return _on_floats(op, x)

    function.__name__ = function.__qualname__ = op
    return function


def _rounding(op: str) -> Unary:
    def function(x: ExprLike, dtype: object = None) -> PrimExpr:
        value = expr.convert(x)
        return _on_floats(op, value) if dtypes.is_float(value.dtype) else value

    function.__name__ = function.__qualname__ = op
    return function


def _binary(op: str, build: Callable[..., PrimExpr] = expr.apply) -> Binary:
    def function(a: ExprLike, b: ExprLike, dtype: object = None) -> PrimExpr:
        return build(op, a, b)

    function.__name__ = function.__qualname__ = op
    return function


def _on_bits(op: str) -> Unary:
    def function(x: ExprLike) -> PrimExpr:
        value = expr.to_integer(x)
        return PrimExpr(op, value.dtype, [value])

    return function


exp, exp2, expm1, erf, sqrt, rsqrt = map(_unary, ["exp", "exp2", "expm1", "erf", "sqrt", "rsqrt"])
log, log2, log10, log1p = map(_unary, ["log", "log2", "log10", "log1p"])
sin, cos, tan, asin, acos, atan = map(_unary, ["sin", "cos", "tan", "asin", "acos", "atan"])
sinh, cosh, tanh = map(_unary, ["sinh", "cosh", "tanh"])
asinh, acosh, atanh = map(_unary, ["asinh", "acosh", "atanh"])
floor, ceil, trunc = map(_rounding, ["floor", "ceil", "trunc"])
# A tie goes to the even side, as in NumPy; or else away from zero, as in C.
round = nearbyint = _rounding("roundeven")
round_away = _rounding("round")
popcount, clz = _on_bits("ctpop"), _on_bits("ctlz")
atan2, copysign = _binary("atan2", _on_floats), _binary("copysign", _on_floats)
fmax, fmin = _binary("fmax", _on_floats), _binary("fmin", _on_floats)
fmod = truncmod = _binary("truncmod")
truncdiv, ceildiv = _binary("truncdiv"), _binary("ceildiv")
floordiv, floormod = _binary("floordiv"), _binary("floormod")
pow = power = _binary("pow")
shift_left, shift_right = _binary("shl"), _binary("shr")
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ["bitand", "bitor", "bitxor"])


def max(a: ExprLike, b: ExprLike, *more: ExprLike) -> PrimExpr:
    """The greatest. As in NumPy, it is NaN if any is."""
    return functools.reduce(functools.partial(expr.apply, "max"), more, expr.apply("max", a, b))


def min(a: ExprLike, b: ExprLike, *more: ExprLike) -> PrimExpr:
    """The least. As in NumPy, it is NaN if any is."""
    return functools.reduce(functools.partial(expr.apply, "min"), more, expr.apply("min", a, b))


def abs(x: ExprLike, dtype: object = None) -> PrimExpr:
    return builtins.abs(expr.convert(x))


fabs = abs


def div(a: ExprLike, b: ExprLike) -> PrimExpr:
    """Division as in C: integers round toward zero."""
    _, dtype, _ = expr.unify(a, b)
    return expr.apply("div" if dtypes.is_float(dtype) else "truncdiv", a, b)


Div, Mod, FloorDiv, FloorMod, Max, Min = div, truncmod, floordiv, floormod, max, min


def indexdiv(a: ExprLike, b: ExprLike) -> PrimExpr:
    """`a // b` for a positive `b`. Any other counts as 1, and so it suits the analyses."""
    return expr.divide_indices("indexdiv", a, b)


def indexmod(a: ExprLike, b: ExprLike) -> PrimExpr:
    """`a % b`, with `b` as in `indexdiv`."""
    return expr.divide_indices("indexmod", a, b)


def fma(a: ExprLike, b: ExprLike, c: ExprLike) -> PrimExpr:
    return _on_floats("fma", a, b, c)


def exp10(x: ExprLike) -> PrimExpr:
    (exponent,), _, _ = expr.unify(x, at_least="float32")
    return pow(10, exponent)


def sigmoid(x: ExprLike, dtype: object = None) -> PrimExpr:
    return 1 / (1 + exp(-expr.convert(x)))


def hypot(a: ExprLike, b: ExprLike) -> PrimExpr:
    """Scaled, so that the squares cannot overflow."""
    (x, y), _, _ = expr.unify(a, b, at_least="float32")
    large, small = max(abs(x), abs(y)), min(abs(x), abs(y))
    ratio = Select((small == large), 1, small / large)
    return large * sqrt(1 + ratio * ratio)


def isnan(x: ExprLike, dtype: object = None) -> PrimExpr:
    value = expr.convert(x)
    return PrimExpr("isnan", "bool", [value]) if dtypes.is_float(value.dtype) else const(False)


def isinf(x: ExprLike) -> PrimExpr:
    return abs(x) == math.inf


def isfinite(x: ExprLike) -> PrimExpr:
    return abs(x) < math.inf


def bitwise_not(x: ExprLike) -> PrimExpr:
    return ~expr.convert(x)


def likely(condition: ExprLike, dtype: object = None) -> PrimExpr:
    return expr.to_condition(condition)


def if_then_else(cond: ExprLike, t: ExprLike, f: ExprLike, dtype: object = None) -> PrimExpr:
    """Computes only the side that is chosen, so that the other may be out of bounds."""
    return expr.select(cond, t, f, is_lazy=True)


def Select(condition: ExprLike, true_value: ExprLike, false_value: ExprLike) -> PrimExpr:
    """Computes both sides."""
    return expr.select(condition, true_value, false_value, is_lazy=False)


def all(first: ExprLike, *more: ExprLike) -> PrimExpr:
    return functools.reduce(functools.partial(expr.logical, "and"), more, expr.to_condition(first))


def any(first: ExprLike, *more: ExprLike) -> PrimExpr:
    return functools.reduce(functools.partial(expr.logical, "or"), more, expr.to_condition(first))


And, Or = all, any


def Not(condition: ExprLike) -> PrimExpr:
    return ~expr.to_condition(condition)


def Cast(dtype: object, value: ExprLike) -> PrimExpr:
    return expr.cast(value, dtype)


def cast(value: ExprLike, dtype: object) -> PrimExpr:
    return expr.cast(value, dtype)


def reinterpret(dtype: object, value: ExprLike) -> PrimExpr:
    """The bits of `value` as a `dtype`."""
    source, name = expr.convert(value), dtypes.normalize(dtype)
    if dtypes.bits(source.dtype) != dtypes.bits(name):
        raise TypeError(f"a {source.dtype} and a {name} differ in size")
    if dtypes.is_integer(source.dtype) and dtypes.is_integer(name) and source.dtype != name:
        return expr.cast(expr.cast(source, source.dtype), name)
    return source if source.dtype == name else PrimExpr("bitcast", name, [source])


def const(value: float, dtype: object = None) -> PrimExpr:
    return expr.convert(value) if dtype is None else Const(value, dtypes.normalize(dtype))


def IntImm(dtype: object, value: int) -> PrimExpr:
    return const(value, dtype)


def FloatImm(dtype: object, value: float) -> PrimExpr:
    return const(value, dtype)


def min_value(dtype: object) -> PrimExpr:
    """The least finite value."""
    return const(dtypes.limits(dtypes.normalize(dtype))[0], dtype)


def max_value(dtype: object) -> PrimExpr:
    """The greatest finite value."""
    return const(dtypes.limits(dtypes.normalize(dtype))[1], dtype)


def infinity(dtype: object) -> PrimExpr:
    return const(math.inf, dtype)
