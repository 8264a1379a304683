"""Asks the reference which sizes of the example can change, and which have to change together."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lowering_tests.diagnose.thresholds import unit_of
from lowering_tests.graph.custom_ops import copied
from lowering_tests.graph.tensors import bytes_in, is_integer
from lowering_tests.kernel.example import Example

# A smaller integer argument that equals a size is more likely an axis or a count.
_LEAST_SIZE_ARGUMENT = 8
_MOST_SUBSETS = 256
# Past this, the reference is asked on meta tensors if it takes them.
_CHEAP_BYTES = 2**20


class Slot(NamedTuple):
    """One dimension of a tensor, or with no `dim` an integer argument."""

    leaf: int
    dim: int | None


@dataclass(frozen=True)
class Dimension:
    #: In the example.
    size: int
    #: The slots that follow it, each with a factor: a rotary table may be half as wide as its input.
    factors: Mapping[Slot, int]
    #: What it counts, such as "columns of x".
    unit: str


def slot_sizes(example: Example) -> dict[Slot, int]:
    sizes = {Slot(leaf, dim): size for leaf, tensor in example.tensors.items() for dim, size in enumerate(tensor.shape)}
    numbers = {leaf: value for leaf, value in enumerate(example.leaves) if type(value) is int}
    named = set(sizes.values())
    return sizes | {Slot(leaf, None): size for leaf, size in numbers.items() if size > 1 and size in named}


def shape_of(leaf: int, tensor: Tensor, sizes: Mapping[Slot, int]) -> list[int]:
    return [sizes.get(Slot(leaf, dim), size) for dim, size in enumerate(tensor.shape)]


class Dimensions:
    def __init__(self, example: Example, fixed: Collection[Slot]) -> None:
        self._example, self._sizes = example, slot_sizes(example)
        groups = [group for group in self._groups() if set(group).isdisjoint(fixed)]
        self.free = [self._dimension(group) for group in sorted(groups, key=lambda group: min(map(_order, group)))]
        varied = {slot for each in self.free for slot in each.factors}
        #: The dimensions that the reference takes at no other size.
        self.held = [
            self.unit(slot)
            for slot, size in self._sizes.items()
            if slot.dim is not None and size > 1 and slot not in varied and not any(slot in each for each in self._all)
        ]

    def unit(self, slot: Slot) -> str:
        assert slot.dim is not None
        return f"{unit_of(slot.dim, self._example.leaves[slot.leaf].dim())} of {self._example.names[slot.leaf]}"

    def _dimension(self, group: Sequence[Slot]) -> Dimension:
        size = math.gcd(*(self._sizes[slot] for slot in group))
        factors = {slot: self._sizes[slot] // size for slot in group}
        shown = min((slot for slot in group if slot.dim is not None), key=lambda slot: (factors[slot], slot.leaf))
        return Dimension(size, factors, self.unit(shown) if factors[shown] == 1 else f"groups of {self.unit(shown)}")

    def _groups(self) -> list[list[Slot]]:
        self._all: list[list[Slot]] = []
        left: list[list[Slot]] = []
        for size in sorted(set(self._sizes.values()) - {0}):
            slots = [slot for slot, each in self._sizes.items() if each == size]
            while group := next(filter(self._can_change, self._candidates(slots, size)), None):
                self._all.append(group)
                slots = [slot for slot in slots if slot not in group]
            left += [slots] if slots and size > 1 else []
        # Sizes that differ may still keep a ratio.
        for count in range(2, len(left) + 1):
            for parts in itertools.islice(itertools.combinations(left, count), _MOST_SUBSETS):
                group = [slot for part in parts for slot in part]
                if all(set(group).isdisjoint(each) for each in self._all) and self._can_change(group):
                    self._all.append(group)
        return self._all

    def _candidates(self, slots: list[Slot], size: int) -> Iterator[list[Slot]]:
        """Of slots with one size, the smallest sets first."""
        dims = [slot for slot in slots if slot.dim is not None]
        by_axis: dict[int, list[Slot]] = {}
        for slot in dims:
            by_axis.setdefault((slot.dim or 0) - self._example.leaves[slot.leaf].dim(), []).append(slot)
        if dims != slots and size >= _LEAST_SIZE_ARGUMENT:
            # The reference may ignore an argument that tells the kernel a size.
            yield slots
        # A size of 1 could grow alone by broadcasting, which is another kernel's job.
        if size > 1:
            subsets = (each for count in range(len(slots)) for each in itertools.combinations(slots, count + 1))
            yield from map(list, itertools.islice(subsets, _MOST_SUBSETS))
        yield from by_axis.values()
        yield slots

    def _can_change(self, group: Sequence[Slot]) -> bool:
        if all(slot.dim is None for slot in group):
            return False
        size = math.gcd(*(self._sizes[slot] for slot in group))
        # In both directions, since a table that is only sliced may grow alone.
        others = (size // 2 if size > 3 else 3 * size), 2 * size
        if size % 2:
            others = (others[0] | 1), 2 * size + 1 if size > 1 else 2

        def takes(sizes: Sequence[int]) -> bool:
            return all(self._accepts({slot: self._sizes[slot] // size * each for slot in group}) for each in sizes)

        # The number of key heads has to divide that of the query heads.
        return takes(others) or (size < 3 and takes([2 * size, 4 * size]))

    def _accepts(self, sizes: Mapping[Slot, int], indices: Mapping[int, int] = {}) -> bool:
        """On tensors that are filled with ones, with index 0, or with the `indices` for that leaf."""
        example, on_meta = self._example, None if indices else self._on_meta
        leaves = [sizes.get(Slot(leaf, None), value) for leaf, value in enumerate(example.leaves)]
        for leaf, tensor in example.tensors.items():
            value, shape = indices.get(leaf, 0) if is_integer(tensor) else 1, shape_of(leaf, tensor, sizes)
            if on_meta or not is_integer(tensor) or leaf in indices or self._takes_zeros:
                leaves[leaf] = torch.full(shape, value, dtype=tensor.dtype, device="meta" if on_meta else "cpu")
            else:
                leaves[leaf] = tensor.flatten()[torch.arange(math.prod(shape)) % tensor.numel()].view(shape)
        return self._runs(leaves, on_meta)

    def _runs(self, leaves: Sequence[Any], reference: Any = None) -> bool:
        with contextlib.suppress(Exception):
            self._example.results(leaves, reference)
            return True
        return False

    @cached_property
    def _takes_zeros(self) -> bool:
        """A divisor or a length may not be 0."""
        tensors = self._example.tensors
        return not any(map(is_integer, tensors.values())) or self._runs(self._with(Tensor.clone, torch.zeros_like))

    def _with(self, of_others: Any, of_integers: Any) -> list[Any]:
        leaves = self._example.leaves
        return [
            (of_integers if is_integer(each) else of_others)(each) if torch.is_tensor(each) else each for each in leaves
        ]

    @cached_property
    def _on_meta(self) -> Any:
        """The reference for meta tensors, if the example is costly and it takes them."""
        reference = self._example.reference
        if bytes_in(self._example.leaves) <= _CHEAP_BYTES:
            return None
        reference = copied(reference).to("meta") if isinstance(reference, torch.nn.Module) else reference
        return reference if self._runs(self._with(_meta, _meta), reference) else None

    def slots_at(self, sizes: Mapping[int, int]) -> dict[Slot, int]:
        """`sizes` are by position in `free`."""
        changed = {slot: size * factor for at, size in sizes.items() for slot, factor in self.free[at].factors.items()}
        return self._sizes | changed

    @cached_property
    def bounds(self) -> dict[int, list[Slot]]:
        """For each tensor of positions or lengths, by leaf: the dimensions that its values have to stay within."""
        found = {}
        for leaf, tensor in self._example.tensors.items():
            if is_integer(tensor) and tensor.element_size() >= 4 and tensor.numel():
                others = {slot: size for slot, size in self._sizes.items() if slot.leaf != leaf}
                bound = self._bound(leaf, int(tensor.max()), sorted(set(others.values())))
                if slots := [slot for slot, size in others.items() if size == bound]:
                    found[leaf] = slots
        return found

    def _bound(self, leaf: int, largest: int, sizes: Sequence[int]) -> int | None:
        for size in (size for size in sizes if size > largest):
            if self._accepts({}, {leaf: size - 1}) and not self._accepts({}, {leaf: size}):
                return size
        # A length is often only compared with, and then the reference takes any.
        return next((size for size in sizes if largest <= size <= 2 * largest + 2), None)


def _meta(tensor: Tensor) -> Tensor:
    return tensor.to("meta")


def _order(slot: Slot) -> tuple[int, int]:
    """The last dimension first, where most tiles lie."""
    return slot.leaf, -(slot.dim or 0)
