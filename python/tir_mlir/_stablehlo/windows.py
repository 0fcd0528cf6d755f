"""Sliding windows: pooling and its gradient, and cumulative sums."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlib.mlir import ir

from . import builder as b
from . import composites, stages
from .builder import Op, Value
from .sizes import Size, Sizes, apply, divide, hoist, is_at_most, measure, to_value

# For any width: a scan of `f16` or `bf16` is kept in `f32`.
_FLOAT_COMBINERS = {
    "add(x0, x1)": "arith.addf",
    "multiply(x0, x1)": "arith.mulf",
    "maximum(x0, x1)": "arith.maximumf",
    "minimum(x0, x1)": "arith.minimumf",
}


@dataclass
class Window:
    """How a window slides along one dimension."""

    size: Size
    stride: int = 1
    low: Size = 0
    high: Size = 0
    base_dilation: int = 1
    dilation: int = 1

    def count(self, padded: Size) -> Size:
        """Its number of positions."""
        if self.size == 1 and self.stride == 1:
            return padded
        room = padded - stages.dilate(self.size, self.dilation) + self.stride
        if isinstance(room, int):
            return max(room // self.stride, 0)
        count = room if self.stride == 1 else apply("arith.floordivsi", room, self.stride)
        return stages.clamp_to_zero(count)

    def subscript(self, position: str, offset: str) -> str:
        return f"{position} * {self.stride} + {offset} * {self.dilation}"


def make_windows(
    sizes: Sequence[Size],
    strides: Sequence[Size],
    base_dilations: Sequence[Size],
    dilations: Sequence[Size],
    padding: Sequence[Size],
) -> list[Window]:
    """What is empty has its default."""
    windows = []
    for dim, size in enumerate(sizes):
        stride, base, dilation = (
            each[dim] if each else 1 for each in (strides, base_dilations, dilations)
        )
        if not (isinstance(stride, int) and isinstance(base, int) and isinstance(dilation, int)):
            raise b.Unsupported("a stride or a dilation is symbolic; export with a number for it")
        low, high = padding[2 * dim : 2 * dim + 2] or (0, 0)
        windows.append(Window(size, stride, low, high, base, dilation))
    return windows


def pad_for_windows(tensor: Value, padding: Value, windows: Sequence[Window]) -> Value:
    low, high = [each.low for each in windows], [each.high for each in windows]
    return stages.pad(tensor, padding, low, high, [each.base_dilation - 1 for each in windows])


def _get_counts(result: Value, padded: Value, windows: Sequence[Window]) -> list[Size]:
    parts = zip(b.get_shape(result), measure(padded), windows, strict=True)
    return [window.count(size) if n == b.DYNAMIC else n for n, size, window in parts]


def _slide(windows: Sequence[Window]) -> tuple[list[str], stages.Operand]:
    """The subscripts of a padded input, and an operand that only gives the loops of the window."""
    long = [dim for dim, window in enumerate(windows) if window.size != 1]
    offsets = dict(zip(long, stages.name_loops(len(long), len(windows)), strict=True))
    at = [window.subscript(f"d{dim}", offsets.get(dim, "0")) for dim, window in enumerate(windows)]
    extents = stages.empty([windows[dim].size for dim in long], b.integer_type(8))
    return at, (extents, list(offsets.values()))


def _pool(op: Op, windows: Sequence[Window], reducer: Op) -> list[Value]:
    count = len(op.results)
    operands = list(op.operands)
    starts = [*map(b.extract, operands[count : 2 * count])]
    padded = [
        pad_for_windows(b.signless(x), start, windows)
        for x, start in zip(operands, starts, strict=False)
    ]
    shape = _get_counts(op.results[0], padded[0], windows)
    at, extents = _slide(windows)
    return stages.generic(
        "reduce_window",
        [*((tensor, at) for tensor in padded), extents],
        [(stages.fill(shape, start), stages.name_loops(len(shape))) for start in starts],
        len(shape) + len(extents[1]),
        lambda x: b.on_scalars(reducer)(x[count + 1 :] + x[:count]),
    )


def _reduce_windows(op: Op, sizes: Sizes, windows: Sequence[Window], reducer: Op) -> list[Value]:
    """JAX writes a cumulative sum as a window that is as long as the row."""
    moving = [(dim, window) for dim, window in enumerate(windows) if window != Window(1)]
    if len(op.results) != 1 or len(moving) != 1:
        return _pool(op, windows, reducer)
    dim, window = moving[0]
    is_reversed = window == Window(window.size, high=window.size - 1)
    length = sizes.get_shape(op.operands[0])[dim]
    spare = window.size - length
    is_forward = window == Window(window.size, low=window.size - 1)
    # The start is taken to be the identity, as XLA takes it.
    if not (is_forward or is_reversed) or (isinstance(spare, int) and spare < 0):
        return _pool(op, windows, reducer)
    operand = b.signless(op.operands[0])
    is_complex = isinstance(operand.type.element_type, ir.ComplexType)
    if is_complex and b.spell(reducer.regions[0].blocks[0]) != ["add(x0, x1)"]:
        return _pool(op, windows, reducer)

    def scan() -> list[Value]:
        if not is_complex:
            return [_scan(operand, dim, is_reversed, reducer)]
        type = b.tensor_type(b.get_shape(operand), operand.type.element_type.element_type)
        parts = [b.emit(f"stablehlo.{part}", operand, type=type) for part in ("real", "imag")]
        sums = [_scan(part, dim, is_reversed, reducer) for part in parts]
        return [b.emit("stablehlo.complex", *sums, type=operand.type)]

    if isinstance(spare, int):
        return scan()
    return b.choose(
        is_at_most(length, window.size),
        [operand.type],
        scan,
        lambda: [b.conform(_pool(op, windows, reducer)[0], operand.type)],
    )


def _scan(operand: Value, dim: int, is_reversed: bool, reducer: Op) -> Value:
    element = wide = operand.type.element_type
    if isinstance(element, ir.FloatType) and element.width < 32:
        wide = ir.F32Type.get()

    def combine(x: list[Value]) -> Sequence[Value]:
        name = _FLOAT_COMBINERS.get("".join(b.spell(reducer.regions[0].blocks[0])))
        if name and isinstance(element, ir.FloatType):
            return [b.emit(name, *x)]
        if wide == element:
            return b.on_scalars(reducer)(x)
        (total,) = b.on_scalars(reducer)([b.emit("arith.truncf", each, type=element) for each in x])
        return [b.emit("arith.extf", total, type=wide)]

    scan = b.create(
        "tir_graph.scan", [operand], [operand.type], 1, dimension=dim, reverse=is_reversed
    )
    composites.fill_region(scan.regions[0], [wide] * 2, wide, combine)
    result: Value = scan.result
    return result


def convert_reduce_window(op: Op, sizes: Sizes) -> list[Value]:
    names = ["window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding"]
    windows = make_windows(*(b.get_integers(op, name) for name in names))
    return _reduce_windows(op, sizes, windows, op)


def convert_dynamic_reduce_window(op: Op, sizes: Sizes) -> list[Value]:
    windows = make_windows(*map(sizes.get_elements, list(op.operands)[-5:]))
    return _reduce_windows(op, sizes, windows, b.get_called_computation(op))


def _select(op: Op, windows: Sequence[Window], extents: Sequence[int]) -> Value:
    """The element that each window selects, by its number in the window; or -1."""
    operand, start, rank = b.signless(op.operands[0]), b.extract(op.operands[2]), len(windows)
    whole, padded = (
        [*map(hoist, measure(operand))],
        pad_for_windows(operand, start, windows),
    )
    shape = _get_counts(op.operands[1], padded, windows)
    at, loops = _slide(windows)
    none = b.constant(-1, b.integer_type(32))

    def body(x: list[Value]) -> list[Value]:
        element, _, best, chosen = x
        number: Size = 0
        flags, offsets = [], map(stages.get_loop, range(rank, 2 * rank))
        for dim, window in enumerate(windows):
            offset = next(offsets) if window.size != 1 else 0
            number = number * extents[dim] + offset
            index = stages.get_loop(dim) * window.stride + offset - window.low
            flags += [is_at_most(0, index)] if window.low != 0 else []
            flags += [is_at_most(index + 1, whole[dim])] if window.high != 0 else []
        keeps = b.conjoin([b.compare("ne", chosen, none), *b.on_scalars(op)([best, element])])
        takes = b.conjoin([*flags, b.emit("arith.xori", keeps, b.constant(1, keeps.type))])
        own = b.emit("arith.index_cast", to_value(number), type=none.type)
        return [
            b.emit("arith.select", takes, element, best),
            b.emit("arith.select", takes, own, chosen),
        ]

    outputs = [(stages.fill(shape, each), stages.name_loops(rank)) for each in (start, none)]
    return stages.generic("select", [(padded, at), loops], outputs, rank + len(loops[1]), body)[1]


def convert_select_and_scatter(op: Op, sizes: Sizes) -> list[Value]:
    """Each element gathers from the windows that cover it, so nothing is scattered."""
    extents = b.get_integers(op, "window_dimensions")
    strides, padding = b.get_integers(op, "window_strides"), b.get_integers(op, "padding")
    windows, rank = make_windows(extents, strides, [], [], padding), len(extents)
    lows, highs = (padding or [0] * 2 * rank)[::2], (padding or [0] * 2 * rank)[1::2]
    start, none = b.extract(op.operands[2]), b.constant(-1, b.integer_type(32))

    covers = [math.ceil(n / window.stride) for n, window in zip(extents, windows, strict=True)]
    long = [dim for dim, count in enumerate(covers) if count != 1]
    loops = dict(zip(long, stages.name_loops(len(long), rank), strict=True))
    before, after, at = [], [], []
    for dim, window in enumerate(windows):
        before.append(covers[dim] - 1 + max(-(lows[dim] // window.stride), 0))
        after.append(
            0 if window == Window(1) else covers[dim] + max(-(highs[dim] // window.stride), 0)
        )
        first = f"(d{dim} + {lows[dim]}) floordiv {window.stride} + {before[dim] - covers[dim] + 1}"
        at.append(f"{first} + {loops.get(dim, 0)}")
    inputs: list[stages.Operand] = [
        (stages.pad(b.signless(op.operands[1]), start, before, after, [0] * rank), at),
        (stages.pad(_select(op, windows, extents), none, before, after, [0] * rank), at),
        (stages.empty([covers[dim] for dim in long], b.integer_type(8)), list(loops.values())),
    ]

    def body(x: list[Value]) -> list[Value]:
        update, chosen, _, total = x
        number: Size = 0
        flags = []
        for dim, window in enumerate(windows):
            index = stages.get_loop(dim) + lows[dim]
            offset = index - divide(index, window.stride) * window.stride
            if dim in long:
                offset += (
                    covers[dim] - 1 - stages.get_loop(rank + long.index(dim))
                ) * window.stride
            if extents[dim] % window.stride:
                flags.append(is_at_most(offset + 1, extents[dim]))
            number = number * extents[dim] + offset
        own = b.emit("arith.index_cast", to_value(number), type=none.type)
        is_chosen = b.conjoin([*flags, b.compare("eq", chosen, own)])
        return [b.emit("arith.select", is_chosen, *b.on_scalars(op, 1)([total, update]), total)]

    output = (stages.fill(sizes.get_shape(op.operands[0]), start), stages.name_loops(rank))
    return stages.generic("scatter_selected", inputs, [output], rank + len(long), body)
