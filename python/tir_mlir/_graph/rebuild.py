"""A function that sees what another once saw. The user's own objects stay as they are."""

import collections
import functools
import types
from collections import defaultdict
from typing import Any

from .reach import CONTAINERS, PARTS, SCALARS, Node, Reach
from .values import locate


def _has_changed(reach: Reach, node: Node) -> bool:
    if not node.children and not isinstance(node.subject, CONTAINERS):
        return False
    now = reach.find_children(node.subject)
    return list(now) != list(node.children) or any(
        now[edge] is not child for edge, child in node.children.items()
    )


def _find_outdated(reach: Reach, restored: dict[int, Any]) -> set[int]:
    """The objects that have changed, and all that lead to one."""
    parents = defaultdict(list)
    for key, node in reach.nodes.items():
        for child in node.children.values():
            if type(child) not in SCALARS:
                parents[id(child)].append(key)
    pending = [*restored, *(key for key, node in reach.nodes.items() if _has_changed(reach, node))]
    outdated = set()
    while pending:
        if (key := pending.pop()) not in outdated:
            outdated.add(key)
            pending += parents[key]
    return outdated


class _Builder:
    """An object is made first and filled later, since objects refer to each other in cycles."""

    def __init__(self, reach: Reach, restored: dict[int, Any]) -> None:
        self._reach, self._made = reach, dict(restored)
        self._outdated = _find_outdated(reach, restored)
        self._unfilled: list[Node] = []

    def build(self, root: object) -> Any:
        made = self._get(root)
        while self._unfilled:
            self._fill(self._unfilled.pop())
        return made

    def _get(self, subject: object) -> Any:
        if id(subject) not in self._outdated:
            return subject
        if id(subject) not in self._made:
            node = self._reach.nodes[id(subject)]
            self._made[id(subject)] = self._make(node)
            self._unfilled.append(node)
        return self._made[id(subject)]

    def _get_all(self, node: Node, how: str) -> list[Any]:
        return [self._get(child) for edge, child in node.children.items() if edge[0] == how]

    def _make(self, node: Node) -> Any:
        old: Any = node.subject
        kind = type(old)
        if kind is types.FunctionType:
            cells = tuple(self._get_all(node, "cell")) or old.__closure__
            new = kind(old.__code__, dict(old.__globals__), old.__name__, old.__defaults__, cells)
            new.__kwdefaults__ = old.__kwdefaults__
            vars(new).update(vars(old))
            return new
        if kind is types.CellType:
            return kind()
        if kind in PARTS:
            return self._make_of_parts(kind, self._get_all(node, "part"))
        if kind is types.MappingProxyType:
            return kind(*self._get_all(node, "hidden"))
        if issubclass(kind, type):
            return self._make_class(old, self._get_all(node, "base"))
        try:
            if any(how == "hidden" for how, _ in node.children):
                raise TypeError("it hides what it holds")
            return self._make_instance(node, *self._get_all(node, "class") or [kind])
        except TypeError as error:
            raise locate(
                RuntimeError,
                "a frozen graph needs another version, and cannot go back to its snapshot: what "
                f"it reaches through a {kind.__name__} has changed ({error})",
            ) from None

    @staticmethod
    def _make_of_parts(kind: type, parts: list[Any]) -> Any:
        if kind is functools.partial:
            return lambda *args, **kwargs: parts[0](*parts[1], *args, **parts[2] | kwargs)
        # For a cache, the function alone will do.
        return parts[0] if PARTS[kind] == ("__wrapped__",) else kind(*parts)

    @staticmethod
    def _make_class(old: type, bases: list[type]) -> type:
        fields = types.GetSetDescriptorType, types.MemberDescriptorType
        space = {name: value for name, value in vars(old).items() if type(value) not in fields}
        return type.__new__(type(old), old.__name__, tuple(bases), space)

    def _make_instance(self, node: Node, kind: Any) -> Any:
        old = node.subject
        base: Any = next(
            each
            for each in kind.__mro__
            if isinstance(vars(each).get("__new__"), types.BuiltinFunctionType)
        )
        if hasattr(kind, "__del__"):
            # It would close what the copy shares with the original.
            kind = type(kind)(kind.__name__, (kind,), {"__del__": lambda self: None})
        is_fixed = issubclass(kind, tuple | frozenset)
        new = base.__new__(kind, *([self._get_all(node, "item")] if is_fixed else []))
        if hasattr(old, "__dict__"):
            vars(new).update(vars(old))
            # One that is new since may hide an attribute of the class.
            for name in (
                self._reach.names & vars(new).keys() if ("class", 0) in node.children else ()
            ):
                del vars(new)[name]
        for name, field in (item for each in type(old).__mro__ for item in vars(each).items()):
            if (
                type(field) is types.MemberDescriptorType
                and hasattr(old, name)
                and name[:2] != "__"
            ):
                object.__setattr__(new, name, getattr(old, name))
        return new

    def _fill(self, node: Node) -> None:
        new = self._made[id(node.subject)]
        for (how, key), old in node.children.items():
            name = str(key)
            if how == "item" and not isinstance(new, tuple | frozenset):
                self._add_item(new, key, self._get(old))
            elif how == "global":
                new.__globals__[name] = self._get(old)
            elif how == "field":
                object.__setattr__(new, name, self._get(old))
            elif how == "attribute" and not isinstance(new, type):
                vars(new)[name] = self._get(old)
            elif how == "attribute" and self._get(old) is not vars(node.subject).get(name, self):
                type.__setattr__(new, name, self._get(old))
            elif how == "hidden" and isinstance(key, str) and id(old) in self._outdated:
                raise locate(
                    RuntimeError,
                    "a frozen graph needs another version, and cannot go back to its snapshot: "
                    f"the module {name} has changed, and is imported inside a function",
                )

    @staticmethod
    def _add_item(container: Any, key: Any, item: Any) -> None:
        if isinstance(container, collections.OrderedDict):
            collections.OrderedDict.__setitem__(container, key, item)
        elif isinstance(container, dict):
            dict.__setitem__(container, key, item)
        elif isinstance(container, set):
            container.add(item)
        else:
            container.append(item)


def rebuild(reach: Reach, root: object, restored: dict[int, Any]) -> Any:
    """`root` as `reach` found it, which is `root` itself if nothing has changed.

    `restored` has, by the id of each array that has changed, one with the old elements.
    """
    return _Builder(reach, restored).build(root)
