"""Records ordinary torch code as a `Program` while it runs in eager, and refuses calls that prove nothing."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from lowering_tests.fuzz.rng import Rng
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.facts import facts_of
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bind
from lowering_tests.graph.tensors import copy_tensors, is_plain, storage_id, tensors_in, whole_storage
from lowering_tests.graph.weights import Holding
from lowering_tests.scan.spaces import Chooser, Discarded

aten = torch.ops.aten

_LARGEST_VALUE = 1e4
MOST_ELEMENTS = 4096
_UNRECORDED = (aten.detach.default, aten.detach_.default, aten.lift_fresh.default)
# Whether these copy depends on strides, which a compiler may choose. So nothing may write to either side.
_MAY_COPY = (aten.reshape, aten.reshape_as, aten.flatten, aten.contiguous, aten.to, aten.type_as)
# Where these do copy, the graph has asked for another layout or type, and every compiler has to.
_COPIES_IF_NEED_BE = (aten.contiguous, aten.to)
_ONE_VALUE = (aten.fill_, aten.zero_)
_LARGEST_INTEGER = 2**50


@dataclass(eq=False)
class Graph:
    program: Program
    #: More than one if its shapes are dynamic.
    input_sets: list[list[Tensor]]
    #: How it was made, in words.
    origin: list[str] = field(default_factory=list)
    #: For any one result, in it and in the graphs that are made from it.
    most_elements: int = MOST_ELEMENTS


class Tape(TorchDispatchMode):
    """Inside `recording()`, make tensors with `x`, `weight` and their like, and call torch on them."""

    def __init__(self, rng: Rng, spelling: Chooser | None = None, one_size: int | None = None) -> None:
        super().__init__()
        self.rng, self._spelling, self._one_size = rng, spelling or rng, one_size
        #: Every input and result so far, but no weight.
        self.values: list[Tensor] = []
        #: Outputs beside those that `finish` is given.
        self.kept: list[Tensor] = []
        self.calls: list[tuple[OpOverload, dict[str, Any]]] = []
        self.allows_nan = False
        self.most_elements = MOST_ELEMENTS
        self._builder = ProgramBuilder(0)
        self._first_values: dict[Node, Tensor] = {}
        # The tensor is held so that its id is not used again.
        self._nodes: dict[int, tuple[Tensor, Node]] = {}
        self._read_only: set[int] = set()
        self._written: set[int] = set()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        # In inference mode composite ops arrive whole, under the names that the code uses.
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(), self, self.attempt():
            yield

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Raises `Discarded` if the code makes a call that eager rejects, and forgets the values that it made."""
        values, calls = list(self.values), list(self.calls)
        try:
            yield
        except (Discarded, RuntimeError, ValueError, IndexError, TypeError) as error:
            self.values, self.calls = values, calls
            raise Discarded(str(error)) from error

    @staticmethod
    @contextlib.contextmanager
    def paused() -> Iterator[None]:
        with _disable_current_modes(), torch.inference_mode(False), torch.no_grad():
            yield

    def pick(self, *spellings: Any) -> Any:
        """One of the ways in which models write this, of which the first is the most usual."""
        return spellings[self._spelling.index(len(spellings))]

    def either(self, *spellings: Callable[[], Any]) -> Any:
        return self.pick(*spellings)()

    def size(self) -> int:
        """With one size for all dimensions, a change of axis still gives a valid graph."""
        return self._one_size or self.rng.among((2, 3, 3, 4, 4, 5, 8))

    def sizes(self, rank: int) -> list[int]:
        return [self.size() for _ in range(rank)]

    def x(self, *shape: int, scale: float = 1.0) -> Tensor:
        with self.paused():
            return self.input(self.rng.normal(shape) * scale)

    def weight(self, *shape: int, positive: bool = False) -> Tensor:
        with self.paused():
            values = self.rng.normal(shape)
            return self.constant(values.abs() + 0.5 if positive else values)

    def indices(self, high: int, *shape: int) -> Tensor:
        with self.paused():
            return self.input(self.rng.integers(0, high, shape))

    def mask(self, *shape: int) -> Tensor:
        """True at the start of each row, so that no row is masked out whole."""
        with self.paused():
            values = self.rng.integers(0, 2, shape).bool()
            values[(..., 0) if shape else ()] = True
            return self.input(values)

    def input(self, value: Tensor) -> Tensor:
        return self.inputs([value])[0]

    def inputs(self, values: Sequence[Tensor]) -> list[Tensor]:
        """Those that share memory go on doing so."""
        with _disable_current_modes(), torch.inference_mode():
            working = copy_tensors(values)
        for value, copy in zip(values, working, strict=True):
            self._first_values[node := self._builder.input()] = value
            self._nodes[id(copy)] = copy, node
        self.values += working
        return working

    def constant(self, value: Tensor) -> Tensor:
        with _disable_current_modes(), torch.inference_mode():
            working = value.clone()
        self._node(working)
        return working

    def state(self, value: Tensor, holding: Holding) -> Tensor:
        """A weight that the graph may write to."""
        working = self.constant(value)
        self._read_only.remove(storage_id(working))
        self._node(working).meta["holding"] = holding
        return working

    def is_weight(self, value: Tensor) -> bool:
        return self._node(value).op == "get_attr"

    def _node(self, value: Tensor) -> Node:
        if id(value) not in self._nodes:
            with self.paused():
                self._nodes[id(value)] = value, self._builder.constant(value.detach().clone())
            self._read_only.add(storage_id(value))
        return self._nodes[id(value)][1]

    def __torch_dispatch__(self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op in _UNRECORDED:
            return args[0]
        operands = list(tensors_in([*args, *kwargs.values()]))
        if not all(map(is_plain, operands)) or any(isinstance(each, torch.ScriptObject) for each in args):
            raise Discarded("it takes a sparse or quantized tensor")
        nodes = map_aggregate((args, kwargs), lambda each: self._node(each) if torch.is_tensor(each) else each)
        result = self._run(op, args, kwargs, operands)
        node = self._builder.call(op, *nodes)
        self.calls.append((op, bind(op, args, kwargs)))
        several = not torch.is_tensor(result)
        for position, value in enumerate(result if several else [result]):
            if value is None:
                continue
            self._nodes[id(value)] = value, self._builder.item(node, position) if several else node
            # Tied elements may come in any order, and then so may all that is computed from their indices.
            if not (position and facts_of(op).orders):
                self.values = [*(each for each in self.values if each is not value), value]
        return result

    def _run(self, op: OpOverload, args: Sequence[Any], kwargs: Any, operands: list[Tensor]) -> Any:
        arguments, known = bind(op, args, kwargs), facts_of(op)
        if known.uninitialised or (known.needs and not known.needs(arguments)):
            raise Discarded("PyTorch does not define its result")
        if known.open_because and (reason := known.open_because(arguments)):
            raise Discarded(reason)
        if op._schema.is_mutable:
            written = [each.name for each in op._schema.arguments if each.alias_info and each.alias_info.is_write]
            targets = list(tensors_in([arguments[name] for name in written]))
            if self._read_only.intersection(map(storage_id, targets)):
                raise Discarded("it writes to a weight")
            if reason := next(filter(None, (_why_a_write_is_open(op, each, operands) for each in targets)), ""):
                raise Discarded(reason)
            # On copies first, since a write cannot be taken back.
            copies = map_aggregate((args, kwargs), lambda each: each.clone() if torch.is_tensor(each) else each)
            self._check(op(*copies[0], **copies[1]), arguments)
            self._written.update(map(storage_id, targets))
            return op(*args, **kwargs)
        result = self._check(op(*args, **kwargs), arguments)
        ours, theirs = set(map(storage_id, tensors_in(result))), set(map(storage_id, operands))
        is_new = op.overloadpacket in _COPIES_IF_NEED_BE and not ours & theirs
        if (op.overloadpacket in _MAY_COPY and not is_new) or (ours & theirs and not op.is_view):
            self._read_only |= ours | theirs
        return result

    def _check(self, result: Any, arguments: dict[str, Any]) -> Any:
        tensors = list(tensors_in(result))
        if not tensors or not all(is_plain(each) and not each.is_complex() for each in tensors):
            raise Discarded("it gives no plain tensor")
        if not all(0 < each.numel() <= self.most_elements for each in tensors):
            raise Discarded("its result is empty or large")
        largest = _largest(tensors)
        if all(each.dtype == torch.int64 for each in tensors) and largest <= _LARGEST_INTEGER:
            return result
        # Masks hold huge numbers on purpose, so those that an op is given may pass through it.
        if not (largest <= _LARGEST_VALUE or largest <= _largest(list(arguments.values())) or self._excuses(largest)):
            raise Discarded("its result is huge or NaN")
        return result

    def _excuses(self, largest: float) -> bool:
        return self.allows_nan and not math.isfinite(largest)

    def loose_ends(self) -> list[Tensor]:
        """The results that nothing reads, and the first result in each piece of memory that is written to."""
        results = [value for value in self.values if self._node(value).op == "call_function"]
        read = {id(each) for _, arguments in self.calls for each in tensors_in(list(arguments.values()))}
        unread = [value for value in results if id(value) not in read or not self._node(value).users]
        written = {storage_id(value): value for value in reversed(results) if storage_id(value) in self._written}
        return [*unread, *written.values()]

    def finish(self, outputs: Any) -> Graph:
        nodes = list(dict.fromkeys(map(self._node, tensors_in([outputs, self.kept]))))
        with self.paused():
            program = self._builder.finish(nodes, keeps_unread_inputs=False)
        if not program.ops or not program.placeholders:
            raise Discarded("it computes nothing from an input")
        return Graph(program, [[self._first_values[node] for node in self._builder.inputs]], [], self.most_elements)


def _why_a_write_is_open(op: OpOverload, target: Tensor, operands: Sequence[Tensor]) -> str:
    """Empty if it has one right answer, in whatever order the elements are written."""
    written = _places(target)
    if len(written.unique()) < written.numel() and op.overloadpacket not in _ONE_VALUE:
        return "it writes twice to one element"
    others = list(operands)
    del others[next(at for at, each in enumerate(others) if each is target)]
    for source in (each for each in others if storage_id(each) == storage_id(target)):
        is_the_same = torch.Tag.pointwise in op.tags and torch.equal(_places(source), written)
        if not is_the_same and torch.isin(_places(source), written).any():
            return "it writes to memory that it reads"
    return ""


def _places(x: Tensor) -> Tensor:
    """Of its elements, in its storage."""
    return torch.arange(len(whole_storage(x))).as_strided(x.shape, x.stride(), x.storage_offset())


def _largest(value: Any) -> float:
    """NaN if there is one."""
    if isinstance(value, list | tuple):
        sizes = list(map(_largest, value))
        return math.nan if any(map(math.isnan, sizes)) else max(sizes, default=0.0)
    if torch.is_tensor(value):
        return value.double().abs().max().item() if value.numel() else 0.0
    return abs(value) if isinstance(value, float) else 0.0
