"""A captured module: one FX graph, its weights, and a way to run it in eager."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils import _pytree as pytree

from lowering_tests.graph.aliasing import written_arguments, written_roots
from lowering_tests.graph.facts import facts
from lowering_tests.graph.schema import is_op, may_draw
from lowering_tests.graph.tensors import are_large, copy_tensors, identical, is_plain
from lowering_tests.graph.weights import holding_of

Values = dict[Node, Any]
#: Computes one node from its resolved arguments.
Step = Callable[[Node, list[Any], dict[str, Any]], Any]

#: What export notes about a node for vendors to read. Quantizers and `torch.fx.traceback.annotate` write to `custom`.
EXPORTS_META = ("custom", "nn_module_stack", "source_fn_stack", "stack_trace")
_OWN_META = ("source", "label", "is_buffer", "from_shapes", "parameter", "path", "holding", "spelled_as")


def lasting_meta(node: Node) -> dict[str, Any]:
    """What of its `meta` holds for any copy of the node, on any inputs and in any process."""
    meta = {key: node.meta[key] for key in (*EXPORTS_META, *_OWN_META) if key in node.meta}
    if stack := meta.get("source_fn_stack"):
        # Arm's quantizer puts a node where its name belongs.
        meta["source_fn_stack"] = [(str(name), function) for name, function in stack]
    return meta


def call_target(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return node.target(*args, **kwargs)  # type: ignore[operator]


def resolve(argument: Any, values: Mapping[Node, Any]) -> Any:
    """The argument with values in place of nodes, in plain lists where FX has immutable ones."""
    if isinstance(argument, Node):
        return values[argument]
    if isinstance(argument, list | tuple):
        return [resolve(item, values) for item in argument]
    if isinstance(argument, dict):
        return {key: resolve(item, values) for key, item in argument.items()}
    return argument


def run_nodes(nodes: Sequence[Node], values: Values, step: Step = call_target) -> None:
    for node in nodes:
        values[node] = step(node, resolve(node.args, values), resolve(node.kwargs, values))


@dataclass(eq=False)
class Derivation:
    """How a backward pass belongs to its forward one. Each mapping goes from its nodes' names to the forward nodes'."""

    #: With its state and parameters as inputs.
    forward: "Program"
    #: The backend gets `forward` and differentiates it. The backward program is then only the reference.
    by_backend: bool
    #: The inputs that the forward pass has too, and those of them that it is differentiated by.
    inputs: dict[str, str]
    leaves: dict[str, str]
    #: The other inputs, each of which is the gradient of a forward result.
    seeds: dict[str, str]
    #: The outputs: first the gradients of the leaves that have one, then any values of the forward pass.
    gradients: dict[str, str]
    shown: dict[str, str]
    #: The ops that repeat a forward op, and those that compute its gradient.
    recomputed: dict[str, str]
    backward: dict[str, str]
    #: The forward nodes whose values have a gradient.
    differentiated: set[str]


@dataclass(eq=False)
class Program:
    #: Takes the module's tensor inputs and then `state`; returns a flat tuple.
    graph: Graph
    #: The values of the `get_attr` nodes. The graph never writes to them.
    constants: dict[str, Any]
    #: First values of the weights that the graph writes to, such as running statistics.
    state: list[torch.Tensor] = field(default_factory=list)
    #: Source ops that the capture resolved from shapes, and that have no node.
    folded: list[str] = field(default_factory=list)
    #: Set if it is a backward pass.
    derivation: Derivation | None = None
    #: What the module calls its outputs, if it names them.
    output_names: Sequence[str] = ()

    @property
    def is_trained(self) -> bool:
        """Whether it is a backward pass that the backend derives for itself."""
        return bool(self.derivation and self.derivation.by_backend)

    @property
    def forward(self) -> "Program":
        """The program itself, or the one that it is the backward pass of."""
        return self.derivation.forward if self.derivation else self

    @property
    def compiled(self) -> "Program":
        """The program that the backend is handed."""
        return self.forward if self.is_trained else self

    @cached_property
    def placeholders(self) -> list[Node]:
        return self.graph.find_nodes(op="placeholder")

    @cached_property
    def calls(self) -> list[Node]:
        return [node for node in self.graph.nodes if node.op == "call_function"]

    @cached_property
    def ops(self) -> list[Node]:
        return [node for node in self.calls if is_op(node)]

    @cached_property
    def outputs(self) -> list[Node]:
        return list(self.graph.output_node().args[0])  # type: ignore[arg-type]

    @cached_property
    def weights(self) -> Values:
        """The state and the constants, by node."""
        state = zip(self.placeholders[len(self.placeholders) - len(self.state) :], self.state, strict=True)
        return dict(state) | {node: self.constants[node.target] for node in self.graph.find_nodes(op="get_attr")}

    @cached_property
    def mutates(self) -> bool:
        return bool(written_roots(self.graph))

    def initial_values(
        self, inputs: Sequence[torch.Tensor], only_read: bool = False, state: Sequence[Any] = ()
    ) -> Values:
        """The constants, and copies of the inputs and the state. Large inputs that are only read are not copied."""
        given = [*inputs, *(state or self.state)]
        is_shared = only_read and are_large(given) and not self.mutates
        values = dict(zip(self.placeholders, given if is_shared else copy_tensors(given), strict=True))
        return values | {node: self.constants[node.target] for node in self.graph.find_nodes(op="get_attr")}

    def evaluate(self, inputs: Sequence[torch.Tensor], step: Step = call_target) -> Values:
        """Every node's value, in eager. `inputs` are left as they are."""
        values = self.initial_values(inputs, only_read=True)
        run_nodes(self.calls, values, step)
        return values

    @cached_property
    def remembered_call(self) -> Step:
        """As `call_target`, for a caller that only reads the results. A call on a large weight is made only once."""
        if not are_large(self.constants.values()) or any(map(written_arguments, self.calls)):
            return call_target
        earlier: dict[Node, list[tuple[list[Any], Any]]] = {}

        def step(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
            given = pytree.tree_leaves((args, kwargs))
            if may_draw(node) or facts(node).uninitialised or not are_large(given):
                return call_target(node, args, kwargs)
            for others, result in earlier.setdefault(node, []):
                if all(map(_are_the_same, given, others)):
                    return result
            earlier[node] = [*earlier[node][-1:], (given, call_target(node, args, kwargs))]
            return earlier[node][-1][1]

        return step

    def results(self, values: Values) -> list[Any]:
        """All that a run leaves behind: the outputs, then the inputs and the state as they are afterwards."""
        return [values[node] for node in (*self.outputs, *self.placeholders)]

    @cached_property
    def text(self) -> str:
        return repr([(node.name, str(node.target), node.args, node.kwargs) for node in self.graph.nodes])

    def same_as(self, other: "Program") -> bool:
        """Whether a backend would be handed the very same graph and weights."""
        if self.text != other.text or _marks(self) != _marks(other):
            return False
        pairs = zip([*self.constants.values(), *self.state], [*other.constants.values(), *other.state], strict=True)
        return all(
            isinstance(ours, torch.Tensor) and identical(ours, theirs) and ours.stride() == theirs.stride()
            for ours, theirs in pairs
        )


def _are_the_same(one: Any, other: Any) -> bool:
    return identical(one, other) and (not is_plain(one) or one.stride() == other.stride())


def _marks(program: Program) -> list[Any]:
    return [*map(holding_of, program.weights), *(repr(node.meta.get("custom") or None) for node in program.calls)]
