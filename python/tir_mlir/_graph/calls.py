"""The arguments of one call, sorted into arrays, numbers and the rest."""

import enum
import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._front import dtypes
from ..te import Tensor
from . import arrays, trees
from .values import Value


class Input(NamedTuple):
    # The parameter that it is, or is in; and its own name.
    parameter: str
    name: str
    array: Any
    description: arrays.Description
    # That of its first size.
    slot: int


@dataclass
class Example:
    """Stands for an array, in a call that is compiled for and not run."""

    description: arrays.Description


def name_arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[tuple[str, Any]]:
    """In the order given. Raises TypeError if they do not fit."""
    bound = signature.bind(*args, **kwargs).arguments
    names: list[str] = []
    for name, value in bound.items():
        is_rest = signature.parameters[name].kind == inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}[{place}]" for place in range(len(value))] if is_rest else [name]
    return [*zip(names, args, strict=False), *kwargs.items()]


def _is_fixed(leaf: object) -> bool:
    """Whether it is a value that a capture can rely on."""
    kinds = bool | int | str | type | enum.Enum | np.dtype
    is_dtype = type(leaf).__module__ == "torch" and type(leaf).__name__ == "dtype"
    return leaf is None or leaf is ... or isinstance(leaf, kinds) or is_dtype


class Call:
    """Each size of an array, and each number, has a slot in `values`."""

    def __init__(
        self, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.args, self.kwargs = args, kwargs
        self.inputs: list[Input] = []
        self.values: list[Any] = []
        self.slot_names: list[str] = []
        self.sizes: set[int] = set()
        # For each leaf: an `Input`, the slot of a number, or a list that holds anything else.
        self.leaves: list[Input | int | list[Any]] = []
        array_parameters = {x.name for x in signature.parameters.values() if x.annotation is Tensor}
        kinds = [
            self._add(parameter, name, leaf, parameter in array_parameters)
            for parameter, argument in name_arguments(signature, args, kwargs)
            for name, leaf in trees.iterate(argument, parameter)
        ]
        for other in self.inputs[1:]:
            first = self.inputs[0]
            if other.description.device != first.description.device:
                raise ValueError(
                    f"{other.name} is on {other.description.get_place()}, and {first.name} on "
                    f"{first.description.get_place()}"
                )
        # Calls that agree in this differ only in their slots, their strides and their elements.
        self.family: Hashable = trees.get_form((args, kwargs)), tuple(kinds)

    def get_examples(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, with an `Example` for each array."""
        leaves = [leaf for _, leaf in trees.iterate((self.args, self.kwargs))]
        for position, kind in enumerate(self.leaves):
            if isinstance(kind, Input):
                leaves[position] = Example(kind.description._replace(address=0))
        args, kwargs = trees.replace((self.args, self.kwargs), leaves)
        return args, kwargs

    def _add(self, parameter: str, name: str, leaf: Any, is_array: bool) -> object:
        if isinstance(leaf, np.generic):
            leaf = np.asarray(leaf) if is_array else leaf.item()
        if type(leaf) is float or (type(leaf) is int and dtypes.holds("int64", leaf)):
            self.leaves.append(len(self.values))
            self.values.append(leaf)
            self.slot_names.append(name)
            return type(leaf)
        if _is_fixed(leaf):
            self.leaves.append([leaf])
            return type(leaf), leaf
        if isinstance(leaf, Value):
            raise ValueError(f"{name} is a traced value from a capture that has ended")
        description = leaf.description if isinstance(leaf, Example) else arrays.describe(leaf, name)
        if description is None:
            raise TypeError(
                f"{name} is of the type {type(leaf).__name__}; an argument can be an array, a "
                "number, a string, a dtype, None, or a tuple, list or dict of those"
            )
        self.inputs.append(Input(parameter, name, leaf, description, len(self.values)))
        self.leaves.append(self.inputs[-1])
        for dim, size in enumerate(description.shape):
            self.sizes.add(len(self.values))
            self.values.append(size)
            self.slot_names.append(f"{name}_{dim}")
        return description.dtype, len(description.shape), description.device
