"""Softmax, and normalization."""

import math
from collections.abc import Sequence
from typing import Any

from ... import te
from ..._front import dtypes
from ..._graph.trace import active
from .._arguments import require_rank, require_shape, to_axes, to_dtype, to_int, to_sizes
from .._registry import Random, Sample, define
from .._stages import At, Rows, convert, read, tabulate, widen
from .layout import reshape

# In a row this short, no element is far enough from the mean to cost a digit.
_SHORT_ROW = 128

_SOFTMAX_SAMPLES = [
    Sample(Random(3, 70, low=-30, high=30), -1),
    Sample(Random(2, 5, 19), 1, dtype="float32"),
    Sample(Random(2, 0), 1),
]


def _shift(name: str, input: te.Tensor, dim: int, dtype: object) -> tuple[Rows, te.Tensor, str]:
    """The rows; `input` less the greatest of its row; and the type of the result."""
    wanted = input.dtype if dtype is None else to_dtype(dtype)
    if not dtypes.is_float(wanted):
        raise TypeError(f"dtype is {wanted}, and must be a float")
    rows, wide = Rows(input.shape, to_axes(dim, input.ndim)), widen(wanted)
    given = convert(f"{name}_cast", input, wanted)
    top = rows.reduce(f"{name}_max", lambda at: read(given, at), wide, te.max, -math.inf)
    shifted = tabulate(
        f"{name}_shift", input.shape, lambda at: read(given, at) - top[rows.get_row(at)], wide
    )
    return rows, shifted, wanted


@define(samples=_SOFTMAX_SAMPLES, benchmark=Sample(Random(1024, 1024), -1))
def softmax(input: te.Tensor, dim: int, *, dtype: object = None) -> te.Tensor:
    """`exp(input)`, scaled so that it sums to 1 along `dim`."""
    rows, shifted, wanted = _shift("softmax", input, dim, dtype)
    powers = tabulate("softmax_exp", input.shape, lambda at: te.exp(shifted[at]), shifted.dtype)
    sums = rows.reduce("softmax_sum", lambda at: powers[at], powers.dtype)
    shares = tabulate("softmax_share", rows.shape, lambda at: 1 / sums[at], sums.dtype)
    return tabulate(
        "softmax", input.shape, lambda at: powers[at] * shares[rows.get_row(at)], wanted
    )


@define(samples=_SOFTMAX_SAMPLES, benchmark=Sample(Random(1024, 1024), -1))
def log_softmax(input: te.Tensor, dim: int, *, dtype: object = None) -> te.Tensor:
    """The logarithm of `softmax`."""
    rows, shifted, wanted = _shift("log_softmax", input, dim, dtype)
    sums = rows.reduce("log_softmax_sum", lambda at: te.exp(shifted[at]), shifted.dtype)
    logs = tabulate("log_softmax_log", rows.shape, lambda at: te.log(sums[at]), sums.dtype)
    return tabulate(
        "log_softmax", input.shape, lambda at: shifted[at] - logs[rows.get_row(at)], wanted
    )


