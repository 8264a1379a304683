"""The views and reductions of `torch._prims`, which some of PyTorch's decompositions end in."""

from collections.abc import Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels import rearranging, views
from lowering_tests.backends.interpreter.registry import KERNELS, kernel

kernel("prims::cat")(rearranging.cat)
kernel("prims::rev")(rearranging.flip)
kernel("prims::as_strided_scatter")(rearranging.as_strided_scatter)
kernel("prims::as_strided")(views.as_strided)
kernel("prims::collapse_view")(views.flatten)
kernel("prims::squeeze")(views.squeeze)
kernel("prims::transpose")(views.permute)
kernel("prims::view_of_dtype")(views.reinterpret)


@kernel("prims::broadcast_in_dim")
def broadcast_in_dim(x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int]) -> Array:
    new_axes = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return views.expand(np.expand_dims(x, new_axes), shape)


@kernel("prims::split_dim")
def split_dim(x: Array, dim: int, outer_length: int) -> Array:
    return views.unflatten(x, dim, [outer_length, -1])


@kernel("prims::reshape")
def reshape(x: Array, shape: Sequence[int]) -> Array:
    return x.copy().reshape(shape)


@kernel("prims::collapse")
def collapse(x: Array, start: int, end: int) -> Array:
    return views.flatten(x.copy(), start, end)


def _reduction(name: str) -> None:
    @kernel(f"prims::{name}")
    def reduction(x: Array, dims: Sequence[int] | None, output_dtype: np.dtype | None) -> Array:
        # Unlike ATen's, these keep an integer type, and reduce nothing for an empty list.
        reduce = KERNELS[f"aten::{name}"]
        result = reduce(x[..., None], -1) if dims == [] else reduce(x, dims)
        return result.astype(output_dtype or x.dtype)


for _name in ("sum", "prod", "amax", "amin"):
    _reduction(_name)


@kernel("prims::var")
def var(x: Array, dims: Sequence[int] | None, correction: float | None, output_dtype: np.dtype | None) -> Array:
    return KERNELS["aten::var.correction"](x, dims, correction, False)
