"""The two models in PyTorch, as their authors run them: for the tests and the benchmark."""

from typing import Any

import minilm
import numpy as np
import resnet18
import torch


def create_resnet18() -> tuple[Any, list[Any]]:
    import timm

    model = timm.create_model(f"hf_hub:{resnet18.REPOSITORY}", pretrained=True)
    return model.eval(), [np.random.default_rng(0).standard_normal((1, 3, 224, 224), "float32")]


class _Sentences(torch.nn.Module):
    """With the pooling that sentence-transformers puts after the model."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, tokens: Any, mask: Any) -> Any:
        x = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        mean = (x * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        return {"tokens": x, "sentences": torch.nn.functional.normalize(mean)}


def create_minilm() -> tuple[Any, list[Any]]:
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained(minilm.REPOSITORY, add_pooling_layer=False)
    text = "A schedule that is accepted never changes the result. " * 12
    return _Sentences(encoder).eval(), list(minilm.tokenize([text]))


MODELS = {"resnet18": (resnet18, create_resnet18), "minilm": (minilm, create_minilm)}
