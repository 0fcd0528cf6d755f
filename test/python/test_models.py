# RUN: %pytest %s
# REQUIRES: torch
"""The example models, with their published weights, match the originals in PyTorch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image

FOLDER = Path(__file__).parents[2] / "docs" / "examples" / "models"


def load(name, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    example, create_original = __import__("originals").MODELS[name]
    try:
        weights = example.load_weights()
    except LocalEntryNotFoundError:
        pytest.skip("the weights cannot be downloaded")
    return example, example.create(weights), *create_original()


def assert_same(function, original, *inputs):
    with torch.no_grad():
        wanted = original(*map(torch.from_numpy, inputs))
    result = function(*inputs)
    pairs = [(result[k], wanted[k]) for k in wanted] if type(wanted) is dict else [(result, wanted)]
    for actual, tensor in pairs:
        assert actual.shape == tensor.shape
        assert abs(actual - tensor.numpy()).max() <= 1e-4 * tensor.abs().max().item()


def run_example(name, *arguments):
    command = [sys.executable, FOLDER / f"{name}.py", *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def test_resnet18(monkeypatch, tmp_path):
    example, captured, original, inputs = load("resnet18", monkeypatch)
    assert_same(captured.prepare(*inputs), original, *inputs)
    path = tmp_path / "stripes.png"
    Image.fromarray((np.indices((300, 260)).sum(0) * 9).astype("uint8")).save(path)
    best = original(torch.from_numpy(example.read_picture(path))).argmax()
    assert run_example("resnet18", path)[0].startswith(f"class {best}: ")


def test_minilm(monkeypatch, compilations):
    example, captured, original, inputs = load("minilm", monkeypatch)
    assert inputs[0].shape == (1, 128)
    prepared = captured.prepare(*inputs)
    assert_same(prepared, original, *inputs)
    sentences = ["The cat sleeps.", "A kitten takes a nap.", "Interest rates rose again this year."]
    tokens, mask = example.tokenize(sentences)
    assert_same(prepared, original, tokens[:1], mask[:1])
    for count, length in [(3, 20), (2, 12), (3, 77), (2, 9)]:
        assert_same(prepared, original, tokens[:count, :length], mask[:count, :length])
    # The prepared version, one for the first other sizes, and one for all.
    assert len(compilations) == 3
    near, far = (float(line.split()[0]) for line in run_example("minilm", *sentences))
    assert near > far + 0.3
