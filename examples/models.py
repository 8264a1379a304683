"""Targets for `lowering-tests model`. They need `transformers`, which downloads each model on first use.

lowering-tests model examples/models.py:resnet50 --backend onnxruntime --out results/resnet50
"""

from typing import Any

import torch
import transformers

Target = tuple[torch.nn.Module, tuple[Any, ...], dict[str, Any]]

_TEXT = "A compiler is only as good as the answers that it gives."
_TOKENS = 16


def resnet50() -> Target:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return model, (image,), {}


def resnet18() -> Target:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return model, (image,), {}


def minilm() -> Target:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return transformers.AutoModel.from_pretrained(name), (), _tokens(name)


def distilbert() -> Target:
    name = "distilbert/distilbert-base-uncased"
    return transformers.AutoModel.from_pretrained(name), (), _tokens(name)


def distilgpt2() -> Target:
    name = "distilbert/distilgpt2"
    return transformers.AutoModelForCausalLM.from_pretrained(name), (), _tokens(name)


def _tokens(name: str) -> dict[str, Any]:
    """One sentence, padded at its end so that the attention mask has work to do."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokens = tokenizer(_TEXT, padding="max_length", max_length=_TOKENS, truncation=True, return_tensors="pt")
    return {key: tokens[key] for key in ("input_ids", "attention_mask")}
