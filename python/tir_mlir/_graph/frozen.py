"""One snapshot of what a function reaches, from which all its versions are captured."""

import bisect
import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core, runtime
from ..runtime._autograd import find_sources
from ..runtime._exchange import get_torch
from ..runtime._tensor import allocate_aligned
from . import arrays, spans
from .constants import Constant, in_memory_order
from .reach import SCALARS, Edge, Reach
from .rebuild import rebuild
from .recorder import Recorder, pause
from .weights import Operand, Weights


class _Copies:
    """The copies that a capture has made of operands that are dense in the CPU's memory."""

    def __init__(self, operands: Sequence[Operand]) -> None:
        dense = [
            each
            for each in operands
            if each.description.device == arrays.CPU and each.copy.size
            if each.order or not each.description.strides
        ]
        dense.sort(key=lambda each: (each.description.address, -each.copy.size))
        self._addresses = [each.description.address for each in dense]
        self._copies = [each.copy for each in dense]

    def cover(self, elements: NDArray[Any]) -> list[Constant]:
        """Constants that hold `elements`, one after the other.

        So an array whose parts are the weights of several layers is not copied once more.
        """
        if not elements.flags.c_contiguous:
            return [Constant.of(elements)]
        flat, begin, done, parts = elements.reshape(-1), elements.ctypes.data, 0, []
        first, last = (bisect.bisect_left(self._addresses, begin + x) for x in (0, flat.nbytes))
        for address, part in zip(
            self._addresses[first:last], self._copies[first:last], strict=True
        ):
            start, rest = divmod(address - begin, flat.itemsize)
            if part.dtype == flat.dtype and not rest and done <= start <= flat.size - part.size:
                parts += [Constant.of(flat[done:start]), part] if done < start else [part]
                done = start + part.size
        if not parts:
            return [Constant.of(elements)]
        return [*parts, Constant.of(flat[done:])] if done < flat.size else parts


@dataclass
class _Saved:
    """An array of a kind that is not known here, as it was."""

    held: Any

    def is_in(self, array: Any) -> bool:
        return False

    def restore(self) -> Any:
        return copy.deepcopy(self.held)


@dataclass
class _SavedElements(_Saved):
    """An array, as it was. `held` has its elements in the order of memory, as `Constant`s."""

    # As `in_memory_order` gives them.
    shape: tuple[int, ...]
    order: tuple[int, ...]
    # For a tensor of PyTorch's or ours, an empty one that is like it.
    like: Any

    def _cut(self, dense: NDArray[Any]) -> Iterator[tuple[Constant, NDArray[Any]]]:
        flat = dense.reshape(-1)
        for part in self.held:
            yield part, flat[: part.size].reshape(part.shape)
            flat = flat[part.size :]

    def is_in(self, array: Any) -> bool:
        description = spans.describe(array)
        if description is None:
            return False
        dense, order = in_memory_order(arrays.to_numpy(array, description))
        is_alike = (dense.shape, order) == (self.shape, self.order)
        return is_alike and all(part.equals(now) for part, now in self._cut(dense))

    def restore(self) -> Any:
        dense = allocate_aligned(self.shape, self.held[0].dtype)
        for part, room in self._cut(dense):
            room[...] = part.get(arrays.CPU)
        axes = np.argsort(self.order).tolist() or list(range(dense.ndim))
        if self.like is None:
            return dense.transpose(axes)
        if torch := get_torch(self.like):
            return torch.from_dlpack(runtime.Tensor(dense)).to(self.like.device).permute(axes)
        return runtime.tensor(dense.transpose(axes), self.like.device)


# What a pickle holds: the names that the walk follows, and the arrays and numbers by their paths.
Contents = tuple[set[str], dict[tuple[Edge, ...], Any]]


class Frozen(Weights):
    """The first capture takes the snapshot.

    A later one runs on copies of whatever has changed since, and of all that leads there.
    """

    is_frozen = True

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.watch = _core.Watch()
        self.watch.sources = self.sources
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
        copies = _Copies(operands)
        for array in reach.arrays:
            description, like = spans.describe(array), None
            # What cannot be copied is left as it is. No operator takes it.
            with contextlib.suppress(BufferError, RuntimeError, TypeError):
                if get_torch(array):
                    like = array.detach().new_empty(0)
                elif isinstance(array, runtime.Tensor):
                    like = runtime.empty((0,), array.dtype, array.device)
                if description and (like is not None or isinstance(array, np.ndarray)):
                    dense, order = in_memory_order(arrays.to_numpy(array, description))
                    parts = copies.cover(dense)
                    self._saved[id(array)] = _SavedElements(parts, dense.shape, order, like)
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
