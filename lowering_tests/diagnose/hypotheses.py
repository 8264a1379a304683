"""The usual ways of getting an op wrong, each as a way to run eager. To teach `explain` a new one, add it to `TABLE`.

Several may share one name, as variants of one mistake.
"""

import functools
import math
from collections.abc import Callable
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.diagnose.what_if import (
    Change,
    Hypothesis,
    Wrapper,
    around,
    carries_writes,
    floats,
    instead,
    integers,
    same,
    saturated,
    stored,
)
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Step
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.graph.tensors import is_integer, is_plain, tensors_in, whole_storage
from lowering_tests.oracle.precision import BY_NAME
from lowering_tests.oracle.traits import in_wider_integers
from lowering_tests.records.wording import VIEW_IS_A_COPY


def _in_32_bits(of_tensors: Change, of_numbers: Change) -> Change:
    def change(value: Any) -> Any:
        if type(value) is int and abs(value) < 2**63 - 1:
            return int(of_numbers(torch.tensor(value)))
        return integers(of_tensors)(value) if getattr(value, "dtype", None) == torch.int64 else value

    return change


def _lowest_if_too_large(values: Tensor) -> Tensor:
    return values.where(values == values.int(), torch.iinfo(torch.int32).min)


def _as_eager_overflows(values: Tensor, dtype: torch.dtype) -> Tensor:
    """A float that is too large for 32 bits has no low bits to wrap around to."""
    return saturated(values, dtype) if dtype.itemsize > 2 else values.long().to(dtype)


def _through(dtype: torch.dtype, finish: Callable[[Tensor, torch.dtype], Tensor] = _as_eager_overflows) -> Wrapper:
    """Computes integer results in another type, and brings them back with `finish`."""

    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not op_name(node) or carries_writes(node):
            return call(node, args, kwargs)
        try:
            wide = in_wider_integers(node, args, kwargs, dtype, call)
        except (RuntimeError, IndexError):
            wide = None  # Its integers are indices.
        right = call(node, args, kwargs)
        if is_integer(right) and torch.is_tensor(wide):
            return stored(node, args, finish(wide, right.dtype))
        if isinstance(right, tuple) and isinstance(wide, tuple):
            pairs = zip(wide, right, strict=True)
            return [finish(one, other.dtype) if is_integer(other) else other for one, other in pairs]
        return right if wide is None or not torch.is_tensor(right) or right.dtype != torch.bool else wide

    return wrap


def _rounded_to(dtype: torch.dtype, source: torch.dtype) -> Change:
    return floats(lambda x: x.to(dtype).to(source), source)


def _scalar_in_float32(value: Any) -> Any:
    return torch.tensor(value, dtype=torch.float32).item() if type(value) is float else value


def _nan_as(number: float, kept: int | None = None) -> Change:
    """A running maximum keeps the NaN that it starts or ends with: the one at `kept` in each row."""

    def change(x: Tensor) -> Tensor:
        replaced = x.masked_fill(x.isnan(), number)
        return replaced if kept is None else replaced.select_scatter(x.select(-1, kept), -1, kept)

    return floats(change)


def _nan_in_place(op: Callable[[Tensor, int], Tensor], elsewhere: float) -> Callable[..., Tensor]:
    return lambda x, dim, **_: op(x, dim).masked_fill(op(x, dim).isnan() & (x < math.inf), elsewhere)


def _in_one_operand(change: Change, position: int) -> Wrapper:
    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if carries_writes(node):
            return call(node, args, kwargs)
        changed = [change(each) if index == position else each for index, each in enumerate(args)]
        return stored(node, args, call(node, changed, kwargs))

    return wrap


_finite = floats(lambda x: x.clamp(torch.finfo(x.dtype).min, torch.finfo(x.dtype).max))
_FLOAT32_MAX = torch.finfo(torch.float32).max
_finite_in_float32 = floats(lambda x: x.clamp(-_FLOAT32_MAX, _FLOAT32_MAX), torch.float64)


