"""Telling PyTorch's autograd what compiled code does, so that no gradient is silently wrong."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ._exchange import get_torch


@functools.cache
def _get_function() -> Any:
    def forward(context: Any, result: Any, *sources: Any) -> Any:
        context.mark_dirty(result)
        return result

    def backward(context: Any, *gradients: Any) -> NoReturn:
        raise RuntimeError(
            "tir_mlir computed this tensor from one that requires grad, and has no gradient for "
            "it. Detach that one, or call under torch.no_grad()"
        )

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("TirMlir", (sys.modules["torch"].autograd.Function,), methods)


def note_result(result: Any, sources: Sequence[Any]) -> None:
    """Make a `backward` through `result` raise. Raises where PyTorch forbids a write to it."""
    if result.is_floating_point():
        _get_function().apply(result, *(each for each in sources if each is not result))


def note_write(array: Any) -> None:
    """Call it before the write. The new elements count as having no gradient."""
    tensor = getattr(array, "_torch_tensor", array)
    if torch := get_torch(tensor):
        if tensor.requires_grad and torch.is_grad_enabled():
            note_result(tensor, [])
        torch.autograd.graph.increment_version(tensor)


def requires_grad(array: Any) -> bool:
    return bool(get_torch(array)) and array.requires_grad


def find_sources(operands: Sequence[Any], reached: Sequence[Any], derives: bool) -> list[Any]:
    """The tensors that require grad, and that `operands` may be made from.

    With `derives`, an operand may have been computed from what is `reached`.
    """
    given = [each for each in operands if requires_grad(each)]
    # What is computed under `no_grad` does not show where it came from.
    is_hidden = derives and "torch" in sys.modules and not sys.modules["torch"].is_grad_enabled()
    return [each for each in reached if (given or is_hidden) and requires_grad(each)] or given
