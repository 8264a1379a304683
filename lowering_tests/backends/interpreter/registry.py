"""Which kernel serves which op."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import category

Kernel = Callable[..., Any]
K = TypeVar("K", bound=Kernel)

#: By `aten::add.Tensor`, or by `aten::add` for every overload that has no entry of its own.
KERNELS: dict[str, Kernel] = {}
#: Kernels for calls whose first tensor is quantized.
QUANTIZED_KERNELS: dict[str, Kernel] = {}


def kernel(*names: str, quantized: bool = False) -> Callable[[K], K]:
    """Registers a kernel for ops such as `add`, `sum.dim_IntList`, `max.default` or `quantized::add`.

    A kernel gets the schema's positional arguments by position and its keyword-only ones by name, with defaults
    filled in. Tensors arrive as arrays and dtypes as NumPy's. An `int[2]` given as one int is a list of two.
    `device`, `layout`, `pin_memory`, `non_blocking` and `generator` are left out. A view op returns a NumPy view;
    every other op returns new memory.
    """

    def register(function: K) -> K:
        table = QUANTIZED_KERNELS if quantized else KERNELS
        for name in names:
            qualified = name if "::" in name else f"aten::{name}"
            if qualified in table:
                raise ValueError(f"two kernels for {qualified}")
            table[qualified] = function
        return function

    return register


def find_kernel(op: torch._ops.OpOverload, table: dict[str, Kernel]) -> Kernel | None:
    """The op's own kernel or, for an in-place op, its functional form's with the result written back."""
    name, overload = op._schema.name, op._overloadname
    if any(argument.is_out for argument in op._schema.arguments):
        return None
    if own := table.get(f"{name}.{overload}") or table.get(name):
        return own
    functional_name = name.replace("::__i", "::__") if name.endswith("__") else name.removesuffix("_")
    functional = table.get(f"{functional_name}.{overload}") or table.get(functional_name)
    if functional_name == name or functional is None:
        return None
    return _reshaping(functional) if torch.Tag.inplace_view in op.tags else writing(functional)


def writing(functional: Kernel) -> Kernel:
    """The in-place form of a kernel."""

    def write(target: Any, *args: Any, **kwargs: Any) -> Any:
        result = functional(target, *args, **kwargs)
        if result.shape != target.shape:
            raise ValueError(f"a result of shape {result.shape} cannot be written to shape {target.shape}")
        if isinstance(target, np.ndarray) and category(result.dtype) > category(target.dtype):
            raise ValueError(f"a {result.dtype} result cannot be written to {target.dtype}")
        target[...] = result
        return target

    return write


def _reshaping(functional: Kernel) -> Kernel:
    def reshape(*args: Any, **kwargs: Any) -> Any:
        return functional(*args, **kwargs)

    # An array cannot change its own shape, so the executor gives the new view the old one's name.
    reshape.rebinds_first_argument = True  # type: ignore[attr-defined]
    return reshape
