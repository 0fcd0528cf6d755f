"""The programs of `tools/dev bench jax`, written as users of JAX write them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn, random


class Program(NamedTuple):
    sizes: str
    function: Callable[..., Any]
    # Weights are arguments too, so neither side can pack them beforehand.
    arguments: list[Any]


def perceptron(x: Array, *weights: Array) -> Array:
    for w, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = nn.relu(x @ w + bias)
    return nn.log_softmax(x @ weights[-2] + weights[-1])


def convolutional(x: Array, first: Array, second: Array, head: Array) -> Array:
    for kernel in (first, second):
        x = lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = lax.reduce_window(nn.relu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.mean((1, 2)) @ head


def attention(q: Array, k: Array, v: Array) -> Array:
    return nn.dot_product_attention(q, k, v, is_causal=True)


def layer_norm(x: Array, scale: Array) -> Array:
    """As Flax computes it."""
    mean = x.mean(-1, keepdims=True)
    variance = jnp.maximum(0, (x * x).mean(-1, keepdims=True) - mean * mean)
    return (x - mean) * (lax.rsqrt(variance + 1e-6) * scale)


def transformer(x: Array, scale: Array, qkv: Array, out: Array, up: Array, down: Array) -> Array:
    parts = jnp.split(layer_norm(x, scale) @ qkv, 3, -1)
    q, k, v = (part.reshape(*x.shape[:2], -1, 64) for part in parts)
    weights = nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8)
    x += jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape) @ out
    return x + nn.gelu(layer_norm(x, scale) @ up) @ down


def gradient(labels: Array, x: Array, *weights: Array) -> Any:
    def loss(weights: tuple[Array, ...]) -> Array:
        return -jnp.take_along_axis(perceptron(x, *weights), labels[:, None], 1).mean()

    return jax.value_and_grad(loss)(weights)


def recurrent(xs: Array, state: Array, w: Array, u: Array) -> Any:
    def step(h: Array, x: Array) -> tuple[Array, Array]:
        h = jnp.tanh(x @ w + h @ u)
        return h, h

    return lax.scan(step, state, xs)


def dropout(key: Array, x: Array) -> Array:
    return jnp.where(random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


def messages(nodes: Array, senders: Array, receivers: Array) -> Array:
    return jax.ops.segment_sum(nodes[senders], receivers, len(nodes))


def get_programs() -> dict[str, Program]:
    generator = np.random.default_rng(0)

    def data(*shape: int) -> Any:
        return generator.standard_normal(shape, np.float32)

    def weight(*shape: int) -> Any:
        return data(*shape) / np.float32(np.prod(shape[:-1]) ** 0.5)

    def indices(limit: int, count: int) -> Any:
        return generator.integers(limit, size=count, dtype=np.int32)

    layers = [weight(784, 512), data(512), weight(512, 256), data(256), weight(256, 10), data(10)]
    key = np.array([0, 42], np.uint32)
    return {
        "perceptron": Program("128 x 784, 512, 256, 10", perceptron, [data(128, 784), *layers]),
        "convolutional": Program(
            "8 x 32 x 32 x 3, 32, 64",
            convolutional,
            [data(8, 32, 32, 3), weight(3, 3, 3, 32), weight(3, 3, 32, 64), weight(64, 10)],
        ),
        "attention": Program(
            "causal, 8 heads of 256 x 64", attention, [data(1, 256, 8, 64) for _ in "qkv"]
        ),
        "transformer block": Program(
            "2 x 128 x 256",
            transformer,
            [
                data(2, 128, 256),
                data(256),
                *(weight(256, n) for n in (768, 256, 1024)),
                weight(1024, 256),
            ],
        ),
        "gradient": Program(
            "of the perceptron", gradient, [indices(10, 128), data(128, 784), *layers]
        ),
        "RNN by lax.scan": Program(
            "64 steps of 16 x 256",
            recurrent,
            [data(64, 16, 128), data(16, 256), weight(128, 256), weight(256, 256)],
        ),
        "cumsum": Program("256 x 4096", lambda x: jnp.cumsum(x, 1), [data(256, 4096)]),
        "normal": Program("512 x 1024", lambda key: random.normal(key, (512, 1024)), [key]),
        "dropout": Program("512 x 1024", dropout, [key, data(512, 1024)]),
        "top-k": Program("40 of 32 x 32000", lambda x: lax.top_k(x, 40), [data(32, 32000)]),
        "sort": Program("64 x 1024", jnp.sort, [data(64, 1024)]),
        "gather and scatter": Program(
            "32768 rows of 4096 x 64",
            messages,
            [data(4096, 64), indices(4096, 32768), indices(4096, 32768)],
        ),
    }
