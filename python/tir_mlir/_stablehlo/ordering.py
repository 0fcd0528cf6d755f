"""Sort and top-k."""

from __future__ import annotations

from jaxlib.mlir import ir

from . import builder as b
from . import composites
from .builder import Op, Value
from .sizes import Size, Sizes, to_value


def convert_sort(op: Op, sizes: Sizes) -> list[Value]:
    if any(isinstance(x.type.element_type, ir.ComplexType) for x in op.operands):
        raise b.Unsupported("it sorts complex numbers; use `jnp.lexsort` on their parts")
    operands = [*map(b.signless, op.operands)]
    dim = b.get_integer(op, "dimension") if "dimension" in op.attributes else -1
    sort = b.create(
        "tir_graph.sort",
        [operands],
        [x.type for x in operands],
        1,
        dimension=dim % operands[0].type.rank,
    )
    types = [x.type.element_type for x in operands for _ in range(2)]
    composites.fill_region(sort.regions[0], types, b.integer_type(1), b.on_scalars(op))
    return list(sort.results)


def _top_k(op: Op, dim: int, k: Size, **order: bool) -> list[Value]:
    operand = b.signless(op.operands[0])
    dim %= operand.type.rank
    shape: list[object] = [*b.get_shape(operand)]
    static = b.get_shape(op.results[0])[dim]
    shape[dim] = k = k if static == b.DYNAMIC else static
    is_float = isinstance(operand.type.element_type, ir.FloatType)
    top = b.create(
        "tir_graph.top_k",
        [operand, [] if isinstance(k, int) else [to_value(k)]],
        [b.tensor_type(shape, b.get_element_type(result)) for result in op.results],
        dimension=dim,
        is_unsigned=b.is_unsigned(op.operands[0]),
        total_order=is_float,
        **order,
    )
    return list(top.results)


def convert_top_k(op: Op, sizes: Sizes) -> list[Value]:
    """Of CHLO, as a composite or as a custom call."""
    k = (
        sizes.get_elements(op.operands[1])[0]
        if len(op.operands) == 2
        else b.get_shape(op.results[0])[-1]
    )
    return _top_k(op, -1, k)


def convert_approximate_top_k(op: Op, sizes: Sizes) -> list[Value]:
    """It is exact, as XLA's is on a CPU."""
    dim = int(op.attributes["mhlo.backend_config"]["reduction_dim"].value)
    order = b.spell(b.get_called_computation(op).regions[0].blocks[0])
    if (
        len(op.results) != 2
        or not b.is_iota(op.operands[1], dim)
        or order not in (["GT(x0, x1)"], ["LT(x0, x1)"])
    ):
        raise b.Unsupported("it is not what `approx_max_k` or `approx_min_k` makes; use `top_k`")
    k = (
        sizes.get_elements(op.operands[4])[0]
        if "dynamic" in op.attributes["call_target_name"].value
        else b.get_shape(op.results[0])[dim]
    )
    return _top_k(op, dim, k, smallest=order == ["LT(x0, x1)"])
