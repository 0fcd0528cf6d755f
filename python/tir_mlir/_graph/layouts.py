"""Reading an array that is not dense where it lies."""

from typing import Any, NamedTuple

from .. import te
from .arrays import Description


class Layout(NamedTuple):
    """A dense buffer of `shape` that holds the array, from `start` elements past its first."""

    shape: tuple[Any, ...]
    start: int = 0
    # The array's dimensions in the order of the buffer's, if it is a permutation of that.
    order: tuple[int, ...] = ()
    # Or else its strides, in a buffer of one dimension.
    strides: tuple[int, ...] = ()

    @classmethod
    def of(cls, array: Description) -> "Layout":
        shape, strides = array.shape, array.strides
        if not strides:
            return cls(shape)
        order, step = sorted(range(len(shape)), key=lambda dim: -strides[dim]), 1
        for dim in reversed(order):
            if shape[dim] != 1 and strides[dim] != step:
                spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
                start = sum(min(span, 0) for span in spans)
                return cls((sum(map(abs, spans)) + 1,), start, strides=strides)
            step *= shape[dim]
        return cls(tuple(shape[dim] for dim in order), order=tuple(order))

    def view(self, buffer: te.Tensor, shape: tuple[Any, ...]) -> te.Tensor:
        def read(*at: Any) -> Any:
            if self.order:
                return buffer[tuple(at[dim] for dim in self.order)]
            return buffer[
                sum(i * stride for i, stride in zip(at, self.strides, strict=True)) - self.start
            ]

        view: te.Tensor = te.compute(shape, read, "view") if self.order or self.strides else buffer
        return view


# For each input that is not dense and is read where it lies, by its position.
Layouts = dict[int, Layout]
