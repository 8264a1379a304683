"""What the planted kernels share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Any]
Example = Callable[[], tuple[Any, ...]]


@dataclass(frozen=True)
class Kernel:
    name: str
    kernel: Function
    reference: Function
    #: Returns one ordinary input, on which the kernel is right. No tensor in it requires a gradient.
    example: Example
    #: The positions of the inputs that the kernel may write to.
    writes: tuple[int, ...] = ()
    #: Whether the kernel applies a `torch.autograd.Function`, whose backward should be checked too.
    gradients: bool = False
    #: The float types that it is written for, if those are more than the example's.
    dtypes: tuple[str, ...] = ()


def listed(kernels: list[Kernel], reference: Function, example: Example, **more: Any) -> Callable[[Function], Function]:
    """Adds the decorated function to `kernels`."""

    def add(kernel: Function) -> Function:
        kernels.append(Kernel(kernel.__name__, kernel, reference, example, **more))
        return kernel

    return add


def inputs(*specs: Any, dtype: torch.dtype = torch.float32) -> Example:
    """A seeded example. A tuple is the shape of a `randn`, a function is called, and a number stays as it is."""

    def make(spec: Any) -> Any:
        if isinstance(spec, tuple):
            return torch.randn(spec).to(dtype)
        return spec() if callable(spec) else spec

    def example() -> tuple[Any, ...]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return tuple(make(spec) for spec in specs)

    return example


def wide(x: Tensor) -> Tensor:
    """`x` in at least float32, as a kernel holds it in registers."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def next_power_of_2(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()


def memory(x: Tensor) -> Tensor:
    """The whole storage of `x` as a flat tensor, in which `x` starts at `x.storage_offset()`."""
    return x.as_strided((x.untyped_storage().nbytes() // x.element_size(),), (1,), 0)


def load(x: Tensor, offsets: Tensor) -> Tensor:
    """Reads at `offsets` from the pointer of `x`. An address outside the storage reads the nearest one inside."""
    flat = memory(x)
    return flat[(offsets + int(x.storage_offset())).clamp(0, len(flat) - 1)]


def dense_offsets(x: Tensor) -> Tensor:
    return torch.arange(x.numel()).view(x.shape)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, x.shape[-1:], weight, 1e-6)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias)
