"""Attention. `query` is `..., L, E`; `key` is `..., S, E`; and `value` is `..., S, V`."""

import math
from typing import Any

from ... import te
from ..._front import dtypes, stages
from ..._front.expr import Kind, Load, Var
from .._arguments import broadcast, require_one_dtype, require_rank, require_shape
from .._registry import AnyTensor, Random, Sample, define, import_torch
from .._stages import At, Rows, convert, read, reduce, tabulate, widen


class _Attention:
    """The arguments, checked. `shape` is that of the scores."""

    def __init__(
        self,
        query: te.Tensor,
        key: te.Tensor,
        value: te.Tensor,
        mask: te.Tensor | None,
        is_causal: bool,
        scale: Any,
        enable_gqa: bool,
    ) -> None:
        self.dtype = require_one_dtype(query=query, key=key, value=value)
        self.wide = wide = widen(self.dtype)
        operands = {"query": query, "key": key, "value": value}
        # For each operand, how many heads of the result share one of its own.
        self._groups = dict.fromkeys(operands.values(), 1)
        batches = {}
        for name, tensor in operands.items():
            require_rank(name, tensor, 3 if enable_gqa else 2)
            batch = tensor.shape[:-2]
            if enable_gqa and batch[-1] != query.shape[-3]:
                own, wanted = int(batch[-1]), int(query.shape[-3])
                if not own or wanted % own:
                    raise ValueError(
                        f"{name} has {own} heads, which do not divide query's {wanted}"
                    )
                self._groups[tensor], batch = wanted // own, (*batch[:-1], wanted)
            batches[f"{name}'s batch"] = batch
        self.batch = broadcast(batches)
        # With these two static, the rules can keep the scores of a few queries in the cache.
        self.depth, self.width = int(query.shape[-1]), int(value.shape[-1])
        self.queries, self.keys = query.shape[-2], key.shape[-2]
        require_shape("key", key, (*key.shape[:-1], self.depth))
        require_shape("value", value, (*value.shape[:-2], self.keys, self.width))
        self.shape = shape = (*self.batch, self.queries, self.keys)
        if mask is not None and mask.dtype not in ("bool", "float32", self.dtype):
            raise TypeError(f"attn_mask is of {mask.dtype}, and must be of bool or {self.dtype}")
        if mask is not None and broadcast({"the scores": shape, "attn_mask": mask.shape}) != shape:
            raise ValueError(f"attn_mask has shape {mask.shape}, and the scores only {shape}")
        self.scale = te.cast(1 / math.sqrt(self.depth or 1) if scale is None else scale, wide)

        self.rows = Rows(shape, [len(shape) - 1])
        self.query, self.key, self.mask, self.is_causal = query, key, mask, is_causal

    def locate(self, tensor: te.Tensor, at: At) -> Load:
        """`at` has the batch and the heads of the result."""
        group = self._groups.get(tensor, 1)
        own = at if group == 1 else (*at[:-3], at[-3] // group, *at[-2:])
        # Only the batch broadcasts.
        batch = read(tensor, own, tensor.dtype).operands[:-2]
        return Load(tensor, [*batch, *own[-2:]])

    def read(self, tensor: te.Tensor, at: At) -> Any:
        return te.cast(self.locate(tensor, at), self.wide)

    def score(self, product: Any, masks: list[Load], at: At) -> Any:
        """`masks` has the element of the mask, if there is one."""
        result = product * self.scale
        for mask in masks:
            is_flag = mask.dtype == "bool"
            result = (
                te.Select(mask, result, -math.inf) if is_flag else result + te.cast(mask, self.wide)
            )
        return te.Select(at[-1] <= at[-2], result, -math.inf) if self.is_causal else result

    def read_mask(self, at: At) -> list[Load]:
        return [] if self.mask is None else [read(self.mask, at, self.mask.dtype)]

    def compute_weights(self) -> te.Tensor:
        """Of each key for each query. A row that is all masked gets zeros."""
        shape, wide, rows = self.shape, self.wide, self.rows

        def term(at: At, k: At) -> Any:
            return self.read(self.query, at[:-1] + k) * self.read(self.key, at[:-2] + at[-1:] + k)

        products = reduce("attention_products", shape, [self.depth], term, wide)
        scores = tabulate(
            "attention_scores",
            shape,
            lambda at: self.score(products[at], self.read_mask(at), at),
            wide,
        )
        top = rows.reduce(
            "attention_max", lambda at: scores[at], wide, te.max, dtypes.limits(wide)[0]
        )
        powers = tabulate(
            "attention_exp", shape, lambda at: te.exp(scores[at] - top[at[:-1]]), wide
        )
        sums = rows.reduce("attention_sum", lambda at: powers[at], wide)
        shares = tabulate(
            "attention_share",
            rows.shape,
            lambda at: te.Select(sums[at] == 0, 0, 1 / sums[at]),
            wide,
        )
        return tabulate("weights", shape, lambda at: powers[at] * shares[at[:-1]], wide)

    def mix(self, name: str, weights: te.Tensor, tensor: te.Tensor) -> te.Tensor:
        """`weights @ tensor`, which has a row for each query."""

        def term(at: At, k: At) -> Any:
            return weights[at[:-1] + k] * self.read(tensor, at[:-2] + k + at[-1:])

        return reduce(name, (*self.shape[:-1], tensor.shape[-1]), [self.keys], term, self.wide)

    def mix_transposed(self, name: str, weights: te.Tensor, tensor: te.Tensor) -> te.Tensor:
        """`weights.mT @ tensor`, which has a row for each key."""

        def term(at: At, k: At) -> Any:
            return weights[at[:-2] + k + at[-2:-1]] * self.read(tensor, at[:-2] + k + at[-1:])

        shape = (*self.batch, self.keys, tensor.shape[-1])
        return reduce(name, shape, [self.queries], term, self.wide)

    def collect(self, name: str, gradient: te.Tensor, like: te.Tensor) -> te.Tensor:
        """Sums over the items and heads that share an element of `like`."""
        sizes = (1,) * (gradient.ndim - like.ndim) + like.shape
        shared = [dim for dim, size in enumerate(sizes[:-2]) if size != self.batch[dim]]
        counts = [self.batch[dim] // sizes[dim] for dim in shared]

        def term(at: At, k: At) -> Any:
            places = [0] * (gradient.ndim - like.ndim) + list(at)
            for dim, count, offset in zip(shared, counts, k, strict=True):
                places[dim] = offset if sizes[dim] == 1 else places[dim] * count + offset
            return gradient[places]

        return convert(
            f"{name}_round", reduce(name, like.shape, counts, term, self.wide), self.dtype
        )


_SAMPLES = [
    Sample(Random(2, 3, 9, 8), Random(2, 3, 19, 8), Random(2, 3, 19, 5)),
    Sample(
        Random(1, 4, 7, 8), Random(1, 2, 9, 8), Random(1, 2, 9, 8), is_causal=True, enable_gqa=True
    ),
    Sample(Random(2, 9, 4), Random(1, 3, 4), Random(1, 3, 4), Random(9, 3, dtype="bool")),
    Sample(Random(5, 4), Random(6, 4), Random(6, 3), Random(1, 6), scale=0.3),
]
_LARGE = Random(1, 12, 512, 64, low=-1, high=1)


@define(samples=_SAMPLES, benchmark=Sample(_LARGE, _LARGE, _LARGE))
def scaled_dot_product_attention(
    query: te.Tensor,
    key: te.Tensor,
    value: te.Tensor,
    attn_mask: AnyTensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> te.Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`.

    A mask of bools keeps the keys where it is true, and a query that keeps none gives zeros. With
    `enable_gqa`, several heads of `query` share one of `key` and `value`. `dropout_p` must be 0.
    """
    if dropout_p != 0:
        raise ValueError(f"dropout_p is {dropout_p}, and only 0 is supported")
    parts = _Attention(query, key, value, attn_mask, is_causal, scale, enable_gqa)
    loops = [Var(f"i{position}") for position in range(len(parts.shape) + 2)]
    *batch, row, column, other, depth = loops
    elements = [
        parts.locate(query, (*batch, row, depth)),
        parts.locate(key, (*batch, other, depth)),
        parts.locate(value, (*batch, other, column)),
    ]
    product, pair = Var("product", parts.wide, Kind.DATA), (*batch, row, other)
    masks = parts.read_mask(pair)
    shape, score = (*parts.shape[:-1], parts.width), parts.score(product, masks, pair)
    return stages.Attention(shape, loops, elements + masks, product, score).outputs[0]


def _backward_in_torch(grad_output: Any, *arguments: Any, **options: Any) -> Any:
    torch = import_torch()
    leaves = [each.detach().requires_grad_() for each in arguments[:3]]
    output = torch.nn.functional.scaled_dot_product_attention(*leaves, *arguments[3:], **options)
    return torch.autograd.grad(output, leaves, grad_output)


@define(
    samples=[
        Sample(Random(*x.args[0].shape[:-1], x.args[2].shape[-1]), *x.args, **x.kwargs)
        for x in _SAMPLES
    ],
    benchmark=Sample(_LARGE, _LARGE, _LARGE, _LARGE),
    reference=_backward_in_torch,
)
def scaled_dot_product_attention_backward(
    grad_output: te.Tensor,
    query: te.Tensor,
    key: te.Tensor,
    value: te.Tensor,
    attn_mask: AnyTensor | None = None,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> tuple[te.Tensor, te.Tensor, te.Tensor]:
    """The gradients of `query`, `key` and `value`. It stores all scores."""
    require_one_dtype(query=query, grad_output=grad_output)
    parts = _Attention(query, key, value, attn_mask, is_causal, scale, enable_gqa)
    shape, wide = parts.shape, parts.wide
    require_shape("grad_output", grad_output, (*shape[:-1], parts.width))
    weights = parts.compute_weights()

    def term(at: At, k: At) -> Any:
        return read(grad_output, at[:-1] + k) * parts.read(value, at[:-2] + at[-1:] + k)

    of_weights = reduce("grad_weights", shape, [parts.width], term, wide)
    means = parts.rows.reduce("grad_mean", lambda at: weights[at] * of_weights[at], wide)

    def of_product(at: At) -> Any:
        return weights[at] * (of_weights[at] - means[at[:-1]]) * parts.scale

    of_products = tabulate("grad_products", shape, of_product, wide)
    return (
        parts.collect("grad_query", parts.mix("grad_queries", of_products, key), query),
        parts.collect("grad_key", parts.mix_transposed("grad_keys", of_products, query), key),
        parts.collect(
            "grad_value", parts.mix_transposed("grad_values", weights, grad_output), value
        ),
    )
