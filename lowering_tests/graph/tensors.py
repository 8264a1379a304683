"""Copies and descriptions of tensors that keep their strides and their sharing of memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.memory import new_storage

_LARGE_BYTES = 32 * 2**20
_HUGE_BYTES = 2**30
_SAMPLE = 2**16
_UNPACKED_QUANTIZED = (torch.quint8, torch.qint8, torch.qint32)


def is_plain(value: Any) -> bool:
    """Whether the value is a tensor that its storage, dtype and strides describe in full."""
    is_strided = isinstance(value, Tensor) and value.layout == torch.strided
    return is_strided and not (value.is_quantized or value.is_conj() or value.is_neg())


def is_float8(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize == 1


def has_arithmetic(tensor: Tensor) -> bool:
    """torch has next to no kernels for 8-bit floats and complex32."""
    return not is_float8(tensor.dtype) and tensor.dtype != torch.complex32


def sample_of(tensor: Tensor) -> Tensor:
    """Elements from all over it, and all of a small one. The step is odd, so that it meets every column."""
    return tensor.flatten()[:: tensor.numel() // _SAMPLE | 1]


def storage_id(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else id(tensor)


def share_memory(tensors: Sequence[Tensor]) -> bool:
    return len(set(map(storage_id, tensors))) < len(tensors)


def whole_storage(tensor: Tensor) -> Tensor:
    return tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)


def cloned(tensor: Tensor) -> Tensor:
    if not (are_large([tensor]) and is_plain(tensor) and tensor.is_cpu and tensor.is_contiguous()):
        return tensor.clone()
    return torch.empty(0, dtype=tensor.dtype).set_(new_storage(tensor.nbytes)).resize_(tensor.shape).copy_(tensor)


def copy_tensors(
    values: Iterable[Any], convert: Callable[[Tensor], Tensor] = cloned, as_views: bool = False
) -> list[Any]:
    """Copies the tensors among `values`. `convert` makes the copy of each flat storage, and may change its type."""
    storages: dict[tuple[int, torch.dtype], Tensor] = {}

    def copy(tensor: Tensor) -> Tensor:
        if tensor.is_quantized:
            if tensor.qscheme() != torch.per_tensor_affine or tensor.dtype not in _UNPACKED_QUANTIZED:
                return tensor.clone()
            return whole_storage(tensor).clone().as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        if not is_plain(tensor):
            return convert(tensor.detach())
        key = storage_id(tensor), tensor.dtype
        if key not in storages:
            storages[key] = convert(whole_storage(tensor))
        view = storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        # Export takes twice as long over an input that remembers being a view.
        return view if as_views else view.detach()

    return [copy(value) if isinstance(value, Tensor) else value for value in values]


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def identical(one: Any, other: Any) -> bool:
    """Same type, shape and values, with NaN equal to NaN."""
    if not isinstance(one, Tensor) or not isinstance(other, Tensor):
        return type(one) is type(other) and (one is other or one == other)
    if one.dtype != other.dtype or one.shape != other.shape or one.layout != other.layout:
        return False
    if one.layout != torch.strided:
        return identical(one.to_dense(), other.to_dense())
    if not has_arithmetic(one):
        wide = torch.complex64 if one.is_complex() else torch.float32
        return identical(one.to(wide), other.to(wide))
    if one is other or (is_plain(one) and is_plain(other) and one.is_cpu and other.is_cpu and one.is_set_to(other)):
        return True
    if torch.equal(one, other):
        return True
    return (one.is_floating_point() or one.is_complex()) and bool(
        ((one == other) | (one.isnan() & other.isnan())).all()
    )


def scalar_dtype(value: bool | int | float | complex) -> torch.dtype:
    return {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}[type(value)]


def is_scalar(value: Any) -> bool:
    return type(value) in (bool, int, float, complex)


def without_data(value: Any) -> Any:
    """A value's type and shape alone, as meta tensors."""
    if isinstance(value, list | tuple):
        return [without_data(item) for item in value]
    if not isinstance(value, Tensor):
        return value
    if not is_plain(value):
        return torch.empty(value.shape, dtype=value.dtype, device="meta")
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def describe(value: Any) -> str:
    """`float32[2, 3]` for a tensor; other values as Python writes them."""
    if isinstance(value, Tensor):
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value))}]"
    return "<packed weights>" if isinstance(value, torch.ScriptObject) else repr(value)


def bytes_in(values: Iterable[Any]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors_in(list(values)))


def are_large(values: Iterable[Any]) -> bool:
    """Whether every copy of them counts."""
    return bytes_in(values) > _LARGE_BYTES


def are_huge(values: Iterable[Any]) -> bool:
    """Whether memory has room for only a few copies of them, and for none in a wider type."""
    return bytes_in(values) > _HUGE_BYTES


def main_dtype(tensors: Iterable[Tensor]) -> str:
    """The type by which a check of these tensors is known."""
    tensors = list(tensors)
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    return dtype_name((floats or tensors)[0].dtype) if tensors else "float32"


def with_integers(quantized: Tensor, integers: Tensor) -> Tensor:
    """A tensor with the quantization and the strides of `quantized`, and these stored integers."""
    if quantized.qscheme() != torch.per_tensor_affine:
        parameters = quantized.q_per_channel_scales(), quantized.q_per_channel_zero_points()
        return torch._make_per_channel_quantized_tensor(integers, *parameters, quantized.q_per_channel_axis())
    stored, geometry = (
        whole_storage(quantized).int_repr(),
        (quantized.shape, quantized.stride(), quantized.storage_offset()),
    )
    stored[torch.arange(len(stored)).as_strided(*geometry)] = integers
    whole = torch._make_per_tensor_quantized_tensor(stored, quantized.q_scale(), quantized.q_zero_point())
    return whole.as_strided(*geometry)


def as_tensor(value: Any) -> Tensor:
    """A result as a dense tensor. A Python scalar becomes a 0-d one."""
    if isinstance(value, Tensor):
        return value if value.layout == torch.strided else value.to_dense()
    return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)


_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def is_integer(value: Any) -> bool:
    """For a tensor or a dtype."""
    return isinstance(value, Tensor | torch.dtype) and getattr(value, "dtype", value) in _INTEGERS
