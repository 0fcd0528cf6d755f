"""The workloads that are timed, with the targets for each family."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import linalg_text
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Family:
    """`mean` and `least` bound the ratios to the best peer; 0 is no bound."""

    name: str
    mean: float = 0
    least: float = 0


MATMUL = Family("matmul", mean=1.0, least=0.9)
MATVEC = Family("matrix-vector", least=0.85)
CONVOLUTION = Family("ResNet-18 convolutions", mean=0.9)
FUSED = Family("softmax, layer norm, bias + GELU", least=1.3)
ATTENTION = Family("attention", least=1.0)
PACKED = Family("pack, mmt4d and unpack")
OTHER = Family("other matmul sizes")
DYNAMIC_SHARE = 0.85


@dataclass(frozen=True)
class Workload:
    name: str
    family: Family
    shapes: list[tuple[int, ...]]
    program: str
    # The same in PyTorch: it takes the module `torch`, then the inputs.
    torch: Callable[..., Any]
    # Work is counted in one of these.
    flops: float = 0
    moved_bytes: float = 0
    # The program with every size dynamic. Only products have one, and NumPy runs only those.
    dynamic: str = ""

    @property
    def result_shape(self) -> list[int]:
        declared = self.program.partition("-> tensor<")[2].partition("f32")[0]
        return [int(size) for size in declared.split("x")[:-1]]

    def inputs(self) -> list[NDArray[np.float32]]:
        return [
            np.random.default_rng(seed).standard_normal(shape, np.float32)
            for seed, shape in enumerate(self.shapes)
        ]


def product(family: Family, m: int, k: int, n: int, batch: tuple[int, ...] = ()) -> Workload:
    a, b = (*batch, m, k), (*batch, k, n) if n else (k,)
    name = "x".join(map(str, (*a, n) if n else a))
    return Workload(
        f"{'matmul' if n else 'matvec'} {name}",
        family,
        [a, b],
        linalg_text.matmul(a, b),
        lambda torch, x, y: torch.matmul(x, y),
        flops=2 * math.prod(a) * n,
        moved_bytes=0 if n else 4 * m * k,
        dynamic=linalg_text.matmul([None] * len(a), [None] * len(b)),
    )


def packed_product(m: int, k: int, n: int, tile: tuple[int, int, int]) -> Workload:
    return replace(
        product(PACKED, m, k, n),
        name=f"mmt4d {m}x{k}x{n} in {'x'.join(map(str, tile))}",
        program=linalg_text.packed_matmul((m, k), (k, n), tile),
    )


def convolution(inputs: int, outputs: int, side: int, window: int, stride: int) -> Workload:
    return Workload(
        f"conv {inputs}>{outputs} {side}x{side} {window}x{window}/{stride}",
        CONVOLUTION,
        [(1, inputs, side, side), (outputs, inputs, window, window)],
        linalg_text.convolution(inputs, outputs, side, window, stride),
        lambda torch, x, w: torch.conv2d(x, w, stride=stride, padding=window // 2),
        flops=2 * inputs * outputs * (window * side // stride) ** 2,
    )


def get_workloads() -> list[Workload]:
    layers = [(3, 64, 224, 7, 2), (64, 64, 56, 3, 1)]
    for wide, side in [(128, 28), (256, 14), (512, 7)]:
        layers += [(wide // 2, wide, 2 * side, window, 2) for window in (3, 1)]
        layers.append((wide, wide, side, 3, 1))
    others = [(17, 19, 23), (509, 503, 499), (8192, 64, 24), (24, 64, 8192), (64, 16384, 64)]
    return [
        *(product(MATMUL, side, side, side) for side in (128, 512, 1024, 2048)),
        product(MATMUL, 1000, 777, 513),
        product(MATMUL, 128, 3072, 768),
        product(MATMUL, 512, 64, 512, batch=(12,)),
        product(MATVEC, 4096, 4096, 0),
        *(convolution(*layer) for layer in layers),
        Workload(
            "softmax 1024x1024",
            FUSED,
            [(1024, 1024)],
            linalg_text.softmax((1024, 1024)),
            lambda torch, x: torch.softmax(x, -1),
            moved_bytes=8 * 1024 * 1024,
        ),
        Workload(
            "layer norm 1024x768",
            FUSED,
            [(1024, 768), (768,), (768,)],
            linalg_text.layer_norm(1024, 768),
            lambda torch, x, scale, bias: torch.layer_norm(x, (768,), scale, bias),
            moved_bytes=8 * 1024 * 768,
        ),
        Workload(
            "bias + GELU 1024x3072",
            FUSED,
            [(1024, 3072), (3072,)],
            linalg_text.bias_gelu(1024, 3072),
            lambda torch, x, bias: torch.nn.functional.gelu(x + bias),
            moved_bytes=8 * 1024 * 3072,
        ),
        Workload(
            "attention 1x12x512x64",
            ATTENTION,
            [(12, 512, 64)] * 3,
            linalg_text.attention(12, 512, 64),
            lambda torch, *qkv: torch.nn.functional.scaled_dot_product_attention(
                *(each[None] for each in qkv)
            )[0],
            flops=4 * 12 * 512 * 512 * 64,
        ),
        *(product(OTHER, *sizes) for sizes in others),
        packed_product(1024, 1024, 1024, (16, 16, 1)),
        packed_product(1024, 1024, 1024, (32, 32, 32)),
        packed_product(1000, 777, 1013, (8, 8, 4)),
    ]
