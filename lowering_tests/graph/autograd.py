"""A program's backward pass as one more program: from its inputs and output gradients to its input gradients."""

import bisect
import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.nn.attention import SDPBackend, sdpa_kernel

from lowering_tests.graph.aliasing import written_arguments, written_roots
from lowering_tests.graph.program import Derivation, Program, Values, call_target, run_nodes
from lowering_tests.graph.recording import Recorder
from lowering_tests.graph.schema import bind, is_getitem, op_name
from lowering_tests.graph.tensors import is_plain, tensors_in

aten = torch.ops.aten


def lifted(program: Program, parameters: Collection[Node]) -> tuple[Program, list[Tensor]]:
    """The program with its state and these constants as further inputs, and their values. Nodes keep their names."""
    inputs = [*program.placeholders, *(node for node in program.weights if node in parameters)]
    forward, given = _copied(program, inputs, program.outputs), len(program.placeholders) - len(program.state)
    for position, node in enumerate(forward.placeholders):
        kind = f"input {position}" if position < given else f"buffer {position - given}"
        if "label" not in node.meta:
            node.meta.update(
                label=node.meta.get("parameter", kind), is_buffer=position >= given and "parameter" not in node.meta
            )
    return forward, [program.weights[node] for node in inputs[given:]]


def _copied(program: Program, inputs: Sequence[Node], outputs: Sequence[Node]) -> Program:
    graph = Graph()
    copies = {node: graph.placeholder(node.name) for node in inputs}
    for node in program.graph.nodes:
        if node not in copies and node.op != "output":
            copies[node] = graph.node_copy(node, copies.__getitem__)
    for node, copy in copies.items():
        copy.meta = dict(node.meta)
    graph.output(tuple(copies[node] for node in outputs))
    constants = {node.name: value for node, value in program.weights.items() if node not in inputs}
    return Program(graph, constants, folded=program.folded)


class _Writable(torch.autograd.Function):
    """A leaf cannot be written to, and a clone would have other strides. This gives a tensor's own memory a history."""

    @staticmethod
    def forward(context: Any, leaf: Tensor, memory: list[Tensor]) -> Tensor:
        return memory[0].detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return gradient, None


def tracked(tensor: Tensor, is_written: bool) -> tuple[Tensor, Tensor]:
    """A leaf to differentiate by, and what to pass in the tensor's place."""
    leaf = (tensor.clone() if is_written else tensor).detach().requires_grad_()
    return leaf, _Writable.apply(leaf, [tensor]) if is_written else leaf


def track(program: Program, values: Values, names: Collection[str]) -> dict[str, Tensor]:
    """Makes the named inputs among `values` require gradients, and returns their leaves."""
    written, leaves = written_roots(program.graph), {}
    for node in program.placeholders:
        if node.name in names:
            leaves[node.name], values[node] = tracked(values[node], node in written)
    return leaves


def results_with_gradients(program: Program, values: Values) -> list[Node]:
    """The outputs, and the inputs that were written to, through which a gradient can flow back."""
    written = written_roots(program.graph)
    inputs = (node for node in program.placeholders if not node.meta.get("is_buffer"))
    nodes = [*program.outputs, *(node for node in inputs if node in written)]
    by_tensor = {values[node]: node for node in reversed(nodes) if torch.is_tensor(values[node])}
    return [node for node in dict.fromkeys(nodes) if node in by_tensor.values() and values[node].requires_grad]


def output_gradient(result: Tensor, generator: torch.Generator) -> Tensor:
    """Random, since equal ones hide a gradient that goes to the wrong place. None is so small as to hide an error."""
    shape = (*result.shape, 2) if result.is_complex() else result.shape
    drawn = torch.rand(shape, generator=generator) * 3 - 1.5
    drawn += torch.full_like(drawn, 0.5).copysign(drawn)
    return (torch.view_as_complex(drawn) if result.is_complex() else drawn).to(result.dtype)


