"""Small changes to the calls of a graph: the ones that a compiler's pattern is likely to overlook."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.tape import Graph, Tape, aten
from lowering_tests.graph.program import Values, run_nodes
from lowering_tests.graph.schema import bind, bound_arguments, shortest_call
from lowering_tests.graph.tensors import storage_id
from lowering_tests.scan.spaces import Discarded

Arguments = dict[str, Any]
#: Makes a call in place of the one that it is given.
Edit = Callable[[Tape, OpOverload, Arguments], Any]


class Change(NamedTuple):
    description: str
    #: The names of the nodes that it is made to.
    nodes: Sequence[str]
    edit: Edit
    #: What becomes of each input, and of each weight.
    of_inputs: Callable[[Tensor], Tensor] | None = None
    of_weights: Callable[[Tensor], Tensor] | None = None


def call(op: Any, arguments: Arguments) -> Any:
    args, kwargs = shortest_call(op, arguments)
    return op(*args, **kwargs)


def replay(
    graph: Graph,
    tape: Tape,
    changes: Sequence[Change] = (),
    inputs: Sequence[Tensor] = (),
    overwritten: int | None = None,
) -> list[Any]:
    """Runs the graph on a tape that is recording, and returns its outputs."""
    program, edits = graph.program, {name: change.edit for change in changes for name in change.nodes}
    inputs, weights, tape.most_elements = inputs or graph.input_sets[0], program.weights, graph.most_elements
    with tape.paused():
        for change in changes:
            inputs = list(map(change.of_inputs, inputs)) if change.of_inputs else inputs
            weights = (
                {node: change.of_weights(each) for node, each in weights.items()} if change.of_weights else weights
            )
    values: Values = dict(zip(program.placeholders, tape.inputs(inputs), strict=True))
    values |= {node: tape.constant(value) for node, value in weights.items()}

    def step(node: Node, args: list[Any], kwargs: Arguments) -> Any:
        op: Any = node.target
        return edits[node.name](tape, op, bind(op, args, kwargs)) if node.name in edits else op(*args, **kwargs)

    run_nodes(program.calls, values, step)
    if overwritten is not None:
        values[program.placeholders[overwritten]].add_(2)
    return [values[node] for node in program.outputs]


def replayed(graph: Graph, changes: Sequence[Change], rng: Rng) -> Graph:
    """Raises `Discarded` if that is no valid graph."""
    tape = Tape(rng)
    with tape.recording():
        other = tape.finish(replay(graph, tape, changes))
    other.origin = [*graph.origin, *(change.description for change in changes)]
    return other


def changed(graph: Graph, changes: Sequence[Change], rng: Rng) -> Graph:
    """Also raises `Discarded` if it is the same graph."""
    other = replayed(graph, changes, rng)
    if other.program.same_as(graph.program) and all(change.nodes for change in changes):
        raise Discarded("the change has no effect")
    return other


def for_training(graph: Graph, rng: Rng) -> Iterator[Graph]:
    """Sometimes, the graph with an input overwritten at its end. A backward pass must not read that input again."""
    floats = [position for position, each in enumerate(graph.input_sets[0]) if each.is_floating_point()]
    if len(graph.input_sets) > 1 or len(floats) + len(graph.program.weights) < 2 or not rng.chance(0.4):
        return
    for position in rng.shuffled(floats)[:2]:
        tape = Tape(rng)
        with contextlib.suppress(Discarded):
            with tape.recording():
                other = tape.finish(replay(graph, tape, overwritten=position))
            other.origin = [*graph.origin, f"input {position} is overwritten at the end"]
            yield other


_CHOICES: dict[str, Sequence[Any]] = {
    "rounding_mode": ("floor", "trunc", None),
    "approximate": ("tanh", "none"),
    "mode": ("reflect", "replicate", "constant"),
    "dtype": (torch.int32, torch.float16, torch.float64, torch.bool, torch.float32, torch.int8),
}
# Values for an argument that is None.
_GIVEN: dict[str, Sequence[Any]] = {
    "divisor_override": (3,),
    "value": (1.5,),
    "scale": (0.9,),
    "min": (-0.5,),
    "max": (0.5,),
    "correction": (0,),
    "start": (1,),
    "end": (-1,),
}
# They change nothing, or they make the result random.
_LEFT_ALONE = {"cudnn_enable", "cudnn_enabled", "non_blocking", "copy", "pin_memory", "implicit", "sparse"}
_LEFT_ALONE |= {"train", "training", "use_input_stats", "dropout_p", "momentum", "scale_grad_by_freq", "padding_idx"}
_LEFT_ALONE |= {"enable_gqa", "sparse_grad", "sorted", "groups"}
_END = 2**63 - 1
# What real models add under a root, and what they mask with.
_EPSILONS = 1e-6, 1e-4, 1e-12, 1e-3, 1e-5, 1e-8
_MASKS = -100.0, -1e4, -1e9, -math.inf


def other_values(name: str, value: Any) -> list[Any]:
    """What an argument could be instead, with the most telling first."""
    if name in _LEFT_ALONE:
        return []
    others: Sequence[Any] = ()
    if name in _CHOICES and (value is not None or name != "dtype"):
        others = _CHOICES[name]
    elif value is None or value == _END:
        others = _GIVEN.get(name, ())
    elif isinstance(value, bool):
        others = [not value]
    elif isinstance(value, int) and name.startswith(("dim", "start_dim", "end_dim")):
        others = [value - 1, value + 1, 0, 1, -1] if value else [1, -1, 2]
    elif isinstance(value, int | float):
        others = _other_numbers(name, value)
    elif isinstance(value, list | tuple) and value and all(isinstance(each, int | float) for each in value):
        others = _other_lists(name, list(value))
    return list({repr(each): each for each in others if each != value}.values())


def _other_numbers(name: str, value: float) -> list[float]:
    if name == "alpha":
        return [2, -1, 0]
    if _is_an_epsilon(value) or name == "eps":
        return [0.1, *_EPSILONS, 0.0]
    if value <= _MASKS[0]:
        return [0.0, *_MASKS, -1.0]
    # Zero is where rules have their exceptions, and a number that is nearly right gets past a loose comparison.
    others = [0 * value, value + 1, -value, 2 * value, 1 + 0 * value]
    return [*others, value * 1.01, value * 1.0005] if isinstance(value, float) else others


def _is_an_epsilon(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= max(_EPSILONS)


def _other_lists(name: str, value: list[Any]) -> list[list[Any]]:
    *start, last = value
    swaps = [[*value[:at], value[at + 1], value[at], *value[at + 2 :]] for at in reversed(range(len(start)))]
    if name in ("dims", "size", "shape", "repeats", "sizes", "split_sizes"):
        return [*swaps, value[::-1], [*start, last + 1], [*value[1:], value[0]]]
    if name == "dim":
        return [*([*start, other] for other in other_values(name, last)), [*value, value[0] - 1]]
    return [[each + 1 for each in value], [*start, last + 1], [each - 1 for each in value], [value[0] - 2, *value[1:]]]


def of_arguments(graph: Graph) -> Iterator[list[Change]]:
    """For each argument, its changes. Calls that are alike change together, as they would in a model's source."""
    alike: dict[tuple[Any, str, str], list[Node]] = {}
    for node in graph.program.ops:
        for name, value in bound_arguments(node).items():
            if other_values(name, value):
                alike.setdefault((node.target, name, repr(value)), []).append(node)
    for (op, name, _), nodes in alike.items():
        old = bound_arguments(nodes[0])[name]
        options = [
            Change(f"{name}={value} in {_name(op)}", [node.name for node in nodes], _setting(name, value))
            for value in other_values(name, old)
        ]
        if _is_an_epsilon(old):
            # One epsilon shows in place of another only beside small numbers.
            yield options[:1]
            options = [each._replace(of_inputs=_scaled(0.01)) for each in options[1:]]
        yield options


