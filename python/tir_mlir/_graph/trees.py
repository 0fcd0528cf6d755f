"""Nested tuples, lists, dicts and slices, and the leaves in them."""

from collections.abc import Callable, Iterator
from typing import Any

from .symbols import get_hint


def _open(tree: Any) -> list[tuple[str, Any]] | None:
    """The children, each with the suffix for its name. bindings/Dispatcher.cpp has this order."""
    if isinstance(tree, tuple | list):
        return [(f"[{position}]", child) for position, child in enumerate(tree)]
    if isinstance(tree, dict):
        return [(f"[{key!r}]", child) for key, child in tree.items()]
    if isinstance(tree, slice):
        return [(f".{part}", getattr(tree, part)) for part in ("start", "stop", "step")]
    return None


def iterate(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf, with what Python would call it."""
    children = _open(tree)
    if children is None:
        yield name, tree
    for suffix, child in children or []:
        yield from iterate(child, name + suffix)


def convert(function: Callable[[Any], Any], tree: Any) -> Any:
    """A like tree, of what `function` makes of each leaf."""
    children = _open(tree)
    if children is None:
        return function(tree)
    parts = [convert(function, child) for _, child in children]
    if isinstance(tree, dict):
        return dict(zip(map(get_hint, tree), parts, strict=True))
    if isinstance(tree, slice) or hasattr(tree, "_fields"):
        return type(tree)(*parts)
    return parts if isinstance(tree, list) else tuple(parts)


def replace(tree: Any, leaves: list[Any]) -> Any:
    remaining = iter(leaves)
    return convert(lambda _: next(remaining), tree)


def get_form(tree: Any) -> object:
    """It is equal for trees that differ only in their leaves."""
    children = _open(tree)
    if children is None:
        return None
    return type(tree), tuple((suffix, get_form(child)) for suffix, child in children)
