"""Symbolic sizes.

JAX computes a size on tensors of `i32`. Here it is a polynomial in the sizes of the arguments,
so that equal ones are seen to be equal, and is written as arithmetic on `index`.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from .builder import Op, Value

# No shape or padding has more elements.
_MAX_ELEMENTS = 64
_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_ELEMENTWISE_NAMES = """
    abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros divide
    erf exponential exponential_minus_one floor imag is_finite log log_plus_one logistic maximum
    minimum multiply negate not or popcnt power real reduce_precision remainder round_nearest_afz
    round_nearest_even rsqrt select shift_left shift_right_arithmetic shift_right_logical sign
    sine sqrt subtract tan tanh xor
"""
ELEMENTWISE = frozenset(_ELEMENTWISE_NAMES.split())
_SAME_SHAPE = ELEMENTWISE | {"dynamic_update_slice", "reverse", "scatter", "sort"}


class _Variable:
    _serials = itertools.count()

    def __init__(self, emit: Callable[[], Value]) -> None:
        self.emit = emit
        self.serial = next(self._serials)


_Terms: TypeAlias = dict[tuple[_Variable, ...], int]


class Polynomial:
    """A size that is no constant. Each term is a product of variables, with its coefficient."""

    def __init__(self, terms: _Terms) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return self.terms == _get_terms(other) if isinstance(other, int | Polynomial) else False

    def __add__(self, other: Size) -> Size:
        return _add_up([*self.terms.items(), *_get_terms(other).items()])

    def __mul__(self, other: Size) -> Size:
        return _add_up(
            (tuple(sorted(own + others, key=lambda variable: variable.serial)), m * n)
            for own, m in self.terms.items()
            for others, n in _get_terms(other).items()
        )

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: Size) -> Size:
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__


Size: TypeAlias = int | Polynomial


def _get_terms(size: Size) -> _Terms:
    return size.terms if isinstance(size, Polynomial) else {(): size}


def _add_up(terms: Iterable[tuple[tuple[_Variable, ...], int]]) -> Size:
    sums: _Terms = {}
    for product, coefficient in terms:
        sums[product] = sums.get(product, 0) + coefficient
    sums = {product: coefficient for product, coefficient in sums.items() if coefficient}
    return Polynomial(sums) if any(sums) else sums.get((), 0)


def _make_variable(emit: Callable[[], Value]) -> Size:
    return Polynomial({(_Variable(emit),): 1})


def from_index(value: Value) -> Size:
    return _make_variable(lambda: value)


def to_value(size: Size) -> Value:
    """Writes the ops that compute `size`."""
    terms = []
    for product, coefficient in _get_terms(size).items():
        factors = [variable.emit() for variable in product]
        factors += [b.constant(coefficient)] if coefficient != 1 or not factors else []
        terms.append(functools.reduce(lambda x, y: b.emit("arith.muli", x, y), factors))
    return functools.reduce(lambda x, y: b.emit("arith.addi", x, y), terms)


def hoist(size: Size) -> Size:
    """`size`, computed here and not in the body that will use it."""
    return size if isinstance(size, int) else from_index(to_value(size))


def apply(name: str, left: Size, right: Size) -> Size:
    return from_index(b.emit(name, to_value(left), to_value(right)))


def divide(size: Size, count: int) -> Size:
    if isinstance(size, int):
        return size // count
    return size if count == 1 else apply("arith.floordivsi", size, count)


def is_at_most(left: Size, right: Size) -> Value:
    """In the form that the vectorizer turns into a mask."""
    return b.compare("sge", to_value(right - left), b.constant(0))


def multiply(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def measure(tensor: Value) -> list[Size]:
    def get_dim(dim: int) -> Size:
        return _make_variable(lambda: b.emit("tensor.dim", tensor, b.constant(dim)))

    return [get_dim(d) if n == b.DYNAMIC else n for d, n in enumerate(b.get_shape(tensor))]


def _load(tensor: Value) -> list[Size]:
    def get_element(at: Sequence[int]) -> Size:
        return _make_variable(
            lambda: b.to_index(b.extract(tensor, [*map(b.constant, at)]), b.is_unsigned(tensor))
        )

    return [*map(get_element, itertools.product(*map(range, b.get_shape(tensor))))]


def _may_hold_sizes(tensor: Value) -> bool:
    return (
        isinstance(tensor.type.element_type, ir.IntegerType | ir.IndexType)
        and tensor.type.has_static_shape
        and math.prod(b.get_shape(tensor)) <= _MAX_ELEMENTS
    )


class Sizes:
    """The shapes of tensors, and the elements of those that hold sizes.

    It knows values by their addresses, so none may be erased while it is in use.
    """

    def __init__(self, ops: Sequence[Op], are_from_jax: bool) -> None:
        self.are_from_jax = are_from_jax
        self._shapes: dict[Value, list[Size]] = {}
        self._elements: dict[Value, list[Size]] = {}
        # What is computed from data may wrap, so sums and products do not look into it.
        self._data: set[Value] = set()
        tensors = [r for op in ops for r in op.results if isinstance(r.type, ir.RankedTensorType)]
        if not all(tensor.type.has_static_shape for tensor in tensors):
            self._follow(ops)

    def get_shape(self, tensor: Value) -> list[Size]:
        if tensor not in self._shapes:
            self._shapes[tensor] = measure(tensor)
        return list(self._shapes[tensor])

    def get_elements(self, tensor: Value) -> list[Size]:
        if tensor not in self._elements:
            self._elements[tensor] = _load(tensor)
            self._data.add(tensor)
        return list(self._elements[tensor])

    def get_requested_shape(self, result: Value, shape: Value) -> list[Size]:
        """The elements of `shape`, but for the sizes that the type of `result` has."""
        return _prefer_static(result, self.get_elements(shape))

    def get_slice_sizes(self, gather: Op) -> list[Size]:
        if len(gather.operands) == 3:
            return self.get_elements(gather.operands[2])
        return list(b.get_integers(gather, "slice_sizes"))

    def _follow(self, ops: Sequence[Op]) -> None:
        is_at_start = True
        for op in ops:
            name = op.name.partition(".")[2]
            if is_at_start and name == "custom_call":
                self._learn_equality(op)
            if op.name == "scf.for" and self.are_from_jax:
                self._follow_carried(op)
            if not op.results or not isinstance(op.results[0].type, ir.RankedTensorType):
                continue
            result = op.results[0]
            if not result.type.has_static_shape:
                is_at_start = False
                if shape := self._infer_shape(op, name):
                    self._shapes |= {each: _prefer_static(each, shape) for each in op.results}
            elif _may_hold_sizes(result):
                self._infer_elements(op, name, result)

    def _follow_carried(self, loop: Op) -> None:
        """In JAX, what a loop carries keeps its shape."""
        carried = list(loop.regions[0].blocks[0].arguments)[1:]
        for start, *same in zip(list(loop.operands)[3:], carried, loop.results, strict=True):
            if isinstance(start.type, ir.RankedTensorType):
                self._shapes |= dict.fromkeys(same, self.get_shape(start))

    def _learn_equality(self, call: Op) -> None:
        """JAX first asserts that each further size of an argument is what its symbols say."""
        if call.attributes["call_target_name"].value != "shape_assertion":
            return
        test = b.get_maker(call.operands[0], "stablehlo.compare")
        dim = b.get_maker(test.operands[0], "stablehlo.get_dimension_size") if test else None
        if test and dim and b.get_direction(test) == "EQ" and call.parent.name == "func.func":
            shape = self.get_shape(dim.operands[0])
            shape[b.get_integer(dim, "dimension")] = self.get_elements(test.operands[1])[0]
            self._shapes[dim.operands[0]] = _prefer_static(dim.operands[0], shape)

    def _infer_elements(self, op: Op, name: str, result: Value) -> None:
        if name == "get_dimension_size":
            shape = self.get_shape(op.operands[0])
            self._elements[result] = [shape[b.get_integer(op, "dimension")]]
            return
        if name == "shape_of":
            self._elements[result] = self.get_shape(op.operands[0])
            return
        if op.name == "stablehlo.constant":
            if isinstance(op.attributes["value"], ir.DenseIntElementsAttr):
                self._elements[result] = list(b.get_integers(op, "value"))
            return
        if not op.name.startswith("stablehlo.") or op.regions or not op.operands:
            return
        if not all(map(_may_hold_sizes, op.operands)):
            return
        parts = [*map(self.get_elements, op.operands)]
        has_data = not self._data.isdisjoint(op.operands)
        is_wide = all(str(x.type.element_type) in ("i32", "i64") for x in [*op.operands, result])
        if name == "reshape" or (name == "concatenate" and b.get_integer(op, "dimension") == 0):
            elements = [element for part in parts for element in part]
        elif name == "broadcast_in_dim" and len(parts[0]) == 1:
            elements = parts[0] * math.prod(b.get_shape(result))
        elif name == "convert" and is_wide and not has_data:
            elements = parts[0]
        elif name in _ARITHMETIC and is_wide and not has_data:
            elements = [*map(_ARITHMETIC[name], *parts)]
        else:
            elements = _load(result)
        self._elements[result] = elements
        if has_data:
            self._data.add(result)

    def _infer_shape(self, op: Op, name: str) -> list[Size] | None:
        if not op.name.startswith(("stablehlo.", "chlo.")) or not op.operands:
            return None
        if name in ("dynamic_broadcast_in_dim", "dynamic_reshape", "dynamic_iota"):
            return self.get_elements(op.operands[-1])
        shape = self.get_shape(op.operands[0])
        if name == "transpose":
            return [shape[dim] for dim in b.get_integers(op, "permutation")]
        if name == "reduce":
            return _drop(shape, b.get_integers(op, "dimensions"))
        if name == "concatenate":
            dim = b.get_integer(op, "dimension")
            shape[dim] = sum(self.get_shape(part)[dim] for part in op.operands)
            return shape
        if name == "dot_general":
            dims = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
            return [
                *(shape[dim] for dim in dims.lhs_batching_dimensions),
                *_drop(shape, dims.lhs_batching_dimensions + dims.lhs_contracting_dimensions),
                *_drop(
                    self.get_shape(op.operands[1]),
                    dims.rhs_batching_dimensions + dims.rhs_contracting_dimensions,
                ),
            ]
        if name == "real_dynamic_slice":
            parts = zip(
                measure(op.result), *map(self.get_elements, list(op.operands)[1:]), strict=True
            )
            return [end - start if step == 1 else own for own, start, end, step in parts]
        if name in ("gather", "dynamic_gather"):
            return self._infer_gather(op)
        if name in ("select", "clamp"):
            return self.get_shape(op.operands[1])
        return shape if name in _SAME_SHAPE else None

    def _infer_gather(self, op: Op) -> list[Size]:
        dims = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
        window = _drop(
            self.get_slice_sizes(op), dims.collapsed_slice_dims + dims.operand_batching_dims
        )
        shape = _drop(self.get_shape(op.operands[1]), [dims.index_vector_dim])
        for dim, size in zip(dims.offset_dims, window, strict=True):
            shape.insert(dim, size)
        return shape


def _drop(shape: Sequence[Size], dims: Sequence[int]) -> list[Size]:
    return [size for dim, size in enumerate(shape) if dim not in dims]


def _prefer_static(tensor: Value, shape: Sequence[Size]) -> list[Size]:
    return [x if n == b.DYNAMIC else n for n, x in zip(b.get_shape(tensor), shape, strict=True)]