def _scaled(factor: float) -> Callable[[Tensor], Tensor]:
    return lambda x: x * factor if x.is_floating_point() else x


def _cast(dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    return lambda x: (x if dtype.is_floating_point else 3 * x).to(dtype) if x.is_floating_point() else x


def _of_all_inputs() -> Iterator[Change]:
    whole = functools.partial(Change, nodes=(), edit=lambda _, op, arguments: call(op, arguments))
    for dtype in (torch.float64, torch.float16, torch.bfloat16, torch.int64):
        yield whole(f"inputs of {dtype}", of_inputs=_cast(dtype))
        yield whole(f"inputs and weights of {dtype}", of_inputs=_cast(dtype), of_weights=_cast(dtype))
    others: dict[str, Callable[[Tensor], Tensor]] = {
        "large inputs": _scaled(30),
        "small inputs": _scaled(0.01),
        "inputs of the other sign": _scaled(-1),
        "inputs with ties and zeros": lambda x: x.round() if x.is_floating_point() else x,
        "inputs with one more dimension": lambda x: torch.stack(
            [x.roll(each) for each in range(len(x) if x.dim() else 2)]
        ),
        "inputs with one dimension less": lambda x: x[0].clone() if x.dim() > 1 else x,
        "inputs with a first dimension of 1": lambda x: x[:1].clone() if x.dim() else x,
        "transposed inputs": lambda x: x.mT.contiguous().mT if x.dim() > 1 else x,
    }
    yield from (whole(description, of_inputs=change) for description, change in others.items())


def every_change(graph: Graph, turn: int) -> Iterator[list[Change]]:
    """Each with others to try if it is not valid. Each turn has other values for the arguments."""
    for options in of_arguments(graph):
        for rank in (2 * turn, 2 * turn + 1):
            yield options[rank : rank + 1]
        for name in options[0].nodes if len(options[0].nodes) > 1 else ():
            yield [each._replace(nodes=[name]) for each in options[turn:]]
    yield from ([change] for change in _of_all_inputs() if turn < 2)
    for node in graph.program.ops:
        yield from ([_of_structure(node, edit)] * 3 for edit in dict.fromkeys(_OF_STRUCTURE))


def _setting(name: str, value: Any) -> Edit:
    return lambda _, op, arguments: call(op, arguments | {name: value})


def _name(op: Any) -> str:
    return str(op.overloadpacket.__name__)


def at_random(graph: Graph, rng: Rng) -> Change:
    if rng.chance(0.4):
        change = rng.among(rng.among(list(of_arguments(graph))))
        return change._replace(nodes=[rng.among(change.nodes)]) if rng.chance(0.5) else change
    return _of_structure(rng.among(graph.program.ops), rng.among(_OF_STRUCTURE))


def with_an_op_before(graph: Graph, rng: Rng) -> Change:
    readers = [node for node in graph.program.ops if any(each.op == "placeholder" for each in node.all_input_nodes)]
    return _of_structure(rng.among(readers), _of_an_operand(_an_op_in_between, weights=False))


def _of_structure(node: Node, edit: Edit) -> Change:
    return Change(f"{edit.__name__.strip('_').replace('_', ' ')} in {_name(node.target)}", [node.name], edit)


def _another_argument(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    name = tape.rng.among([name for name, value in arguments.items() if other_values(name, value)])
    return call(op, arguments | {name: tape.rng.among(other_values(name, arguments[name]))})


def _swapped_operands(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    if isinstance(parts := arguments.get("tensors"), list):
        return call(op, arguments | {"tensors": parts[::-1]})
    names = [name for name, value in arguments.items() if torch.is_tensor(value)]
    one, other = tape.rng.shuffled(names)[:2]
    return call(op, arguments | {one: arguments[other], other: arguments[one]})


_SIBLINGS = [
    names.split()
    for names in (
        "add sub",
        "add_ sub_",
        "mul div",
        "mul_ div_",
        "maximum minimum",
        "sum mean",
        "amax amin",
        "relu abs neg sigmoid tanh silu relu6 hardswish",
        "sqrt rsqrt reciprocal",
        "exp expm1",
        "log log1p",
        "erf tanh",
        "sin cos",
        "floor ceil round trunc",
        "gt ge lt le eq ne",
        "clamp_min clamp_max",
        "softmax log_softmax",
        "cat stack",
        "tril triu",
        "var std",
        "logical_and logical_or logical_xor",
    )
]


def _a_like_op(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    others = [name for names in _SIBLINGS if _name(op) in names for name in names if name != _name(op)]
    args, kwargs = shortest_call(op, arguments)
    return getattr(aten, tape.rng.among(others))(*args, **kwargs)


def _in_place(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    if op.is_view or not hasattr(aten, f"{_name(op)}_"):
        raise Discarded("the op has no such form")
    args, kwargs = shortest_call(op, arguments)
    return getattr(aten, f"{_name(op)}_")(*args, **kwargs)


def _of_an_operand(change: Callable[[Tape, Tensor], Tensor], weights: bool | None = None) -> Edit:
    """`weights` says whether the operand must be a weight, or must not."""

    def edit(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
        def suits(value: Any) -> bool:
            return torch.is_tensor(value) and weights in (None, tape.is_weight(value))

        if isinstance(parts := arguments.get("tensors"), list):
            chosen = tape.rng.index(len(parts))
            parts = [change(tape, part) if position == chosen else part for position, part in enumerate(parts)]
            return call(op, arguments | {"tensors": parts})
        name = tape.rng.among([name for name, value in arguments.items() if suits(value)])
        return call(op, arguments | {name: change(tape, arguments[name])})

    edit.__name__ = change.__name__
    return edit


def _an_operand_that_is_also_an_output(tape: Tape, x: Tensor) -> Tensor:
    tape.kept.append(x)
    return x


def _an_operand_with_a_second_user(tape: Tape, x: Tensor) -> Tensor:
    tape.kept.append(x + 1)
    return x


def _another_operand(tape: Tape, x: Tensor) -> Tensor:
    others = [each for each in tape.values if each is not x and (each.shape, each.dtype) == (x.shape, x.dtype)]
    return tape.rng.among(others) if others and tape.rng.chance(0.5) else _an_input_for_a_weight(tape, x)


def _an_input_for_a_weight(tape: Tape, x: Tensor) -> Tensor:
    with tape.paused():
        return tape.input(x.flatten().roll(1).view(x.shape).clone())


def _an_op_in_between(tape: Tape, x: Tensor) -> Tensor:
    between: list[Callable[[], Tensor]] = [x.neg, x.relu, lambda: x.transpose(-1, -2), lambda: x.flip(-1), x.floor]
    return tape.rng.among(between)()


def _another_broadcast(tape: Tape, x: Tensor) -> Tensor:
    shape, size = list(x.shape), max(x.shape, default=1)
    whole = list(tape.rng.among(tape.values).shape)
    other_axes = [shape[::-1], [*shape, 1], [size], [size, 1]]
    shapes = [*other_axes * 2, [], [1], whole, [1] * len(whole) + shape, [2, *[1] * len(whole)]]
    return tape.weight(*tape.rng.among(shapes))


def _special_values(tape: Tape, x: Tensor) -> Tensor:
    with tape.paused():
        ones, first = torch.ones_like(x), (torch.arange(x.numel()) == 0).view(x.shape)
        # The last two look like a neutral element to a rule that reads only the first number.
        values = [-x, ones, ones * 0, x.where(~first, 0), x.where(~first, 1)]
        return tape.constant(tape.rng.among(values))


def _a_tensor_for_a_number(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    if not isinstance(number := arguments.get("other"), int | float):
        raise Discarded("it has no number")
    x = arguments["self"]
    with tape.paused():
        shape = tape.rng.among([(), (1,), x.shape[-1:], (*x.shape[-2:-1], 1), (1,) * (x.dim() + 1)])
        values = torch.arange(shape and torch.Size(shape).numel() or 1).view(shape) * 0.5 + number
    return op.overloadpacket(x, tape.constant(values))


def _an_optional_operand(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    """Left out if it is given, and given if it is left out."""
    name = tape.rng.among([each.name for each in op._schema.arguments if str(each.type) == "Optional[Tensor]"])
    if arguments[name] is not None:
        return call(op, arguments | {name: None})
    shapes = [
        shape
        for x in arguments.values()
        if torch.is_tensor(x)
        for shape in (x.shape[:1], x.shape[-1:], x.shape[-2:-1] * 2)
    ]
    return call(op, arguments | {name: tape.weight(*tape.rng.among(shapes))})


def _another_weight(tape: Tape, x: Tensor) -> Tensor:
    with tape.paused():
        return tape.constant(x * 2)


def _a_write_to_its_memory(tape: Tape, x: Tensor) -> Tensor:
    sharing = [each for each in tape.values if storage_id(each) == storage_id(x)]
    target = tape.rng.among(sharing)
    (target[..., :1] if tape.rng.chance(0.5) else target).add_(1)
    return x


def _a_second_call(tape: Tape, op: OpOverload, arguments: Arguments) -> Any:
    first = call(op, arguments)
    tape.kept.append(tape.rng.among(NEARLY_THE_SAME)(tape, op, arguments))
    return first


#: Calls that a compiler may take for the one that they are given.
NEARLY_THE_SAME: list[Edit] = [
    lambda _, op, arguments: call(op, arguments),
    _another_argument,
    _another_argument,
    _swapped_operands,
    _of_an_operand(_another_weight, weights=True),
    *[_of_an_operand(_a_write_to_its_memory, weights=False)] * 2,
]
_OF_STRUCTURE: list[Edit] = [
    _a_second_call,
    _swapped_operands,
    _a_like_op,
    _in_place,
    _a_tensor_for_a_number,
    _of_an_operand(_an_operand_that_is_also_an_output, weights=False),
    _of_an_operand(_an_operand_with_a_second_user, weights=False),
    _of_an_operand(_another_operand, weights=False),
    _of_an_operand(_an_op_in_between),
    _of_an_operand(_an_input_for_a_weight, weights=True),
    *[_of_an_operand(_another_broadcast, weights=True)] * 3,
    _of_an_operand(_special_values, weights=True),
    _of_an_operand(_another_broadcast, weights=False),
    _an_optional_operand,
]
