"""The three transforms that all of `torch.fft` decomposes to."""

from typing import Literal

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, promote, widen
from lowering_tests.backends.interpreter.registry import kernel

Norm = Literal["backward", "ortho", "forward"]
# ATen's `normalization` divides by 1, by the root of the length or by the length, whatever the direction.
_FORWARD_NORMS: tuple[Norm, ...] = ("backward", "ortho", "forward")
_INVERSE_NORMS = _FORWARD_NORMS[::-1]


@kernel("_fft_r2c")
def real_to_complex(x: Array, dim: list[int], normalization: int, onesided: bool) -> Array:
    transform = np.fft.rfftn if onesided else np.fft.fftn
    spectrum = transform(widen(x), axes=dim, norm=_FORWARD_NORMS[normalization])
    return cast(spectrum, promote(x.dtype, np.dtype(np.complex64)))


@kernel("_fft_c2r")
def complex_to_real(x: Array, dim: list[int], normalization: int, last_dim_size: int) -> Array:
    sizes = [*(x.shape[axis] for axis in dim[:-1]), last_dim_size]
    return cast(np.fft.irfftn(x.astype(np.complex128), sizes, dim, _INVERSE_NORMS[normalization]), x.real.dtype)


@kernel("_fft_c2c")
def complex_to_complex(x: Array, dim: list[int], normalization: int, forward: bool) -> Array:
    transform, norms = (np.fft.fftn, _FORWARD_NORMS) if forward else (np.fft.ifftn, _INVERSE_NORMS)
    return cast(transform(x.astype(np.complex128), axes=dim, norm=norms[normalization]), x.dtype)
