"""Calls for which PyTorch's documentation allows several results. `facts` says which op has which kind."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Generator, Tensor
from torch.fx import Node

from lowering_tests.graph import validity
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import call_target
from lowering_tests.graph.schema import is_getitem, op_name, shortest_call
from lowering_tests.graph.tensors import is_plain
from lowering_tests.graph.validity import Arguments
from lowering_tests.oracle.rounding import is_inexact


class Choice:
    """One call. It is made before the call runs, and copies what it needs of the arguments."""

    #: What a message calls the freedom.
    words = ""
    #: Whether each element has only a few right values, so that draws can show them all.
    is_discrete = True
    #: The draws below this number give every element each of its right values. Zero if no draws are sure to.
    variants = 0
    #: So many draws in a row are all but sure to move each element that any right choice moves.
    fewest_draws = 12
    #: What is open is the order of its results.
    reorders = False

    def __init__(self, node: Node, call: Arguments) -> None:
        self.node = node
        self.is_open = True

    @property
    def open_nodes(self) -> list[Node]:
        """Those that hold the results in which right backends differ."""
        return [self.node]

    def draw(self, result: Any, number: int, generator: Generator) -> Any:
        """Another right result, from eager's."""
        raise NotImplementedError

    def settled(self, part: int, got: Mapping[int, Tensor], eager: Any) -> Tensor | None:
        """`got[part]`, with eager's choice in place of any other right one. None if `got` does not show the choice.

        `got` holds those of the backend's results of this call that are outputs.
        """
        return None


class RepeatedWrites(Choice):
    words = "several writes to one element"

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.is_open = not validity.writes_each_element_once(call)
        if self.is_open:
            places, values = validity.writes(call)
            places, order = places.sort()
            self._values = values[order]
            self._places, self._counts = places.unique_consecutive(return_counts=True)
            self.variants = int(self._counts.max())

    def draw(self, result: Tensor, number: int, generator: Generator) -> Tensor:
        turns = number if number < self.variants else torch.randint(2**62, self._counts.shape, generator=generator)
        winners = self._counts.cumsum(0) - self._counts + turns % self._counts
        flat = result.flatten().index_put([self._places], self._values[winners].to(result.dtype))
        return result.copy_(flat.view(result.shape))


class UndefinedElements(Choice):
    is_discrete = False

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        undefined = facts(node).undefined
        assert undefined is not None
        self.words = f"operands for which {op_name(node).removeprefix('aten::')} is undefined"
        self._elements = undefined(call)
        self.is_open = bool(self._elements.any())

    def draw(self, result: Tensor, number: int, generator: Generator) -> Tensor:
        # The very smallest integer would kill the process if it were divided by -1.
        largest = torch.inf if is_inexact(result) else torch.iinfo(result.dtype).max
        extremes = [0, 1, largest, -largest if result.dtype.is_signed else 2, torch.nan if is_inexact(result) else 3]
        if (turn := number % self.fewest_draws) < len(extremes):
            return result.masked_fill_(self._elements, extremes[turn])
        anything = torch.randint(-100, 100, result.shape, generator=generator).to(result.dtype)
        return result.copy_(anything.where(self._elements, result))


class TiedIndices(Choice):
    """Of a max pooling or a `cummax`: the index of any equal element of the window."""

    words = "equal elements in one window"

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        source = call["self"]
        self.is_open = bool(self.open_nodes) and source.dim() > 0 and source.numel() > 0
        if self.is_open:
            self._call = {**call, "self": source.clone()}

    @property
    def open_nodes(self) -> list[Node]:
        return [user for user in self.node.users if is_getitem(user) and user.args[1] == 1]

    def _on(self, source: Tensor) -> Any:
        args, kwargs = shortest_call(self.node.target, self._call | {"self": source})  # type: ignore[arg-type]
        return call_target(self.node, list(args), kwargs)

    def draw(self, result: Any, number: int, generator: Generator) -> Any:
        source = self._call["self"]
        ranks = _widened(source).unique(return_inverse=True)[1].double()
        ranks = ranks.where(~source.isnan(), -1.0 if op_name(self.node) == "aten::cummin" else source.numel())
        rising = torch.arange(source.numel()).view(source.shape).double() / source.numel()
        # Kernels mostly take the first or the last, which chance could miss in a large window.
        turn = number % self.fewest_draws
        nudges = (rising, 1 - rising)[turn] if turn < 2 else torch.rand(source.shape, generator=generator)
        return result[0], self._on(ranks + nudges / 2)[1]

    def settled(self, part: int, got: Mapping[int, Tensor], eager: Any) -> Tensor:
        if part == 0:
            return got[0]
        source, indices = self._call["self"], got[1]
        if "dim" in self._call:
            dim = self._call["dim"] % source.dim()
            inside = (indices >= 0) & (indices <= _coordinates(source, dim))
            picked = source.gather(dim, indices.where(inside, 0))
        else:
            # Pooling ops have their rank in their names.
            rank = next(each for each in (1, 2, 3) if f"pool{each}d" in op_name(self.node))
            inside = self._in_their_windows(indices, rank)
            picked = source.flatten(-rank).gather(-1, indices.where(inside, 0).flatten(-rank)).view(indices.shape)
        return eager[1].where(inside & _equal(picked, eager[0]), indices)

    def _in_their_windows(self, indices: Tensor, rank: int) -> Tensor:
        """Pooling the coordinates themselves shows where each window begins and ends."""
        source, rest = self._call["self"], indices
        dilation = torch.as_tensor(self._call.get("dilation") or 1).expand(rank)
        inside = (indices >= 0) & (indices < source.shape[-rank:].numel())
        for dim in range(-1, -rank - 1, -1):
            at, rest = rest % source.shape[dim], rest // source.shape[dim]
            grid = _coordinates(source, dim).double()
            first, last = -self._on(-grid)[0], self._on(grid)[0]
            inside &= (first <= at) & (at <= last) & ((at - first) % dilation[dim] == 0)
        return inside


