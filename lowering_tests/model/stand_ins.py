"""Random tensors that take the place of a model's weights and activations. Generated tests import them."""

import functools
import math
import unittest
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from lowering_tests.run import session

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
    values = torch.randn(tuple(shape), dtype=torch.float64) * std + mean
    values = values.clamp(low, math.inf if high is None else high)
    return _laid_out(values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype), strides)


def integers(
    shape: Sizes,
    low: int,
    high: int,
    dtype: torch.dtype = torch.int64,
    strides: Sizes | None = None,
    order: int = 0,
) -> Tensor:
    """From `low` to `high`, both included. Distinct if they can be: a repeated index may leave a result open.

    With an `order` of 1 they rise from the one to the other, as positions and offsets do, and with -1 they fall.
    """
    count, span = math.prod(shape), min(high - low + 1, 2**62)
    if span >= count:
        steps = (torch.randperm(count) * (span // max(count, 1))) + torch.randint(span // max(count, 1), (count,))
    else:
        steps = torch.randint(span, (count,))
    if order and count > 1:
        steps = steps.sort().values
        steps[0], steps[-1] = 0, span - 1
        steps = steps if order > 0 else steps.flip(0)
    return _laid_out((steps + low).reshape(tuple(shape)).to(dtype), strides)


def bools(shape: Sizes, true: int, strides: Sizes | None = None) -> Tensor:
    """With `true` elements set. Each row gets one first, as attention over nothing at all has no result."""
    scores = torch.rand(tuple(shape))
    if scores.dim() and scores.numel():
        scores.scatter_(-1, scores.argmax(-1, keepdim=True), 2.0)
    mask = torch.zeros(scores.numel(), dtype=torch.bool).index_fill_(0, scores.flatten().topk(true).indices, True)
    return _laid_out(mask.reshape(tuple(shape)), strides)


def saved(test_file: str, name: str) -> dict[str, Tensor]:
    """The model's own tensors, for a call that needs them. `name` is relative to the test's folder."""
    path = Path(test_file).resolve().parent / name
    if not path.exists():
        raise unittest.SkipTest(f"it needs the model's own data, and {path} is not there")
    session.current().mark_data(private=True)
    return torch.load(path, weights_only=True)


def saved_stand_ins(test_file: str, name: str) -> dict[str, Tensor]:
    """The random tensors on which a culprit was seen to fail, from a file beside the test's own."""
    session.current().mark_data(private=False)
    return torch.load(Path(test_file).with_name(name), weights_only=True)


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _leading_digits(value: int) -> int:
    """Towards zero, so that an index stays in range."""
    unit = 10 ** max(0, len(str(abs(value))) - 2)
    return abs(value) // unit * unit * (1 if value > 0 else -1)


def _range_and_order(tensor: Tensor) -> dict[str, int]:
    flat = tensor.flatten().long()
    low, high = map(int, flat.aminmax()) if len(flat) else (0, 0)
    steps = flat.diff()
    order = 0 if low == high else 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0
    # The ends of int8 are mostly those of the type.
    if tensor.element_size() > 1:
        rounded = _leading_digits(low)
        counts_up = low >= 0 and bool((steps == 1).all())
        low, high = rounded, rounded + high - low if counts_up else _leading_digits(high)
    return {"low": low, "high": high, "order": order} if order else {"low": low, "high": high}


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
        return functools.partial(integers, shape, **_range_and_order(tensor), **more)  # type: ignore[arg-type]
    finite = tensor.real.float() if tensor.is_complex() or tensor.element_size() < 4 else tensor
    finite = finite if finite.isfinite().all() else finite[finite.isfinite()]
    if finite.numel():
        lowest, highest = map(float, finite.aminmax())
        # Scaled, so that the square of a mask's lowest float does not overflow.
        scale = max(-lowest, highest) or 1.0
        std, mean = (float(each) * scale for each in torch.std_mean(finite / scale, correction=0))
        figures = {"mean": mean, "std": std, "low": lowest, "high": highest}
        more = {key: two_digits(value) for key, value in figures.items()} | more
    return functools.partial(floats, shape, **more)  # type: ignore[arg-type]
