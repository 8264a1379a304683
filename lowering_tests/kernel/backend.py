"""A kernel as a backend: it takes the place of its reference, as the result of `torch.compile` takes a module's."""

import contextlib
import functools
import operator
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lowering_tests.backends.base import AS_WRITTEN, Backend, Compiled
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.graph.weights import named_weights
from lowering_tests.kernel.memory import GuardedAllocations, GuardedInputs, poison_every_empty
from lowering_tests.lowering.evidence import unwatched

Kernel = Callable[..., Any]
_arrived: dict[str, "Parcel"] = {}


@dataclass(eq=False)
class Parcel:
    """A kernel on its way to the worker. It is never copied, and keeps its state there between checks."""

    kernel: Kernel
    #: Makes it anew in the worker, where it need not be pickled then.
    load: Callable[[], Kernel] | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Parcel":
        return self

    def __reduce__(self) -> Any:
        return _arrive, (self.token, None if self.load else self.kernel, self.load)


def _arrive(token: str, kernel: Any, load: Callable[[], Kernel] | None) -> Parcel:
    if token not in _arrived:
        _arrived[token] = Parcel(load() if load else kernel, token=token)
    return _arrived[token]


@dataclass(frozen=True)
class Handling:
    """How the kernel is called. Each switch is turned off only to see whether a failure depends on it."""

    #: Of its tensor inputs.
    names: Sequence[str] = ()
    #: The positions of those that it may overwrite, though the reference does not.
    scratch: Sequence[int] = ()
    #: For a module: which of the reference's weights each of its own stands for, and a cast of the others.
    weights: Mapping[str, str] = field(default_factory=dict)
    cast: tuple[torch.dtype, torch.dtype] | None = None
    #: Whether the profiler sees its calls, which is slow.
    is_watched: bool = False
    poisons_empty: bool = True
    poisons_gaps: bool = True
    strides_gradients: bool = True
    #: To the storage of the tensors that it makes.
    adds_margins: bool = True


class Pair(torch.nn.Module):
    """To all but `KernelBackend`, this is the reference."""

    def __init__(self, reference: Kernel, parcel: Parcel, handling: Handling) -> None:
        super().__init__()
        self.reference, self.parcel, self.handling = reference, parcel, handling

    def forward(self, *args: Any) -> Any:
        return self.reference(*args)


class KernelBackend(Backend):
    name = "kernel"
    compiles_python = differentiates = takes_overlapping_inputs = True
    folds_constants = False
    refusing_errors = AssertionError, ValueError, NotImplementedError

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[Tensor]) -> Compiled:
        return graph.meta[AS_WRITTEN].compiled_by(functools.partial(_Calls, self.device))


class _Calls:
    def __init__(self, device: str, pair: Pair) -> None:
        self._pair, self._handling, self._kernel = pair, pair.handling, pair.parcel.kernel
        if (
            isinstance(self._kernel, torch.nn.Module)
            and pair.parcel.load is None
            and torch.device(device).type != "cpu"
        ):
            self._kernel.to(device)
        self._inputs: GuardedInputs | None = None
        self._made = 0

    def __call__(self, *args: Any) -> list[Any]:
        call, self._made = self._made, self._made + 1
        poison_every_empty(self._handling.poisons_empty)
        with _profiler_told(self._handling.is_watched):
            return self._in_training(call, args) if torch.is_grad_enabled() else self._guarded(call, args)

    def _guarded(self, call: int, args: Sequence[Any]) -> list[Any]:
        handling, given = self._handling, _tensors(args)
        with unwatched():
            self._inputs = self._inputs or GuardedInputs(given, handling.names)
            handed = self._inputs.handed(given, call if handling.poisons_gaps else None)
            kernel = self._with_weights()
        with GuardedAllocations(call if handling.poisons_empty else None, handling.adds_margins) as allocations:
            result = kernel(*_with_tensors(args, handed))
        with unwatched():
            allocations.insist_on_no_stray_write()
            return self._inputs.take_back(given, flatten_outputs(result), handling.scratch)

    def _in_training(self, call: int, args: Sequence[Any]) -> list[Any]:
        """Autograd has to reach the very inputs. The check of the forward pass has seen what it does to memory."""
        given = [each.clone() if at in self._handling.scratch else each for at, each in enumerate(_tensors(args))]
        outputs = flatten_outputs(self._with_weights()(*_with_tensors(args, given)))
        for output in outputs if call and self._handling.strides_gradients else ():
            if torch.is_tensor(output) and output.grad_fn and output.dim():
                output.register_hook(_strided)
        return outputs

    def _with_weights(self) -> Kernel:
        kernel, handling = self._kernel, self._handling
        if not isinstance(kernel, torch.nn.Module):
            return kernel
        weights = {}
        if handling.cast:
            old, new = handling.cast
            weights = {path: weight.to(new) for path, weight, _ in named_weights(kernel) if weight.dtype == old}
        weights |= {own: operator.attrgetter(theirs)(self._pair.reference) for own, theirs in handling.weights.items()}
        return (
            (lambda *args: torch.func.functional_call(kernel, weights, args, tie_weights=False)) if weights else kernel
        )


def _strided(gradient: Tensor | None) -> Tensor | None:
    """Autograd hands a backward pass whatever layout the next op's gradient has."""
    if gradient is None:
        return None
    if gradient.dim() > 1 and min(gradient.shape[-2:]) > 1:
        return gradient.mT.contiguous().mT
    return torch.stack([gradient, torch.zeros_like(gradient)], -1)[..., 0]


@contextlib.contextmanager
def _profiler_told(is_watched: bool) -> Iterator[None]:
    torch.autograd._enable_record_function(is_watched)
    try:
        yield
    finally:
        torch.autograd._enable_record_function(True)


def _tensors(args: Sequence[Any]) -> list[Tensor]:
    return list(filter(torch.is_tensor, pytree.tree_leaves(args)))


def _with_tensors(args: Sequence[Any], tensors: Sequence[Tensor]) -> Any:
    remaining = iter(tensors)
    return pytree.tree_map_only(Tensor, lambda _: next(remaining), args)
