"""Random tensors that take the place of a model's weights and activations. Generated tests import them."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

Sizes = Sequence[int]


def floats(
    shape: Sizes,
    mean: float = 0.0,
    std: float = 1.0,
    low: float | None = None,
    high: float | None = None,
    dtype: torch.dtype = torch.float32,
    strides: Sizes | None = None,
) -> Tensor:
    """Normal values. The limits keep them inside the op's domain, such as a variance above zero."""
    if dtype.is_complex:
        return _laid_out(torch.randn(tuple(shape), dtype=dtype) * std, strides)
    values = (torch.randn(tuple(shape), dtype=torch.float64) * std + mean).clamp(
        low, math.inf if high is None else high
    )
    return _laid_out(values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype), strides)


def integers(
    shape: Sizes, low: int, high: int, dtype: torch.dtype = torch.int64, strides: Sizes | None = None
) -> Tensor:
    """From `low` to `high`, both included. Distinct if they can be: a repeated index may leave a result open."""
    count, span = math.prod(shape), min(high - low + 1, 2**62)
    if span >= count:
        steps = (torch.randperm(count) * (span // max(count, 1))) + torch.randint(span // max(count, 1), (count,))
    else:
        steps = torch.randint(span, (count,))
    return _laid_out((steps + low).reshape(tuple(shape)).to(dtype), strides)


def bools(shape: Sizes, true: int, strides: Sizes | None = None) -> Tensor:
    """With `true` elements set. Each row gets one first, as attention over nothing at all has no result."""
    scores = torch.rand(tuple(shape))
    if scores.dim() and scores.numel():
        scores.scatter_(-1, scores.argmax(-1, keepdim=True), 2.0)
    mask = torch.zeros(scores.numel(), dtype=torch.bool).index_fill_(0, scores.flatten().topk(true).indices, True)
    return _laid_out(mask.reshape(tuple(shape)), strides)


def saved(test_file: str, name: str) -> dict[str, Tensor]:
    """The tensors in a file beside the test's own, for a call that needs the model's real data."""
    return torch.load(Path(test_file).with_name(name), weights_only=True)


def _laid_out(values: Tensor, strides: Sizes | None) -> Tensor:
    if strides is None or not values.numel():
        return values
    length = 1 + sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True))
    storage = values.new_zeros(length)
    # Through offsets, because an expanded tensor cannot be written to.
    storage[torch.arange(length).as_strided(values.shape, tuple(strides))] = values
    return storage.as_strided(values.shape, tuple(strides))


def recipe(tensor: Tensor) -> functools.partial[Tensor]:
    """The call that makes a stand-in for `tensor`. It holds the tensor's range to two digits, and no element."""
    shape = list(tensor.shape)
    more: dict[str, object] = {} if tensor.is_contiguous() else {"strides": list(tensor.stride())}
    if tensor.dtype == torch.bool:
        return functools.partial(bools, shape, true=int(tensor.sum()), **more)  # type: ignore[arg-type]
    if tensor.dtype not in (torch.float32, torch.int64):
        more["dtype"] = tensor.dtype
    if not (tensor.is_floating_point() or tensor.is_complex()):
        low, high = map(int, tensor.long().aminmax()) if tensor.numel() else (0, 0)
        return functools.partial(integers, shape, low=low, high=high, **more)  # type: ignore[arg-type]
    finite = tensor.real.float() if tensor.is_complex() or tensor.element_size() < 4 else tensor
    finite = finite if finite.isfinite().all() else finite[finite.isfinite()]
    if finite.numel():
        lowest, highest = map(float, finite.aminmax())
        # Scaled, so that the square of a mask's lowest float does not overflow.
        scale = max(-lowest, highest) or 1.0
        std, mean = (float(each) * scale for each in torch.std_mean(finite / scale, correction=0))
        figures = {"mean": mean, "std": std, "low": lowest, "high": highest}
        more = {key: float(f"{value:.2g}") for key, value in figures.items()} | more
    return functools.partial(floats, shape, **more)  # type: ignore[arg-type]
