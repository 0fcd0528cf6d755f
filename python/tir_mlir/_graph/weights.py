"""How a compiled function gets the arrays that it closes over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .arrays import Description, to_numpy
from .constants import Constant, in_memory_order


@dataclass(eq=False)
class Operand:
    """An array that an operator was given in a capture, and that is no argument."""

    array: Any
    description: Description
    # What it held then, as `in_memory_order` gives it. So `w` and `w.T` have one copy.
    copy: Constant
    order: tuple[int, ...]
    is_in_place: bool = False

    @classmethod
    def of(cls, array: Any, description: Description) -> "Operand":
        dense, order = in_memory_order(to_numpy(array, description))
        return cls(array, description, Constant.of(dense), order)

    def is_unchanged(self) -> bool:
        return self.copy.equals(in_memory_order(to_numpy(self.array, self.description))[0])


class Weights:
    """For a function that reaches nothing that changes: an operator of the library."""

    # Whether the code may take its weights for constants.
    is_frozen = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        # The compiled versions are good while it holds.
        self.watch: _core.Watch | None = None
        # The watch shares this list.
        self.sources: list[Any] = []

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the function, in a capture."""
        return self.function(*args, **kwargs)

    def settle(self, operands: Sequence[Operand], has_scalars: bool, device: int) -> None:
        """Choose which operands of that run are read in place. `has_scalars` is of NumPy's."""

    def add_sources(self, tensors: Sequence[Any]) -> None:
        """Have each result count as computed from these tensors, which require grad."""
        self.sources[:] = {id(each): each for each in [*self.sources, *tensors]}.values()

    def conclude(self) -> bool:
        """End the capture, which holds no operand now. False if earlier ones are out of date."""
        return True

    def forget(self) -> None:
        """No earlier capture is in use any more."""
