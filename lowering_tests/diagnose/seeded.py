"""A case at other sizes, on tensors that a reproducer can make from a seed. It has no room for large ones."""

import functools
from collections.abc import Collection, Mapping

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.diagnose import simpler
from lowering_tests.engine.case import Case
from lowering_tests.graph.source import LARGEST_LITERAL, made_by
from lowering_tests.graph.tensors import is_integer, sample_of

#: What the last element along a tensor's longest dimension is. A fault past a threshold shows soonest if it stands out.
#: With None the values are the case's own.
ENDINGS = ("largest", "smallest", "usual", None)
# How many standard deviations such an element lies out.
_OUTLIER = 8


def resized(case: Case, lengths: Mapping[int, int], ending: str | None) -> Case:
    """`lengths` gives a new size for every dimension that has an old one."""
    tensors = simpler.tensors_of(case)
    sizes = {size for tensor in tensors.values() for size in tensor.shape}

    def tensor(node: Node, old: Tensor) -> Tensor:
        shape = [lengths.get(size, size) for size in old.shape]
        bound = _bound_of_indices(old, sizes)
        if ending and old.numel() > LARGEST_LITERAL and not old.is_complex():
            seed = list(tensors).index(node)
            return made_by(_source(old, shape, seed, ending, bound and lengths.get(bound, bound)))
        if shape != list(old.shape):
            # What decides a result is likelier at the end. A size of one more starts again from the front.
            ends = [torch.arange(size - length, size) % size for size, length in zip(old.shape, shape, strict=True)]
            old = simpler.laid_out_like(old, functools.reduce(_selected, enumerate(ends), old))
        return _below(old, lengths[bound]) if bound in lengths else old

    return simpler.with_sizes(case, lengths, tensor)


def _selected(x: Tensor, where: tuple[int, Tensor]) -> Tensor:
    return x.index_select(*where)


def _bound_of_indices(x: Tensor, sizes: Collection[int]) -> int:
    """The size of the dimension that these integers look like indices into; 0 if there is none."""
    if not is_integer(x) or x.element_size() < 4 or not x.numel() or x.min() < 0:
        return 0
    largest = int(x.max())
    return min((size for size in sizes if largest < size <= 2 * largest + 2), default=0)


def _below(indices: Tensor, bound: int) -> Tensor:
    """The largest is the last place. Distinct ones stay distinct, as far as there is room."""
    distinct, ranks = indices.unique(return_inverse=True)
    highest = (bound - len(distinct) + ranks).clamp(min=0).to(indices.dtype)
    return highest.where(ranks == len(distinct) - 1, indices.minimum(highest))


def _source(old: Tensor, shape: list[int], seed: int, ending: str, bound: int) -> str:
    order = sorted(range(old.dim()), key=lambda dim: -old.stride()[dim])
    order = order if old.permute(order).is_contiguous() and not old.is_contiguous() else sorted(order)
    stored, longest = [shape[dim] for dim in order], order.index(old.shape.index(max(old.shape)))
    text = values_like(old, stored, seed, ending, longest, bound)
    return text if order == sorted(order) else f"{text}.permute({[order.index(dim) for dim in range(old.dim())]})"


def values_like(old: Tensor, shape: list[int], seed: int, ending: str, along: int, bound: int) -> str:
    """The source of a contiguous tensor. Its `ending` is `along` a dimension, and indices stay below any `bound`."""
    text, ends = _values(old, shape, f"generator=torch.Generator().manual_seed({seed})", along, bound)
    if ending != "usual" and ends:
        text += f".index_fill_({along}, torch.tensor({shape[along] - 1}), {ends[ending == 'largest']})"
    return f"{text}.to({old.dtype})" if old.is_floating_point() and old.dtype != torch.float32 else text


def _values(old: Tensor, shape: list[int], generator: str, longest: int, bound: int) -> tuple[str, tuple[object, ...]]:
    """The source of values like the old ones, and a small and a large value to end them with."""
    sample = sample_of(old).double().nan_to_num(0.0, 0.0, 0.0)
    if old.dtype == torch.bool:
        return f"(torch.rand({shape}, {generator}) < {sample.mean():.2g})", (False, True)
    if bound and len(old.unique()) >= max(old.shape):
        along = [-1 if dim == longest else 1 for dim in range(len(shape))]
        falling = f"(torch.arange({shape[longest]}, dtype={old.dtype}).neg().sub(1) % {bound})"
        return f"{falling}.view({along}).expand({shape}).contiguous()", ()
    if not old.is_floating_point():
        low, high = (0, bound - 1) if bound else map(int, old.aminmax())
        return f"torch.randint({low}, {max(high, low + 1)}, {shape}, dtype={old.dtype}, {generator})", (low, high)
    if sample.min() >= 0:
        least, most = (float(f"{each:.2g}") for each in sample.aminmax())
        return f"torch.empty({shape}).uniform_({least}, {most}, {generator})", (least, most)
    spread = float(f"{sample.std():.1g}")
    mean = float(f"{sample.mean():.2g}") if sample.mean().abs() > spread / 2 else 0.0
    normal = f"torch.empty({shape}).normal_({mean}, {spread}, {generator})"
    text = f"torch.randn({shape}, {generator})" if (mean, spread) == (0, 1) else normal
    return text, (mean - _OUTLIER * spread, mean + _OUTLIER * spread)
