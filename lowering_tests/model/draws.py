"""Takes the chance out of a model, so that a backend and eager can be handed the same random numbers."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from lowering_tests.capture.one_run import recorded
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import references
from lowering_tests.graph.aliasing import upstream, written_arguments
from lowering_tests.graph.program import Program, Values, call_target
from lowering_tests.graph.schema import bound_arguments, is_getitem, may_draw, op_name, shortest_call
from lowering_tests.graph.tensors import tensors_in
from lowering_tests.model.outputs import Outputs

aten = torch.ops.aten
#: These multiply their input by a mask.
_DROPOUTS = ("aten::dropout", "aten::feature_dropout")
#: The arguments by which attention and recurrent layers drop elements on the inside, where no mask can be handed in.
_INNER_DROPOUTS = ("dropout_p", "dropout")


def has_inner_dropout(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and any(map(bound_arguments(node).get, _INNER_DROPOUTS))


def turn_off_inner_dropout(graph: Graph) -> None:
    for node in filter(has_inner_dropout, graph.nodes):
        arguments = {name: 0.0 if name in _INNER_DROPOUTS else each for name, each in bound_arguments(node).items()}
        args, node.kwargs = shortest_call(node.target, arguments)  # type: ignore[arg-type]
        node.args = tuple(args)


def on_the_examples_branch(whole: Case) -> list[list[Tensor]]:
    """The input sets before the first on which the module makes other calls than the program holds."""
    if not whole.origin.module or len(whole.input_sets) == 1:
        return whole.input_sets

    def calls(program: Program) -> list[Any]:
        return [node.target for node in program.ops]

    # Random results do not tell the branches apart. Only a program that is a recorded run can lack one.
    runs = [calls(recorded(whole.origin.module.on(inputs))) for inputs in whole.input_sets]
    for position, (run, expectation) in enumerate(zip(runs, references(whole).expectations, strict=False)):
        if expectation.program.graph is not whole.program.graph or run != runs[0] == calls(whole.program):
            return whole.input_sets[:position]
    return whole.input_sets


class Draws:
    """What the random ops of a program draw on each of its input sets. Nodes keep their names without them."""

    def __init__(self, program: Program, input_sets: Sequence[Sequence[Tensor]]) -> None:
        self._program = program
        #: The generator's state before each run. From it, the program draws the very same again.
        self.states: list[Tensor] = []
        self._drawn: list[Values] = []
        self._is_tensor: dict[Node, bool] = {}
        for inputs in input_sets:
            self.states.append(torch.get_rng_state())
            self._drawn.append({})
            values = program.evaluate(inputs, functools.partial(self._step, self._drawn[-1]))
            self._is_tensor = {node: isinstance(value, Tensor) for node, value in values.items()}
        #: The ops whose results are replaced.
        self.nodes = list(self._drawn[0])

    def _step(self, drawn: Values, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not may_draw(node) or has_inner_dropout(node):
            return call_target(node, args, kwargs)
        before = torch.get_rng_state()
        if op_name(node) in _DROPOUTS:
            mask = call_target(node, [torch.ones_like(args[0]), *args[1:]], kwargs)
            torch.set_rng_state(before)
        result = call_target(node, args, kwargs)
        # Dropout carries the tag even where it draws nothing.
        if node in self._drawn[0] or (drawn is self._drawn[0] and not torch.equal(before, torch.get_rng_state())):
            drawn[node] = [each.clone() for each in tensors_in(mask if op_name(node) in _DROPOUTS else result)]
        return result

    def case(self, whole: Case, outputs: Outputs) -> Case:
        """The whole model with its draws as further inputs. Its ops' placement is for the model itself to say."""
        program, count = self._program, len(whole.input_sets[0])
        graph = Graph()
        copies = {node: graph.node_copy(node) for node in program.placeholders[:count]}
        given = {
            node: [graph.placeholder(f"drawn_{node.name}_{index}") for index in range(len(self._drawn[0][node]))]
            for node in self.nodes
        }
        # A random op hides what it was given, such as the probabilities of `multinomial`. So that is judged too.
        operands: dict[str, Node] = {}
        counted = [program.outputs[position] for position in outputs.counted]
        matters = upstream(counted) if outputs.masks else set(program.graph.nodes)
        for node in program.graph.nodes:
            if node in copies or node.op == "output":
                continue
            if node not in given:
                copies[node] = graph.node_copy(node, copies.__getitem__)
                continue
            for position, source in enumerate(self._hidden_by(node) if node in matters else ()):
                kept = graph.create_node("call_function", aten.clone.default, (copies[source],), name="given")
                operands[f"operand {position} of {node.name}"] = kept
            copies |= _replaced(graph, node, given[node], copies)
        graph.output((*map_arg(program.outputs, copies.__getitem__), *operands.values()))
        turn_off_inner_dropout(graph)

        fixed = Program(graph, program.constants, program.state)
        fixed.output_names = [*outputs.names, *operands] if operands else program.output_names
        input_sets = [
            [*inputs, *(each for node in self.nodes for each in drawn[node])]
            for inputs, drawn in zip(whole.input_sets, self._drawn, strict=False)
        ]
        # An output that is only a draw is right on any backend, and so is no ground for a pass.
        telling = [at for at in outputs.counted if not _is_copy_of_a_draw(fixed.outputs[at], given)]
        telling += range(len(program.outputs), len(fixed.outputs))
        case = whole.on(input_sets, fixed, replace(whole.request, proves_placement=False))
        return replace(case, expected=replace(case.expected, rules=replace(outputs, telling=telling)))

    def _hidden_by(self, node: Node) -> list[Node]:
        """The computed tensors whose values this op reads, and whose errors would not show in what replaces it."""
        if op_name(node) in _DROPOUTS:
            return []
        is_filled = bool(written_arguments(node)) and not any(word in op_name(node) for word in ("dropout", "rrelu"))
        sources = node.all_input_nodes[1:] if is_filled or op_name(node).endswith("_like") else node.all_input_nodes
        return [source for source in sources if source.op == "call_function" and self._is_tensor[source]]


def _replaced(graph: Graph, node: Node, draws: Sequence[Node], copies: dict[Node, Node]) -> dict[Node, Node]:
    """The nodes that stand for a random op, or for its items. None hands an input on, which a later op may write to."""

    def call(original: Node, op: OpOverload, *args: Node) -> dict[Node, Node]:
        return {original: graph.create_node("call_function", op, args, name=original.name)}

    if items := list(filter(is_getitem, node.users)):
        return {item: call(item, aten.clone.default, draws[item.args[1]])[item] for item in items}  # type: ignore[index]
    in_place = bool(node.args) and node.args[0] in written_arguments(node)
    if op_name(node) in _DROPOUTS:
        return call(node, aten.mul_.Tensor if in_place else aten.mul.Tensor, copies[node.all_input_nodes[0]], draws[0])
    if in_place:
        return call(node, aten.copy_.default, copies[node.all_input_nodes[0]], draws[0])
    return call(node, aten.clone.default, draws[0])


def _is_copy_of_a_draw(node: Node, draws: dict[Node, list[Node]]) -> bool:
    return node.target is aten.clone.default and any(node.args[0] in each for each in draws.values())
