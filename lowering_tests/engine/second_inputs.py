"""Other inputs for the same compile, so that a backend cannot pass by keeping anything of the example.

They are ours and not the user's, so they stay as near to the test's own as they can: the same shapes and strides, the
same range, NaN and infinities where they were, and no call that PyTorch leaves undefined.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.common import opnames
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.graph.tensors import (
    copy_tensors,
    has_arithmetic,
    identical,
    is_plain,
    sample_of,
    tensors_in,
    with_integers,
)
from lowering_tests.graph.validity import Arguments
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.traits import wraps

# Exact in every float type, and towards zero, so that nothing new overflows.
_SHRINK = 0.75


class _Invalid(Exception):
    """The inputs are of another kind than the test's."""


def second_inputs(program: Program, inputs: Sequence[Tensor]) -> list[Tensor] | None:
    """None if no input can validly differ. Each input gets the first change that shows in the results, if any does."""
    runs = _Runs(program, inputs)
    current, results = list(inputs), runs.first_results
    # On such inputs, leaving the op out would be right too.
    does_nothing = any(identical(result, tensor) for result in results[: len(program.outputs)] for tensor in inputs)
    does_nothing = does_nothing and not all(opnames.is_foldable(op_name(node)) for node in program.ops)
    for position, node in enumerate(program.placeholders[: len(inputs)]):
        chosen = None
        for trial in _trials(current, position, does_nothing) if node.users else ():
            if (found := runs.results_if_valid(trial)) is None:
                continue
            shows = any(map(_clearly_differ, found, results))
            chosen = (trial, found) if shows or not chosen else chosen
            if shows:
                break
        current, results = chosen or (current, results)
    return None if all(map(identical, current, inputs)) else current


def is_as_valid(program: Program, inputs: Sequence[Tensor], model: Program, its_inputs: Sequence[Tensor]) -> bool:
    """Whether a changed program still meets the conditions, unchecked by eager, that its model met."""
    if any(facts(node).coupled for node in program.ops):
        return False
    return _Runs(program, inputs).unmet <= _Runs(model, its_inputs).unmet


