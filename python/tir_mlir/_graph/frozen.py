"""One snapshot of what a function reaches, from which all its versions are captured."""

import contextlib
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core, runtime
from ..runtime._autograd import find_sources
from ..runtime._exchange import get_torch
from . import arrays, spans
from .constants import Constant, Constants
from .reach import SCALARS, Edge, Reach
from .rebuild import rebuild
from .recorder import Recorder, pause
from .weights import Operand, Weights


@dataclass
class _Saved:
    """An array, as it was."""

    # A `Constant`; or for a kind of array that is not known here, one of that kind.
    held: Any
    # For a tensor of PyTorch's or ours, an empty one that is like it.
    like: Any = None

    def is_in(self, array: Any) -> bool:
        description = spans.describe(array)
        if description is None or not isinstance(self.held, Constant):
            return False
        return self.held.equals(arrays.to_numpy(array, description))

    def restore(self) -> Any:
        if not isinstance(self.held, Constant):
            return copy.deepcopy(self.held)
        if self.like is None:
            return self.held.elements.copy()
        if torch := get_torch(self.like):
            return torch.from_dlpack(runtime.Tensor(self.held.elements.copy())).to(self.like.device)
        return runtime.tensor(self.held.elements, self.like.device)


# What a pickle holds: the names that the walk follows, and the arrays and numbers by their paths.
Contents = tuple[set[str], dict[tuple[Edge, ...], Any]]


class Frozen(Weights):
    """The first capture takes the snapshot.

    A later one runs on copies of whatever has changed since, and of all that leads there.
    """

    is_frozen = True

    def __init__(self, function: Callable[..., Any], constants: Constants) -> None:
        super().__init__(function)
        self.watch = _core.Watch()
        self.watch.sources = self.sources
        self._constants = constants
        self._reach: Reach | None = None
        self._saved: dict[int, _Saved] = {}
        self._recorder: Recorder | None = None
        self._pending: Contents | None = None

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._reach or self._pending:
            with pause():
                return self._thaw()(*args, **kwargs)
        with Recorder(follows_arrays=False) as self._recorder:
            return self.function(*args, **kwargs)

    def settle(self, operands: Sequence[Operand], has_scalars: bool, device: int) -> None:
        if self._reach is None:
            assert self._recorder
            routines = [notes.routine for notes in self._recorder.notes.values()]
            self._take(Reach(self.function, routines, looks_ahead=True), operands)
        assert self._reach
        known = set(map(id, self._reach.arrays))
        given = [operand.array for operand in operands]
        derives = has_scalars or not known.issuperset(map(id, given))
        self.add_sources(find_sources(given, self._reach.arrays, derives))

    def _take(self, reach: Reach, operands: Sequence[Operand]) -> None:
        copies = {spans.describe(operand.array): operand.copy for operand in operands}
        for array in reach.arrays:
            description, like = spans.describe(array), None
            # What cannot be copied is left as it is. No operator takes it.
            with contextlib.suppress(BufferError, RuntimeError, TypeError):
                if get_torch(array):
                    like = array.detach().new_empty(0)
                elif isinstance(array, runtime.Tensor):
                    like = runtime.empty((0,), array.dtype, array.device)
                if description and (like is not None or isinstance(array, np.ndarray)):
                    held = copies.get(description) or self._constants.copy(
                        arrays.to_numpy(array, description)
                    )
                    self._saved[id(array)] = _Saved(held, like)
                elif like is None:
                    self._saved[id(array)] = _Saved(copy.deepcopy(array))
        self._reach, self._recorder = reach, None

    def _thaw(self) -> Any:
        """The function, on the state of the snapshot."""
        reach = self._get_reach()
        restored = {
            id(array): self._saved[id(array)].restore()
            for array in reach.arrays
            if id(array) in self._saved and not self._saved[id(array)].is_in(array)
        }
        return rebuild(reach, self.function, restored)

    def _get_reach(self) -> Reach:
        if self._pending:
            (names, leaves), self._pending = self._pending, None
            reach = Reach(self.function, [], looks_ahead=True, names=names)
            saved: dict[int, _Saved] = {}
            for node in reach.nodes.values():
                for edge, child in node.children.items():
                    leaf = leaves.get((*node.path, edge), child)
                    if isinstance(leaf, _Saved) and id(child) in map(id, reach.arrays):
                        saved[id(child)] = leaf
                    else:
                        node.children[edge] = leaf.restore() if isinstance(leaf, _Saved) else leaf
            self._take(reach, [])
            self._saved |= saved
        assert self._reach
        return self._reach

    def get_contents(self) -> Contents | None:
        """None before the snapshot is taken."""
        if self._reach is None:
            return self._pending
        return self._reach.names, {
            (*node.path, edge): self._saved.get(id(child), child)
            for node in self._reach.nodes.values()
            for edge, child in node.children.items()
            if id(child) in self._saved or type(child) in SCALARS or isinstance(child, np.generic)
        }

    def set_contents(self, contents: Contents) -> None:
        """The walk waits for the first capture, since a pickle may be only partly loaded now."""
        self._pending = contents
