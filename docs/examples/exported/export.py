"""Exports a small vision transformer to linalg: `python export.py FOLDER`.

It needs `pip install torch torch-mlir`, and writes model.mlir, image.npy and PyTorch's scores.npy.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_mlir import fx


class Model(nn.Module):
    def __init__(self, width: int = 16, heads: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.stem = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(4)
        )
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 24), nn.GELU(), nn.Linear(24, width))
        self.head = nn.Linear(width, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.stem(image).flatten(2).transpose(1, 2)
        parts = self.qkv(self.norm(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        weights = torch.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1)
        x = x + (weights @ v).transpose(1, 2).flatten(2)
        return self.head((x + self.mlp(x)).mean(1))


folder = Path(sys.argv[1])
torch.manual_seed(0)
model, image = Model().eval(), torch.randn(1, 3, 24, 24)
module = fx.export_and_import(model, image, output_type="linalg-on-tensors")
(folder / "model.mlir").write_text(module.operation.get_asm())
np.save(folder / "image.npy", image.numpy())
np.save(folder / "scores.npy", model(image).detach().numpy())