def joint_program(
    forward: Program, inputs: Sequence[Tensor], names: Collection[str], seed: int, by_backend: bool
) -> tuple[Program, list[Tensor]] | None:
    """The backward pass by the named inputs, and its inputs. None if no result depends on them.

    It holds on these inputs. Sizes, and numbers that were read from tensors, are constants in it.
    """
    generator = torch.Generator().manual_seed(seed)
    with torch.enable_grad(), _portable_kernels():
        values = forward.initial_values(inputs)
        leaves = track(forward, values, names)
        tape = _Tape([values[node] for node in forward.placeholders])
        with tape:
            run_nodes(forward.calls, values, tape.step)
        seeds = {node: output_gradient(values[node], generator) for node in results_with_gradients(forward, values)}
        if not seeds:
            return None
        tape.nodes |= {each: tape.builder.input() for each in seeds.values()}
        with tape:
            seeded = [values[node] for node in seeds]
            found = torch.autograd.grad(seeded, list(leaves.values()), list(seeds.values()), allow_unused=True)
    gradients = {name: each for name, each in zip(leaves, found, strict=True) if each is not None}
    if not gradients:
        return None
    if any(each.layout != torch.strided for each in gradients.values()):
        raise NotImplementedError("the gradient is a sparse tensor, which backends are not handed")
    # A training compile has a forward pass of its own, and dropout's result tells which mask both passes must use.
    telling = [*(forward.outputs if by_backend else ()), *tape.dropouts(forward)]
    shown = {node: values[node] for node in telling if is_plain(values[node])}
    joint = tape.finish(gradients, shown)
    if by_backend and (more := [node for node in shown if node not in forward.outputs]):
        forward = _copied(forward, forward.placeholders, [*forward.outputs, *more])
    placeholders, outputs = [node.name for node in joint.placeholders], [node.name for node in joint.outputs]
    given = dict(zip(placeholders, (node.name for node in forward.placeholders), strict=False))
    joint.derivation = Derivation(
        forward,
        by_backend,
        inputs=given,
        leaves={ours: theirs for ours, theirs in given.items() if theirs in leaves},
        seeds=dict(zip(placeholders[len(given) :], (node.name for node in seeds), strict=True)),
        gradients=dict(zip(outputs, gradients, strict=False)),
        shown=dict(zip(outputs[len(gradients) :], (node.name for node in shown), strict=True)),
        recomputed={node.name: node.meta["forward"] for node in joint.ops if "forward" in node.meta},
        backward={node.name: node.meta["backward"] for node in joint.ops if "backward" in node.meta},
        differentiated={node.name for node in values if _has_a_gradient(node, values)},
    )
    return joint, [*inputs, *seeds.values()]


def _has_a_gradient(node: Node, values: Values) -> bool:
    written = [values[target] for target in written_arguments(node)] if node.op == "call_function" else []
    return any(tensor.requires_grad for tensor in tensors_in([values[node], *written]))


@contextlib.contextmanager
def _portable_kernels() -> Iterator[None]:
    """Otherwise attention and LSTMs turn into ops that exist only for PyTorch's own CPU kernels."""
    was_enabled = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mkldnn.enabled = was_enabled


def autograd_clock() -> int:
    """The number that autograd gives its next node."""
    return torch.autograd._get_sequence_nr()


def running_backward_of() -> int | None:
    """The number of the autograd node that is running, if one is."""
    node = torch._C._current_autograd_node()
    return None if node is None else node._sequence_nr()


class _Tape(Recorder):
    """Also notes which op of the forward program each call belongs to."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__(inputs)
        self._starts: list[int] = []
        self._steps: list[Node] = []
        self._dropouts: set[Node] = set()

    def step(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if is_getitem(node):
            return call_target(node, args, kwargs)
        self._starts.append(autograd_clock())
        self._steps.append(node)
        is_dropout = op_name(node) in ("aten::dropout", "aten::native_dropout")
        return self._dropout(node, args, kwargs) if is_dropout else call_target(node, args, kwargs)

    def _dropout(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """On the CPU, `dropout` is spelled with `bernoulli_`. Compilers know it as `native_dropout`."""
        source, p, train = bind(node.target, args, kwargs).values()  # type: ignore[arg-type]
        if train is False or not 0 < p < 1 or not source.numel():
            return call_target(node, args, kwargs)
        self._dropouts.add(node)
        if op_name(node) == "aten::native_dropout":
            return call_target(node, args, kwargs)
        if node.target is aten.dropout_.default:
            return source.copy_(aten.native_dropout.default(source.clone(), p, True)[0])
        return aten.native_dropout.default(source, p, True)[0]

    def dropouts(self, forward: Program) -> list[Node]:
        """The nodes that hold what dropout gave."""
        firsts = [node for node in forward.calls if is_getitem(node) and node.args[1] == 0]
        direct = [node for node in forward.calls if node in self._dropouts and op_name(node) == "aten::dropout"]
        return [*direct, *(node for node in firsts if node.args[0] in self._dropouts)]

    def record(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if op is not aten.detach.default:
            return super().record(op, args, kwargs)
        # Autograd detaches whatever it saves, which means nothing in a graph without autograd.
        self.nodes[result := op(*args)] = self.node_of(args[0])
        return result

    def describe(self, node: Node) -> None:
        number = running_backward_of()
        if number is None:
            node.meta["forward"] = self._steps[-1].name
        else:
            node.meta["backward"] = self._steps[max(0, bisect.bisect(self._starts, number) - 1)].name

    def finish(self, gradients: Mapping[str, Tensor], shown: Mapping[Node, Tensor]) -> Program:
        """Each output gets an op of its own, even a gradient that is handed on as it came."""
        outputs: list[Node] = []
        owners = [*(("backward", name) for name in gradients), *(("forward", node.name) for node in shown)]
        for (side, name), tensor in zip(owners, [*gradients.values(), *shown.values()], strict=True):
            node = self.node_of(tensor)
            if node.op != "call_function" or node in outputs:
                node = self.builder.call(aten.alias.default, (node,))
                node.meta[side] = name
            outputs.append(node)
        return self.builder.finish(outputs)
