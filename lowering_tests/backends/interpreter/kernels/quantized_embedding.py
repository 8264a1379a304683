"""Embedding tables whose rows each have a scale and an offset."""

import functools
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels.embedding import SUM, embedding, embedding_bag
from lowering_tests.backends.interpreter.kernels.quantized import dequantize
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray, split_bytes
from lowering_tests.backends.interpreter.registry import kernel
from lowering_tests.errors import Unsupported


def _decode(bits: int, packed: Array) -> Array:
    """A row holds its integers, then its scale and its offset: as float32 after bytes, else as float16."""
    parameter = np.dtype(np.float32 if bits == 8 else np.float16)
    end = packed.shape[-1] - 2 * parameter.itemsize
    scale, offset = np.split(packed[..., end:].copy().view(parameter).astype(np.float64), 2, -1)
    return split_bytes(packed[..., :end], bits) * scale + offset


def _encode(bits: int, table: Array, optimized_qparams: bool = False, *_search_settings: Any) -> Array:
    if optimized_qparams:
        raise Unsupported("the Interpreter does not search for optimized_qparams")
    table, last = table.astype(np.float32), 2**bits - 1
    offset = table.min(-1, keepdims=True).astype(np.float32 if bits == 8 else np.float16)
    span = table.max(-1, keepdims=True) - offset
    scale = (span / last).astype(offset.dtype)
    if bits == 8:
        inverse = last / (span + np.float32(1e-8))
    else:
        scale[scale == 0] = 1
        inverse = 1 / scale.astype(np.float32)
    fields = np.rint((table - offset) * inverse).clip(0, last).astype(np.uint8)
    shifted = fields.reshape(*table.shape[:-1], -1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8)
    return np.concatenate([shifted.sum(-1, np.uint8), scale.view(np.uint8), offset.view(np.uint8)], -1)


def _bags(
    table: Array,
    indices: Array,
    offsets: Array | None,
    _scale_grad_by_freq: bool,
    _mode: int,
    pruned: bool,
    weights: Array | None,
    row_of_index: Array | None,
    include_last_offset: bool,
) -> Array:
    """Sums, whatever the mode, as PyTorch does."""
    if (offsets is None) != (indices.ndim == 2):
        raise ValueError("1-d indices need offsets, and 2-d indices take none")
    if offsets is None:
        offsets = np.arange(len(indices)) * indices.shape[1]
    # The mapping [0] stands for a table that was not pruned after all.
    if pruned and row_of_index is not None and len(row_of_index) > 1:
        # A pruned row is mapped to -1, and adds nothing.
        indices, table = embedding(row_of_index, indices) + 1, np.vstack([np.zeros_like(table[:1]), table])
    return embedding_bag(table, indices, offsets, False, SUM, False, weights, include_last_offset)[0].astype(np.float32)


def _rowwise_bags(bits: int, packed: Array, *args: Any) -> Array:
    return _bags(_decode(bits, packed), *args)


def _unpack(bits: int, packed: Array) -> Array:
    return _decode(bits, packed).astype(np.float32)


for _name, _bits in (("byte", 8), ("4bit", 4), ("2bit", 2)):
    kernel(f"quantized::embedding_bag_{_name}_rowwise_offsets")(functools.partial(_rowwise_bags, _bits))
    kernel(f"quantized::embedding_bag_{_name}_prepack")(functools.partial(_encode, _bits))
    kernel(f"quantized::embedding_bag_{_name}_unpack")(functools.partial(_unpack, _bits))

kernel("quantized::embedding_bag_prepack", quantized=True)(lambda table: table)


@kernel("quantized::embedding_bag_byte", "quantized::embedding_bag_4bit", quantized=True)
def packed_bags(table: QuantizedArray, *args: Any) -> Array:
    return _bags(dequantize(table).astype(np.float64), *args)


@kernel("quantized::embedding_byte", "quantized::embedding_4bit", quantized=True)
def packed_embedding(table: QuantizedArray, indices: Array, _pruned: bool) -> Array:
    return embedding(dequantize(table), indices)
