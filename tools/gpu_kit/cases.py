"""The work that the kit checks and times, with its answers in NumPy and in PyTorch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import linalg_text
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True)
class Case:
    name: str
    shapes: list[tuple[int, ...]]
    program: str
    # On arrays of float64.
    numpy: Callable[..., Any]
    # It takes the module `torch`, then the inputs.
    torch: Callable[..., Any]
    # The least ratio of PyTorch's time to ours that is aimed at on an H100.
    goal: float = 0
    dtype: str = "float32"


def half_matmul(m: int, k: int, n: int, element: str) -> str:
    """Summed in f32 and rounded once, as cuBLAS does it."""
    a, b = f"tensor<{m}x{k}x{element}>", f"tensor<{k}x{n}x{element}>"
    sums, result = f"tensor<{m}x{n}xf32>", f"tensor<{m}x{n}x{element}>"
    return f"""func.func @main(%a: {a}, %b: {b}) -> {result} {{
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : {sums}
  %1 = linalg.fill ins(%zero : f32) outs(%0 : {sums}) -> {sums}
  %2 = linalg.matmul ins(%a, %b : {a}, {b}) outs(%1 : {sums}) -> {sums}
  %3 = arith.truncf %2 : {sums} to {result}
  return %3 : {result}
}}
"""


def product(name: str, m: int, k: int, n: int, goal: float = 0, dtype: str = "float32") -> Case:
    shapes: list[tuple[int, ...]] = [(m, k), (k, n) if n else (k,)]
    if dtype != "float32":
        program = half_matmul(m, k, n, dtype.replace("loat", ""))
    elif "dynamic" in name:
        program = linalg_text.matmul([None] * 2, [None] * 2)
    else:
        program = linalg_text.matmul(*shapes)
    return Case(name, shapes, program, np.matmul, lambda _, a, b: a @ b, goal, dtype)


def transpose(rows: int, columns: int) -> str:
    f = linalg_text.Function((rows, columns))
    transposed = f.empty((columns, rows))
    return f.text(
        f.generic([("%arg0", "ab")], (transposed, "ba"), "%z = arith.bitcast %x0 : f32 to f32")
    )


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def layer_norm(x: Any, scale: Any, bias: Any) -> Any:
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + bias


def gelu(x: Any) -> Any:
    return x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2


def convolve(x: Any, weights: Any) -> Any:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.einsum("nchwij,fcij->nfhw", sliding_window_view(padded, (3, 3), (2, 3)), weights)


def get_cases(is_small: bool) -> list[Case]:
    """Small ones suit the emulator and compute-sanitizer."""
    cube = (128, 128, 128) if is_small else (4096, 4096, 4096)
    rows, columns = (64, 1024) if is_small else (16384, 4096)
    channels, side = (8, 14) if is_small else (256, 56)
    heads = (2, 70, 16) if is_small else (12, 512, 64)
    return [
        product("matmul_f32", *cube, goal=0.8),
        product("matmul_f16", *cube, goal=0.6, dtype="float16"),
        product("matmul_bf16", *cube, dtype="bfloat16"),
        product("matmul_ragged", *((67, 131, 53) if is_small else (4000, 3001, 2050))),
        product("matmul_dynamic", *cube),
        product("matvec", rows, columns, 0),
        Case(
            "convolution",
            [(1, channels, side, side), (2 * channels, channels, 3, 3)],
            linalg_text.convolution(channels, 2 * channels, side, 3, 1),
            convolve,
            lambda torch, x, w: torch.conv2d(x, w, padding=1),
        ),
        Case(
            "softmax",
            [(rows, columns)],
            linalg_text.softmax((rows, columns)),
            softmax,
            lambda torch, x: torch.softmax(x, -1),
            goal=1,
        ),
        Case(
            "layer_norm",
            [(rows, columns), (columns,), (columns,)],
            linalg_text.layer_norm(rows, columns),
            layer_norm,
            lambda torch, x, scale, bias: torch.layer_norm(x, (columns,), scale, bias),
            goal=1,
        ),
        Case(
            "bias_gelu",
            [(rows, columns), (columns,)],
            linalg_text.bias_gelu(rows, columns),
            lambda x, bias: gelu(x + bias),
            lambda torch, x, bias: torch.nn.functional.gelu(x + bias),
            goal=1,
        ),
        Case(
            "transpose",
            [(rows, columns)],
            transpose(rows, columns),
            np.transpose,
            lambda _, x: x.T.contiguous(),
        ),
        Case(
            "attention",
            [heads] * 3,
            linalg_text.attention(*heads),
            lambda q, k, v: softmax(q @ k.swapaxes(1, 2) / heads[2] ** 0.5) @ v,
            lambda torch, *qkv: torch.nn.functional.scaled_dot_product_attention(
                *(each[None] for each in qkv)
            )[0],
        ),
    ]