class _Statistics:
    """Of each row, in two passes: the mean of squares less the squared mean would cancel."""

    def __init__(
        self, name: str, input: te.Tensor, axes: Sequence[int], eps: Any, centers: bool = True
    ) -> None:
        rows, wide = Rows(input.shape, axes), widen(input.dtype)
        # A short row waits for each division, and this one does not depend on the row.
        share = te.const(1, wide) / te.cast(rows.length, wide)
        self._input, self._centers, self.rows = input, centers, rows
        pivot = tabulate(f"{name}_pivot", rows.shape, self._choose_pivot, wide)
        sums = rows.reduce(
            f"{name}_sum", lambda at: read(input, at) - pivot[rows.get_row(at)], wide
        )
        self.mean = tabulate(
            f"{name}_mean", rows.shape, lambda at: sums[at] * share + pivot[at], wide
        )

        def square(at: At) -> Any:
            deviation = self._center(at)
            return deviation * deviation

        self.squares = rows.reduce(f"{name}_squares", square, wide)
        self._scale = tabulate(
            f"{name}_scale",
            rows.shape,
            lambda at: te.rsqrt(self.squares[at] * share + te.cast(eps, wide)),
            wide,
        )

    def _choose_pivot(self, row: At) -> Any:
        """What the sum is taken from, so that the mean of a flat row is exactly its element.

        It is the first element if the middle one is like that, and else 0: an outlier would swamp
        the other terms, if those are many.
        """
        rows = self.rows
        if rows.length == 0:
            return 0
        first = read(self._input, rows.merge(row, tuple(0 for _ in rows.extents)))
        if isinstance(rows.length, int) and rows.length <= _SHORT_ROW:
            return first
        middle = read(self._input, rows.merge(row, tuple(size // 2 for size in rows.extents)))
        return te.Select(abs(first - middle) * 2 < abs(first), first, te.const(0, first.dtype))

    def _center(self, at: At) -> Any:
        element = read(self._input, at)
        return element - self.mean[self.rows.get_row(at)] if self._centers else element

    def normalize(self, at: At) -> Any:
        return self._center(at) * self._scale[self.rows.get_row(at)]


def _adjust(value: Any, at: At, weight: te.Tensor | None, bias: te.Tensor | None) -> Any:
    value = value if weight is None else value * read(weight, at, value.dtype)
    return value if bias is None else value + read(bias, at, value.dtype)


def _normalize_last(
    name: str, input: te.Tensor, shape: Any, weight: Any, bias: Any, eps: Any, centers: bool
) -> te.Tensor:
    sizes = to_sizes(shape, "normalized_shape")
    if not sizes or input.shape[-len(sizes) :] != sizes:
        raise ValueError(f"normalized_shape is {sizes}, and must end input's shape, {input.shape}")
    require_shape("weight", weight, sizes)
    require_shape("bias", bias, sizes)
    rows = _Statistics(name, input, range(input.ndim - len(sizes), input.ndim), eps, centers)
    return tabulate(
        name, input.shape, lambda at: _adjust(rows.normalize(at), at, weight, bias), input.dtype
    )


@define(
    samples=[
        Sample(Random(2, 3, 70), (70,), Random(70), Random(70)),
        Sample(Random(3, 4, 5, low=50, high=60), (4, 5), eps=0.1),
    ],
    benchmark=Sample(Random(1024, 768), (768,), Random(768), Random(768)),
)
def layer_norm(
    input: te.Tensor,
    normalized_shape: Sequence[int],
    weight: te.Tensor | None = None,
    bias: te.Tensor | None = None,
    eps: float = 1e-5,
) -> te.Tensor:
    """Gives the last dimensions a mean of 0 and a variance of 1, and then scales and shifts."""
    return _normalize_last("layer_norm", input, normalized_shape, weight, bias, eps, True)


@define(
    samples=[Sample(Random(2, 3, 70), (70,), Random(70)), Sample(Random(3, 4, 5), (4, 5), eps=0.1)],
    benchmark=Sample(Random(1024, 768), (768,), Random(768)),
)
def rms_norm(
    input: te.Tensor,
    normalized_shape: Sequence[int],
    weight: te.Tensor | None = None,
    eps: float | None = None,
) -> te.Tensor:
    """Divides the last dimensions by their root mean square, and then scales.

    The default `eps` is the epsilon of the type that it computes in.
    """
    eps = (2.0**-52 if input.dtype == "float64" else 2.0**-23) if eps is None else eps
    return _normalize_last("rms_norm", input, normalized_shape, weight, None, eps, False)


@define(
    samples=[Sample(Random(2, 6, 5, 7), 3, Random(6), Random(6)), Sample(Random(3, 8), 1, eps=0.1)],
    benchmark=Sample(Random(2, 256, 32, 32), 32, Random(256), Random(256)),
)
def group_norm(
    input: te.Tensor,
    num_groups: int,
    weight: te.Tensor | None = None,
    bias: te.Tensor | None = None,
    eps: float = 1e-5,
) -> te.Tensor:
    """Normalizes each group of channels of each item. `input` is `N, C, ...`."""
    require_rank("input", input, 2)
    groups, channels = to_int(num_groups, "num_groups", 1), int(input.shape[1])
    if channels % groups:
        raise ValueError(
            f"num_groups is {groups}, which does not divide input's {channels} channels"
        )
    require_shape("weight", weight, [channels])
    require_shape("bias", bias, [channels])
    width = channels // groups
    apart = reshape(input, (input.shape[0], groups, width, *input.shape[2:]))
    rows = _Statistics("group_norm", apart, range(2, apart.ndim), eps)

    def element(at: At) -> Any:
        return _adjust(rows.normalize(at), (at[1] * width + at[2],), weight, bias)

    result: te.Tensor = reshape(
        tabulate("group_norm", apart.shape, element, input.dtype), input.shape
    )
    return result


def _blend(name: str, old: te.Tensor, totals: te.Tensor, count: Any, momentum: Any) -> None:
    share = te.cast(momentum, totals.dtype)

    def element(at: At) -> Any:
        new = totals[at] / te.cast(count, totals.dtype)
        return read(old, at, totals.dtype) * (1 - share) + new * share

    trace = active.get()
    if not trace:
        raise ValueError(f"{name} is updated in place, which a tensor of te cannot be")
    trace.update(old, tabulate(name, old.shape, element, old.dtype), name)


_RUNNING = Random(5), Random(5, low=0.5)


@define(
    samples=[
        Sample(Random(2, 5, 3, 7), *_RUNNING, Random(5), Random(5)),
        Sample(Random(4, 5), *_RUNNING, eps=0.1),
        Sample(Random(2, 5, 3, 7), *_RUNNING, Random(5), Random(5), training=True, momentum=0.3),
        Sample(Random(6, 5), None, None, training=True),
    ],
    benchmark=Sample(Random(4, 64, 56, 56), Random(64), Random(64, low=1), Random(64), Random(64)),
)
def batch_norm(
    input: te.Tensor,
    running_mean: te.Tensor | None,
    running_var: te.Tensor | None,
    weight: te.Tensor | None = None,
    bias: te.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> te.Tensor:
    """Normalizes each channel of `N, C, ...`, by the running statistics.

    With `training` it takes those of `input`, and updates the running ones in place. In a graph,
    those must then be arguments.
    """
    require_rank("input", input, 2)
    channels, wide = input.shape[1:2], widen(input.dtype)
    vectors = {"running_mean": running_mean, "running_var": running_var}
    for name, vector in (vectors | {"weight": weight, "bias": bias}).items():
        require_shape(name, vector, channels)

    if training:
        rows = _Statistics("batch_norm", input, [0, *range(2, input.ndim)], eps)
        if rows.rows.length == 1:
            raise ValueError(f"input has shape {input.shape}: training needs two values a channel")
        if running_mean is not None and rows.rows.length != 0:
            _blend("running_mean", running_mean, rows.mean, 1, momentum)
        if running_var is not None and rows.rows.length != 0:
            _blend("running_var", running_var, rows.squares, rows.rows.length - 1, momentum)

        def element(at: At) -> Any:
            return _adjust(rows.normalize(at), at[1:2], weight, bias)

        return tabulate("batch_norm", input.shape, element, input.dtype)

    if running_mean is None or running_var is None:
        raise ValueError("running_mean and running_var are needed, unless training is true")

    def get_scale(at: At) -> Any:
        return _adjust(te.rsqrt(read(running_var, at, wide) + te.cast(eps, wide)), at, weight, None)

    scale = tabulate("batch_norm_scale", channels, get_scale, wide)

    def apply(at: At) -> Any:
        centered = read(input, at) - read(running_mean, at[1:2], wide)
        return _adjust(centered, at[1:2], scale, bias)

    return tabulate("batch_norm", input.shape, apply, input.dtype)
