"""A whole eager device, called `tiny`: five kernels on NumPy, and a fallback to the CPU for every other op.

    lowering-tests run --backend device:tiny --backend-option import=examples/tiny_device.py --op sin --op tanh

Its memory is the host's. It needs torch 2.10 or newer.
"""

import ctypes
from numbers import Number

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("tiny")
aten, DEVICE = torch.ops.aten, torch.device("tiny", 0)
library, anything = torch.library.Library("aten", "IMPL", "PrivateUse1"), torch.library.Library("_", "IMPL")
CPU = torch.DispatchKeySet(torch.DispatchKey.CPU)

KERNELS = {
    aten.sin.default: np.sin,
    aten.exp.default: np.exp,
    aten.relu.default: lambda x: np.maximum(x, 0),
    aten.mul.Tensor: np.multiply,
    aten.add.Tensor: lambda x, y, alpha=1: x + alpha * y,
}


def empty_strided(size, stride, dtype=None, **_):
    layout = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    memory = np.empty(layout.untyped_storage().nbytes() + 16, np.uint8)
    storage = torch._C._construct_storage_from_data_pointer(memory.ctypes.data, DEVICE, len(memory) - 16)
    storage.memory = memory
    return lay_out(torch._C._acc.create_empty_tensor([0], layout.dtype), storage, size, stride)


def lay_out(tensor, storage, size, stride):
    return aten.set_.source_Storage_storage_offset.redispatch(CPU, tensor, storage, 0, size, stride)


def empty(size, dtype=None, memory_format=None, **_):
    return empty_strided(size, torch.empty(size, device="meta", memory_format=memory_format).stride(), dtype)


def on_host(tensor):
    """The same memory, as a tensor on the CPU."""
    if not torch.is_tensor(tensor) or tensor.is_cpu:
        return tensor
    storage = tensor.untyped_storage()
    memory = (ctypes.c_char * (storage.nbytes() + 16)).from_address(storage.memory.ctypes.data)
    flat = torch.frombuffer(memory, dtype=tensor.dtype, count=len(memory) // tensor.element_size())
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def copy_from(source, target, non_blocking=False):
    on_host(target).copy_(on_host(source))
    return target


def resize(tensor, size, memory_format=None):
    if list(tensor.shape) != list(size):
        old, new = tensor.cpu().flatten(), empty(size, tensor.dtype, memory_format)
        on_host(new).as_strided([new.numel()], [1])[: len(old)] = old[: new.numel()]
        lay_out(tensor, new.untyped_storage(), size, new.stride())
    return tensor


def fall_back(op, *args, **kwargs):
    """Copies the operands to the CPU, runs the op there, and copies back what it gives and what it writes."""
    given, structure = pytree.tree_flatten((args, kwargs))
    copies = [x.cpu() if torch.is_tensor(x) else torch.device("cpu") if type(x) is torch.device else x for x in given]
    args, kwargs = pytree.tree_unflatten(copies, structure)
    arguments = dict(zip((each.name for each in op._schema.arguments), args, strict=False)) | kwargs
    # A number that PyTorch has wrapped in a tensor arrives as a number again, and needs the overload for that.
    operands = [arguments.get(each.name) for each in op._schema.arguments if isinstance(each.type, torch.TensorType)]
    result = (op.overloadpacket if any(isinstance(x, Number) for x in operands) else op)(*args, **kwargs)
    # A batch norm writes to its statistics and does not say so.
    names = [each.name for each in op._schema.arguments if each.is_write or each.name.startswith("running_")]
    originals = {id(copy): tensor for copy, tensor in zip(copies, given, strict=True)}
    for copy in filter(torch.is_tensor, pytree.tree_leaves([arguments.get(name) for name in names])):
        copy_from(copy, resize(originals[id(copy)], copy.shape))
    return pytree.tree_map_only(
        torch.Tensor, lambda x: originals[id(x)] if id(x) in originals else x.to(DEVICE), result
    )


def with_kernel(op):
    def run(*args, **kwargs):
        if not all(torch.is_tensor(x) and x.dtype == torch.float32 for x in args):
            return fall_back(op, *args, **kwargs)
        with np.errstate(all="ignore"):
            result = KERNELS[op](*(on_host(x).numpy(force=True) for x in args), **kwargs)
        return torch.from_numpy(np.asarray(result, np.float32)).to(DEVICE)

    return run


library.impl(aten.empty_strided.default, empty_strided)
library.impl(aten.empty.memory_format, empty)
library.impl(aten._copy_from.default, copy_from)
library.impl(aten.resize_.default, resize)
library.impl(aten._local_scalar_dense.default, lambda x: on_host(x).item())
library.impl(aten.convolution.default, lambda *args: fall_back(aten.convolution.default, *args))
library.impl(aten.convolution_backward.default, lambda *args: fall_back(aten.convolution_backward.default, *args))
# A view only changes sizes and strides, which PyTorch's own code does for any device.
for view in aten.as_strided, aten.view, aten._reshape_alias, aten.unfold, aten.view_as_real, aten.view_as_complex:
    library.impl(view.default, lambda *args, op=view.default: op.redispatch(CPU, *args))
for op in KERNELS:
    library.impl(op, with_kernel(op))
anything.fallback(fall_back, "PrivateUse1")
