"""Carries values between torch and the Interpreter, sharing memory so that writes and strides carry over."""

from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import BFLOAT16, FLOAT8, TO_NUMPY, TO_TORCH
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray, from_quantized, to_quantized, unpack
from lowering_tests.errors import Unsupported


def to_array(tensor: torch.Tensor) -> Any:
    if tensor.is_quantized:
        return from_quantized(tensor)
    if tensor.dtype not in TO_NUMPY or tensor.layout != torch.strided:
        raise Unsupported(f"the Interpreter has no {tensor.layout} tensors of {tensor.dtype}")
    # A view of the whole storage, so that `as_strided` can reach all of it through `.base`.
    storage = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
    size = tensor.element_size()
    offset = int(tensor.storage_offset()) * size if tensor.numel() else 0
    array = np.ndarray(tensor.shape, TO_NUMPY[tensor.dtype], storage, offset, [step * size for step in tensor.stride()])
    array = array.conj() if tensor.is_conj() else array
    return -array if tensor.is_neg() else array


def to_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, QuantizedArray):
        return to_quantized(value)
    array = np.array(value, order="C")
    if array.dtype == BFLOAT16 or array.dtype in FLOAT8.values():
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(TO_TORCH[array.dtype])
    return torch.from_numpy(array)


def to_constant(value: Any) -> Any:
    """A weight or a literal argument as kernels take it."""
    if isinstance(value, torch.Tensor):
        return to_array(value)
    if isinstance(value, torch.ScriptObject):
        return unpack(value)
    if isinstance(value, torch.dtype):
        if value not in TO_NUMPY and value not in (torch.quint8, torch.qint8, torch.qint32):
            raise Unsupported(f"the Interpreter has no {value}")
        return TO_NUMPY.get(value, value)
    return value
