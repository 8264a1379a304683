"""Gradients of ops that only move elements: each goes back to the place that its element came from."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels import views
from lowering_tests.backends.interpreter.registry import kernel


def send_back(move: Callable[..., Array], gradient: Array, shape: Sequence[int], *settings: Any) -> Array:
    """The transpose of `move(x, *settings)` for an `x` of this shape."""
    places, values = np.arange(math.prod(shape)), widen(gradient)
    totals = np.zeros(places.shape, values.dtype)
    np.add.at(totals, move(places.reshape(shape), *settings), values)
    return cast(totals.reshape(shape), gradient.dtype)


kernel("select_backward")(functools.partial(send_back, views.select))
kernel("slice_backward")(functools.partial(send_back, views.slice_dim))
kernel("diagonal_backward")(functools.partial(send_back, views.diagonal))
kernel("unfold_backward")(functools.partial(send_back, views.unfold))


@kernel("masked_scatter_backward")
def masked_scatter_backward(gradient: Array, mask: Array, source_shape: Sequence[int]) -> Array:
    used = gradient[np.broadcast_to(mask, gradient.shape)]
    return send_back(lambda source: source.ravel()[: used.size], used, source_shape)