class TiedModes(Choice):
    """Any value that appears most often, and any index of it."""

    words = "values that are equally frequent"

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.is_open = call["self"].dim() > 0 and call["self"].numel() > 0
        if self.is_open:
            self._rows, self._dim = call["self"].movedim(call["dim"], -1).clone(), call["dim"]

    def _are_modes(self) -> Tensor:
        rows = _widened(self._rows).contiguous()
        ordered = rows.sort().values
        counts = torch.searchsorted(ordered, rows, right=True) - torch.searchsorted(ordered, rows)
        return (counts == counts.amax(-1, keepdim=True)) & ~rows.isnan()

    def draw(self, result: Any, number: int, generator: Generator) -> Any:
        indices = (self._are_modes() + torch.rand(self._rows.shape, generator=generator) / 2).argmax(-1, keepdim=True)
        return self._rows.gather(-1, indices).reshape(result[0].shape), indices.reshape(result[1].shape)

    def settled(self, part: int, got: Mapping[int, Tensor], eager: Any) -> Tensor:
        right, each_row = self._are_modes(), (*self._rows.shape[:-1], 1)
        if 0 in got:
            right &= self._rows == got[0].reshape(each_row)
        if part == 1:
            right &= _coordinates(self._rows, -1) == got[1].reshape(each_row)
            if (stray := (got[1] == eager[1]) & ~right.any(-1).reshape(eager[1].shape) & ~eager[0].isnan()).any():
                # Eager's own index is wrong beside another value.
                return got[1].where(~stray, -1)
        return eager[part].where(right.any(-1).reshape(eager[part].shape), got[part])


class UnsortedUnique(Choice):
    words = "distinct values that need not be sorted"
    is_discrete, reorders = False, True

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.is_open, self._dim = not call["sorted"], call.get("dim", 0)

    def _reordered(self, part: int, value: Tensor, order: Tensor) -> Tensor:
        """The parts are the values, the place of each input among them, and the counts. The last two may be empty."""
        if not value.numel():
            return value
        return order.argsort()[value] if part == 1 else value.index_select(self._dim if part == 0 else 0, order)

    def draw(self, result: Any, number: int, generator: Generator) -> Any:
        order = torch.randperm(result[0].shape[self._dim], generator=generator)
        return [self._reordered(part, value, order) for part, value in enumerate(result)]

    def settled(self, part: int, got: Mapping[int, Tensor], eager: Any) -> Tensor | None:
        if 0 not in got:
            return None
        if part == 1 and ((got[1] < 0) | (got[1] >= got[0].shape[self._dim])).any():
            return got[part]
        ours, theirs = (each.unique(dim=self._dim, return_inverse=True)[1] for each in (got[0], eager[0]))
        return self._reordered(part, got[part], ours.argsort()[theirs])


def _widened(tensor: Tensor) -> Tensor:
    return tensor.double() if is_inexact(tensor) else tensor.long()


def _coordinates(tensor: Tensor, dim: int) -> Tensor:
    return torch.arange(tensor.shape[dim]).expand(tensor.movedim(dim, -1).shape).movedim(-1, dim)


def _equal(one: Tensor, other: Tensor) -> Tensor:
    return (one == other) | (one.isnan() & other.isnan())


def has_plain_operands(call: Arguments) -> bool:
    return all(is_plain(each) for each in call.values() if torch.is_tensor(each))