class _Runs:
    """Runs the program in eager, and holds each run against the first."""

    def __init__(self, program: Program, inputs: Sequence[Tensor]) -> None:
        self._program, self._random_state = program, torch.get_rng_state()
        self._shown = [*program.outputs, *(program.placeholders[each] for each in written_inputs(program.graph))]
        self._first: dict[tuple[Node, str], Any] = {}
        self.first_results = self._results(inputs)

    @property
    def unmet(self) -> int:
        """How many calls of the first run are ones that PyTorch leaves undefined."""
        return sum(not holds for (_, condition), holds in self._first.items() if condition == "needs")

    def results_if_valid(self, inputs: Sequence[Tensor]) -> list[Any] | None:
        try:
            return self._results(inputs)
        except Exception:
            return None

    def _results(self, inputs: Sequence[Tensor]) -> list[Any]:
        torch.set_rng_state(self._random_state)
        values = self._program.evaluate(inputs, self._step)
        return [values[node] for node in self._shown]

    def _step(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        known = facts(node)
        # Before the call, since eager may crash on what it does not check.
        if (known.needs or known.coupled) and isinstance(node.target, torch._ops.OpOverload):
            arguments = bind(node.target, args, kwargs)
            if known.needs:
                self._keep(node, "needs", _holds(known.needs, arguments))
            for name in filter(arguments.__contains__, known.coupled):
                first = self._first.setdefault((node, name), *copy_tensors([arguments[name]]))
                if not identical(arguments[name], first):
                    raise _Invalid
        self._keep(node, "in range", not wraps(node, args, kwargs))
        result = self._program.remembered_call(node, args, kwargs)
        if known.uninitialised and is_plain(result):
            result.zero_()
        tensors = list(tensors_in(result))
        shapes = [tensor.shape for tensor in tensors]
        if self._first.setdefault((node, "shapes"), shapes) != shapes:
            raise _Invalid
        self._keep(node, "finite", all(_is_finite(each) for each in tensors if _is_float(each)))
        return result

    def _keep(self, node: Node, condition: str, holds: bool) -> None:
        if self._first.setdefault((node, condition), holds) and not holds:
            raise _Invalid


def _holds(condition: Callable[[Arguments], bool], arguments: Arguments) -> bool:
    try:
        return condition(arguments)
    except (KeyError, RuntimeError, IndexError):
        # An overload with other arguments, or a type on which the condition cannot be computed.
        return False


def _trials(inputs: Sequence[Tensor], position: int, other_signs_first: bool) -> Iterator[list[Tensor]]:
    """Copies of the inputs, with their layouts and shared memory, in which one input has other values."""
    tensor = inputs[position]
    if tensor.is_quantized and tensor.dtype in (torch.quint8, torch.qint8, torch.qint32):
        for integers in _other_integers(tensor.int_repr()):
            yield [*inputs[:position], with_integers(tensor, integers), *inputs[position + 1 :]]
    elif is_plain(tensor) and tensor.numel() and tensor.dtype != torch.complex32:
        values = _stored_part(tensor)
        values = values if has_arithmetic(values) else values.float()
        for other in _other_floats(values, other_signs_first) if is_inexact(values) else _other_integers(values):
            if not identical(other, values):
                trial = copy_tensors(inputs)
                _stored_part(trial[position]).copy_(other)
                yield trial


def _is_float(value: Any) -> bool:
    return is_inexact(value) and is_plain(value) and has_arithmetic(value)


def _is_finite(tensor: Tensor) -> bool:
    """A sum is the quickest way to tell that it is."""
    return bool(tensor.sum().isfinite() or tensor.isfinite().all())


def _stored_part(tensor: Tensor) -> Tensor:
    """An expanded tensor cannot be written to as a whole."""
    return tensor[tuple(slice(None) if stride else slice(1) for stride in tensor.stride())]


def _rolled(values: Tensor) -> Tensor:
    """Along every dimension, so that rows, columns and a diagonal each keep their elements."""
    return values.roll([1] * values.dim(), list(range(values.dim()))) if values.dim() else values


def _other_floats(values: Tensor, other_signs_first: bool) -> Iterator[Tensor]:
    finite = torch.tensor(True) if _is_finite(values) else values.isfinite()
    rolled = _rolled(values) if finite.all() else values
    if other_signs_first:
        yield (rolled * -_SHRINK).where(finite, values)
    yield rolled * _SHRINK
    yield values * _SHRINK
    yield rolled
    yield (rolled * -_SHRINK).where(finite, values)
    yield (values + 0.5).where(finite, values)
    yield values.where(~finite, 0)


def _other_integers(values: Tensor) -> Iterator[Tensor]:
    if values.dtype == torch.bool:
        yield _rolled(values)
        yield _with_last(values, ~values)
        yield from (~values, torch.zeros_like(values), torch.ones_like(values))
        return
    wide = values.long()
    distinct, ranks = wide.unique(return_inverse=True)
    nearer = wide - wide.sign() + (wide == 0)
    inner = _with_last(nearer.where(wide != 0, 0), wide)
    # Swapping the values among themselves keeps indices in range, and distinct ones distinct.
    others = [distinct.roll(1)[ranks], _rolled(wide), _with_last(wide, nearer), inner, nearer, wide * 0]
    yield from (other.to(values.dtype) for other in others)


def _with_last(values: Tensor, source: Tensor) -> Tensor:
    return torch.cat([values.flatten()[:-1], source.flatten()[-1:]]).view(values.shape)


def _clearly_differ(one: Any, other: Any) -> bool:
    if not _is_float(one):
        return not identical(one, other)
    one, other = sample_of(one), sample_of(other)
    common = torch.promote_types(one.dtype, torch.float32)
    return not torch.allclose(one.to(common), other.to(common), rtol=0.05, atol=0, equal_nan=True)
