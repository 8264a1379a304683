"""The `_foreach_*` ops of optimisers, which apply another op to each tensor of a list."""

from typing import Any

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels import arithmetic, reductions
from lowering_tests.backends.interpreter.registry import Kernel, kernel, writing


def _over_lists(single: Kernel) -> Kernel:
    def compute(tensors: list[Array], *args: Any, **kwargs: Any) -> list[Array]:
        columns = [each if isinstance(each, list) else [each] * len(tensors) for each in args]
        return [single(*row, **kwargs) for row in zip(tensors, *columns, strict=True)]

    return compute


def _addcdiv(x: Array, dividend: Array, divisor: Array, value: float) -> Array:
    return arithmetic.addcdiv(x, dividend, divisor, value=value)


def _norm(x: Array, order: float, dtype: Any) -> Array:
    return reductions.vector_norm(x, order, dtype=dtype)


def _register(name: str, single: Kernel, *overloads: str) -> None:
    for suffix, function in (("", single), ("_", writing(single))):
        kernel(*(f"_foreach_{name}{suffix}.{overload}" for overload in overloads))(_over_lists(function))


_register("add", arithmetic.add, "List", "Scalar", "ScalarList", "Tensor")
_register("mul", arithmetic.mul, "List", "Scalar", "ScalarList", "Tensor")
_register("addcdiv", _addcdiv, "Scalar", "ScalarList")
kernel("_foreach_norm")(_over_lists(_norm))
