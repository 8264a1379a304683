"""Memory that shows unwritten results, reads beside an input, and writes outside a tensor."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lowering_tests.errors import StrayWrite
from lowering_tests.graph.tensors import describe, is_plain, storage_id, whole_storage
from lowering_tests.lowering.evidence import unwatched

# Elements behind each tensor. A block that overhangs the end stays inside them, and so corrupts nothing.
_MARGIN = 8192
_MOST_ALLOCATIONS = 64
_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_FILLED = {form.format(name) for name in ("zeros", "ones", "full") for form in ("{}", "{}_like", "new_{}")}
_DEVICES_WITH_MEMORY = ("cpu", "cuda", "xpu")


def poison(dtype: torch.dtype, call: int) -> Any:
    """NaN spreads through sums, and a large number through the maxima that skip NaN. So calls take turns."""
    if dtype.is_floating_point or dtype.is_complex:
        return 3e4 if call % 2 and dtype.itemsize > 1 else torch.nan
    return 101 + call % 2


def _has_memory(value: Any) -> bool:
    return type(value) is Tensor and is_plain(value) and value.device.type in _DEVICES_WITH_MEMORY and value.numel() > 0


def _as_bytes(flat: Tensor) -> Tensor:
    """A row for each element, so that any type can be moved and NaN equals itself."""
    return flat.view(torch.uint8).view(len(flat), -1)


def _pattern(value: Any, like: Tensor) -> Tensor:
    return _as_bytes(torch.tensor([value]).to(like.device, like.dtype))


class _Buffer:
    """A copy of one storage with a margin behind it, and the views that stand for the inputs in it."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._length = len(whole_storage(tensors[0]))
        self.flat = tensors[0].new_empty(self._length + _MARGIN)
        is_outside = torch.ones_like(self.flat, dtype=torch.bool)
        for tensor in tensors:
            _laid_like(tensor, is_outside).fill_(False)
        self._outside = is_outside.nonzero().flatten()
        self.views = [_laid_like(tensor, self.flat).detach() for tensor in tensors]

    def load(self, source: Tensor, filler: Any) -> None:
        self.flat[: self._length] = whole_storage(source)
        # With both signs, a write of `relu` or `abs` of what was there shows too.
        signs = [1, -1 if self.flat.is_floating_point() else 1]
        patterns = torch.cat([_pattern(filler * sign, self.flat) for sign in signs])
        self._filler = patterns[torch.arange(len(self._outside), device=patterns.device) % 2]
        _as_bytes(self.flat)[self._outside] = self._filler

    def store(self, target: Tensor) -> None:
        whole_storage(target).copy_(self.flat[: self._length])

    def stray_write(self) -> str:
        """Where it was, in words; empty if there was none."""
        changed = self._outside[(_as_bytes(self.flat)[self._outside] != self._filler).any(1)]
        if not len(changed):
            return ""
        return "past the end of" if changed[-1] >= self._length else "beside the elements of"


def _laid_like(tensor: Tensor, flat: Tensor) -> Tensor:
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class GuardedInputs:
    """A kernel gets the very same tensor objects in each call, with new values, as it does in a training loop."""

    def __init__(self, examples: Sequence[Tensor], names: Sequence[str]) -> None:
        sharing: dict[tuple[int, torch.dtype], list[int]] = {}
        for position, tensor in enumerate(examples):
            if _has_memory(tensor):
                sharing.setdefault((storage_id(tensor), tensor.dtype), []).append(position)
        self._names = names
        self._buffers = [(positions, _Buffer([examples[at] for at in positions])) for positions in sharing.values()]

    def handed(self, given: Sequence[Tensor], call: int | None) -> list[Tensor]:
        """What lies between and behind their elements is that call's poison, or 0 if there is no `call`."""
        tensors = list(given)
        for positions, buffer in self._buffers:
            buffer.load(given[positions[0]], 0 if call is None else poison(buffer.flat.dtype, call))
            for position, view in zip(positions, buffer.views, strict=True):
                tensors[position] = view
        return tensors

    def take_back(self, given: Sequence[Tensor], outputs: Sequence[Any], scratch: Sequence[int]) -> list[Any]:
        """Makes the kernel's writes to `given`, but for those that it may use as `scratch`. Returns the outputs."""
        outputs = list(outputs)
        for positions, buffer in self._buffers:
            tensor, is_scratch = given[positions[0]], not set(positions).isdisjoint(scratch)
            if where := buffer.stray_write():
                raise StrayWrite(f"it writes {where} its input {self._names[positions[0]]}")
            if not is_scratch:
                buffer.store(tensor)
            for at, output in enumerate(outputs):
                if is_plain(output) and storage_id(output) == storage_id(buffer.flat):
                    stays = not is_scratch and output.dtype == tensor.dtype and _fits(output, tensor)
                    outputs[at] = _laid_like(output, tensor) if stays else output.clone()
        return outputs


def _fits(view: Tensor, tensor: Tensor) -> bool:
    last = view.storage_offset() + sum((size - 1) * step for size, step in zip(view.shape, view.stride(), strict=True))
    return last < len(whole_storage(tensor))


class GuardedAllocations(TorchFunctionMode):
    """Gives the tensors that the kernel makes a margin, and fills those from `empty` as `GuardedInputs` does its gaps.

    It is no dispatch mode, under which a kernel that uses `torch.compile` would run in eager.
    """

    def __init__(self, call: int | None, adds_margins: bool) -> None:
        super().__init__()
        self._call, self._most = call, _MOST_ALLOCATIONS if adds_margins else 0
        self._margins: list[tuple[str, Tensor, Tensor]] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if torch.compiler.is_compiling():
            return result
        name = getattr(function, "__name__", "")
        if (name in _EMPTY or name in _FILLED) and "out" not in (kwargs or {}) and _has_memory(result):
            with torch.no_grad(), unwatched():
                self._guard(result, name in _EMPTY)
        return result

    def _guard(self, tensor: Tensor, is_empty: bool) -> None:
        length = len(flat := whole_storage(tensor))
        if is_empty:
            _as_bytes(flat)[:] = _pattern(0 if self._call is None else poison(tensor.dtype, self._call), tensor)
        if len(self._margins) < self._most:
            tensor.untyped_storage().resize_((length + _MARGIN) * tensor.element_size())
            # No input's margin holds this, or a kernel that copies too much would leave no trace.
            margin, pattern = _as_bytes(whole_storage(tensor)[length:]), _pattern(77, tensor)
            self._margins.append((describe(tensor), margin.copy_(pattern), pattern))

    def insist_on_no_stray_write(self) -> None:
        for described, margin, pattern in self._margins:
            if (margin != pattern).any():
                raise StrayWrite(f"it writes past the end of a {described} that it has made")


def poison_every_empty(is_on: bool) -> None:
    """Also in C++ and in a backward pass, which no function mode reaches. Deterministic PyTorch does that."""
    # The public function also imports Inductor, and changes its settings.
    torch._C._set_deterministic_algorithms(is_on, warn_only=True)


@contextlib.contextmanager
def determinism_restored() -> Iterator[None]:
    is_on, warn_only = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(is_on, warn_only=warn_only)
