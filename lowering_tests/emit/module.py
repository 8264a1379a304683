"""A graph as the source of a `torch.nn.Module`."""

from collections.abc import Mapping, Sequence

from torch.fx import Node

from lowering_tests.emit.source import indented, literal, statement, tuple_text
from lowering_tests.graph.program import Program


def module_class(name: str, weights: Mapping[Node, str], parameters: Sequence[str], body: Sequence[str]) -> str:
    """`weights` gives the source of each weight. The lines of `body` call them by `attributes(weights)`."""
    lines = []
    if weights:
        kept = [
            f"self.{node.name} = {text}"
            if text.startswith("torch.ops.quantized")
            else f'self.register_buffer("{node.name}", {text})'
            for node, text in weights.items()
        ]
        lines += ["def __init__(self):", indented(["super().__init__()", *kept]), ""]
    lines += [f"def forward({', '.join(['self', *parameters])}):", indented(body)]
    return f"class {name}(torch.nn.Module):\n{indented(lines)}"


def attributes(weights: Mapping[Node, str]) -> dict[Node, str]:
    return {node: f"self.{node.name}" for node in weights}


def program_class(name: str, program: Program, weights: Mapping[Node, str]) -> str:
    """`forward` takes those of the program's inputs and constants that are not among `weights`."""
    names, outputs = attributes(weights), program.outputs or program.placeholders[:1]
    parameters = [node for node in (*program.placeholders, *program.weights) if node not in weights]
    returned = literal(outputs[0], names) if len(outputs) == 1 else tuple_text(outputs, names)
    body = [*(statement(node, names) for node in program.calls), f"return {returned}"]
    return module_class(name, weights, [node.name for node in dict.fromkeys(parameters)], body)