def _low_byte(value: Any) -> Any:
    if not is_plain(value) or value.dtype == torch.bool or value.is_complex():
        return value
    return (value.nan_to_num(0, 0, 0).long() % 256).to(value.dtype)


def _asks_for_truth(node: Node) -> bool:
    return facts(node).casts or op_name(node).startswith(("aten::logical", "aten::any", "aten::all", "aten::nonzero"))


def _as_if_dense(value: Any) -> Any:
    if not is_plain(value) or value.is_contiguous():
        return value
    return whole_storage(value)[value.storage_offset() :][: value.numel()].view(value.shape)


def _from_the_start(value: Any) -> Any:
    return value.as_strided(value.shape, value.stride(), 0) if is_plain(value) else value


def _copy_of(value: Any) -> Any:
    return value.clone() if torch.is_tensor(value) else value


def _copying_views(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return map_aggregate(call(node, args, kwargs), _copy_of if carries_writes(node) else same)


def _skipping_writes(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if getattr(node.target, "is_view", False):
        return call(node, args, kwargs)  # A view of a copy would also lose its storage offset.
    return call(node, list(map_aggregate(args, _copy_of)), kwargs)


def _skipping_casts(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    result = call(node, args, kwargs)
    inner = facts(node).casts and all(user.op != "output" for user in node.users)
    return args[0] if inner and all(each.is_floating_point() for each in tensors_in([args[0], result])) else result


def _last_of_ties(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if op_name(node) not in ("aten::argmax", "aten::argmin", "aten::max", "aten::min"):
        return call(node, args, kwargs)
    x, dim = args[0], bind(node.target, args, kwargs).get("dim")  # type: ignore[arg-type]
    result = call(node, [x.flip(list(range(x.dim())) if dim is None else dim), *args[1:]], kwargs)
    last = (x.numel() if dim is None else x.shape[dim]) - 1
    return last - result if "arg" in op_name(node) else (result[0], last - result[1])


def _division(rounded: Change, left: Callable[[Any, Any], Any]) -> Wrapper:
    def quotient(x: Any, other: Any, rounding_mode: str | None = "floor", **_: Any) -> Any:
        return rounded(x.double() / other).to(torch.result_type(x, other)) if rounding_mode else None

    def rest(x: Any, other: Any) -> Any:
        return left(x, other)

    return instead(div=quotient, floor_divide=quotient, remainder=rest, fmod=rest)


def _whole_window(
    x: Tensor, kernel_size: list[int], stride: list[int], padding: list[int], ceil_mode: bool, **rest: Any
) -> Tensor | None:
    if not ceil_mode or rest.get("count_include_pad") is False:
        return None
    if len(kernel_size) == 1 and "divisor_override" not in rest:
        return _whole_window(
            x.unsqueeze(-2),
            [1, *kernel_size],
            [1, *(stride or kernel_size)],
            [0, *padding],
            ceil_mode,
            divisor_override=None,
        ).squeeze(-2)  # type: ignore[union-attr]
    pool = torch.ops.aten.avg_pool3d if len(kernel_size) == 3 else torch.ops.aten.avg_pool2d
    return pool(x, kernel_size, stride, padding, ceil_mode, True, rest["divisor_override"] or math.prod(kernel_size))


def _one_pass_norm(x: Tensor, dims: list[int], eps: float) -> Tensor:
    mean = x.mean(dims, keepdim=True)
    return (x - mean) / ((x * x).mean(dims, keepdim=True) - mean * mean + eps).sqrt()


def _affine(x: Tensor, weight: Any, bias: Any, shape: list[int]) -> Tensor:
    return x * (1 if weight is None else weight.view(shape)) + (0 if bias is None else bias.view(shape))


def _layer_norm(x: Tensor, normalized_shape: list[int], weight: Any, bias: Any, eps: float, **_: Any) -> Tensor:
    return _affine(_one_pass_norm(x, list(range(-len(normalized_shape), 0)), eps), weight, bias, normalized_shape)


def _group_norm(x: Tensor, num_groups: int, weight: Any, bias: Any, eps: float, **_: Any) -> Tensor:
    normal = _one_pass_norm(x.reshape(len(x), num_groups, -1), [2], eps).view(x.shape)
    return _affine(normal, weight, bias, [-1] + [1] * (x.dim() - 2))


def _variance(x: Tensor, dim: Any = None, keepdim: bool = False, correction: Any = None, **_: Any) -> Tensor:
    biased = (x * x).mean(dim, keepdim) - x.mean(dim, keepdim) ** 2
    count = x.numel() / biased.numel()
    return biased * count / (count - (1 if correction is None else correction))


def _sigmoid_by_tanh(x: Tensor) -> Tensor:
    return 0.5 + 0.5 * (x / 2).tanh()


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return scale * x.where(x > 0, alpha * ((x * input_scale).exp() - 1))


def _named(name: str, *variants: Wrapper, **more: Any) -> list[Hypothesis]:
    return [Hypothesis(name, variant, **more) for variant in variants]


def _narrower(source: torch.dtype, dtype: torch.dtype) -> list[Hypothesis]:
    name, rounded = f"computes {source} in {dtype}".replace("torch.", ""), _rounded_to(dtype, source)
    return [*_named(name, around(rounded, rounded), precision=dtype), *_named(name, around(rounded))]


_NARROWINGS: list[Change] = [Tensor.int, lambda x: saturated(x, torch.int32)]
_INFINITIES = -math.inf, math.inf
_unstable = functools.partial(_named, is_unstable=True)
#: Where several fit, the earlier one is named first.
TABLE = [
    *_named(
        "computes int64 in 32 bits",
        *(
            around(_in_32_bits(one, two), _in_32_bits(three, three))
            for one, two, three in product(_NARROWINGS, repeat=3)
        ),
    ),
    # What x86 gives for a float that does not fit.
    *_named("computes int64 in 32 bits", around(after=_in_32_bits(_lowest_if_too_large, same))),
    *_named("computes integers in float32", _through(torch.float32), precision=torch.float32),
    *_named(
        "computes integers in float32",
        around(integers(Tensor.float)),
        around(after=integers(Tensor.float)),
    ),
    *_named("computes integers in float64", _through(torch.float64), around(integers(Tensor.double))),
    *_named(
        "saturates integers where eager wraps around",
        _through(torch.int64, saturated),
        # Vector code packs 32 bits into 8 by way of 16.
        _through(torch.int64, lambda x, dtype: saturated(x.short() if dtype.itemsize == 1 else x, dtype)),
        instead(neg=lambda x: saturated((x.long() * 255).short(), x.dtype) if x.dtype == torch.uint8 else None),
    ),
    *_named(
        "rounds to the nearest integer where eager truncates",
        _through(torch.float64, lambda x, dtype: x.round().to(dtype)),
        around(floats(torch.round), only=lambda node: facts(node).casts),
    ),
    *_named("tests only the lowest 8 bits for truth", around(_low_byte, only=_asks_for_truth)),
    *_named("rounds a scalar argument to float32", around(_scalar_in_float32)),
    *_narrower(torch.float64, torch.float32),
    *_narrower(torch.float32, torch.bfloat16),
    *_narrower(torch.float32, torch.float16),
    *_named("computes float32 in tf32", around(floats(BY_NAME["tf32"].rounded, torch.float32))),
    *_named("leaves out a narrowing cast", _skipping_casts),
    *_named("turns NaN into 0", around(_nan_as(0)), around(after=_nan_as(0))),
    *_named(
        "skips NaN, as if it were an infinity",
        *(around(_nan_as(infinity, kept)) for infinity in _INFINITIES for kept in (None, 0, -1)),
        *(_in_one_operand(_nan_as(infinity), position) for infinity in _INFINITIES for position in (0, 1)),
    ),
    *_named(
        "keeps a NaN in its place where eager spreads it over the row",
        instead(softmax=_nan_in_place(torch.softmax, 0), log_softmax=_nan_in_place(torch.log_softmax, -math.inf)),
    ),
    *_named(
        "gives the largest float for an infinity",
        around(after=_finite),
        *(around(after=floats(lambda x, side=side: _finite(x).where(x * side > 0, x))) for side in (1, -1)),  # type: ignore[misc]
        around(_finite),
        around(after=_finite_in_float32),
    ),
    *_named(
        "multiplies a NaN or infinity by 0 where eager leaves it out",
        instead(
            addmm=lambda x, mat1, mat2, beta, alpha: beta * x + alpha * mat1 @ mat2,
            baddbmm=lambda x, batch1, batch2, beta, alpha: beta * x + alpha * batch1 @ batch2,
        ),
    ),
    *_named("rounds halves away from zero", instead(round=lambda x: (x.abs() + 0.5).floor() * x.sign())),
    *_named("rounds halves up", instead(round=lambda x: (x + 0.5).floor())),
    *_named("rounds a quotient towards zero", _division(torch.trunc, torch.fmod)),
    *_named("rounds a quotient down", _division(torch.floor, torch.remainder)),
    *_named("truncates where eager rounds otherwise", instead(floor=torch.trunc, ceil=torch.trunc, round=torch.trunc)),
    *_named(
        "takes the whole part of a quotient that is already rounded",
        instead(
            div=lambda x, other, rounding_mode=None: (
                getattr(torch, rounding_mode)(x / other).to(torch.result_type(x, other)) if rounding_mode else None
            ),
            floor_divide=lambda x, other: (x / other).floor().to(torch.result_type(x, other)),
            remainder=lambda x, other: x - other * (x / other).floor().to(torch.result_type(x, other)),
            fmod=lambda x, other: x - other * (x / other).trunc().to(torch.result_type(x, other)),
        ),
    ),
    *_named(
        "counts the part of a window that overhangs the padding",
        instead(avg_pool1d=_whole_window, avg_pool2d=_whole_window, avg_pool3d=_whole_window),
    ),
    *_named("picks the last of tied elements", _last_of_ties),
    *_named(
        "ignores the strides of its input",
        around(_as_if_dense, only=lambda node: any(each.op == "placeholder" for each in node.all_input_nodes)),
    ),
    *_named(
        "ignores the storage offset of its input",
        around(_from_the_start),
        around(lambda x: x.clone() if is_plain(x) else x, only=lambda node: op_name(node) == "aten::as_strided"),
    ),
    *_named(VIEW_IS_A_COPY, _copying_views),
    *_named("does not write to its input", _skipping_writes),
    *_unstable("computes exp(x) - 1 as it is written", instead(expm1=lambda x: x.exp() - 1, elu=_elu)),
    *_unstable(
        "computes log(1 + x) as it is written",
        instead(
            log1p=lambda x: (1 + x).log(),
            softplus=lambda x, beta, threshold: (1 + (x * beta).exp()).log() / beta,
            mish=lambda x: x * (1 + x.exp()).log().tanh(),
        ),
    ),
    *_unstable(
        "computes sigmoid with an absolute error, as through tanh",
        instead(sigmoid=_sigmoid_by_tanh, silu=lambda x: x * _sigmoid_by_tanh(x)),
    ),
    *_unstable(
        "does not subtract the maximum before exp",
        instead(
            softmax=lambda x, dim, **_: x.exp() / x.exp().sum(dim, True),
            log_softmax=lambda x, dim, **_: x - x.exp().sum(dim, True).log(),
            logsumexp=lambda x, dim, keepdim: x.exp().sum(dim, keepdim).log(),
        ),
    ),
    *_unstable(
        "computes log_softmax as the log of softmax", instead(log_softmax=lambda x, dim, **_: x.softmax(dim).log())
    ),
    *_unstable(
        "computes a variance in one pass",
        instead(
            var=_variance,
            std=lambda x, **rest: _variance(x, **rest).sqrt(),
            layer_norm=_layer_norm,
            group_norm=_group_norm,
        ),
    ),
]
