"""A graph as the source of a `torch.nn.Module`."""

from collections.abc import Mapping, Sequence

from torch.fx import Node

from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.program import Program, Values
from lowering_tests.graph.schema import is_getitem, op_name
from lowering_tests.graph.source import indented, literal, statement, tuple_text
from lowering_tests.graph.spelling import expression
from lowering_tests.graph.tensors import is_scalar, scalar_dtype
from lowering_tests.graph.weights import Holding, holding_of


def module_class(name: str, weights: Mapping[Node, str], parameters: Sequence[str], body: Sequence[str]) -> str:
    """`weights` gives the source of each weight. The lines of `body` call them by `attributes(weights)`."""
    lines = []
    if weights:
        kept = [_holding_line(node, text) for node, text in weights.items()]
        lines += ["def __init__(self):", indented(["super().__init__()", *kept]), ""]
    lines += [f"def forward({', '.join(['self', *parameters])}):", indented(body)]
    return f"class {name}(torch.nn.Module):\n{indented(lines)}"


def _holding_line(node: Node, text: str) -> str:
    if text.startswith("torch.ops.quantized"):
        return f"self.{node.name} = {text}"
    if holding_of(node) == Holding.PARAMETER:
        return f"self.{node.name} = torch.nn.Parameter({text}, requires_grad=False)"
    return f'self.register_buffer("{node.name}", {text})'


def attributes(weights: Mapping[Node, str]) -> dict[Node, str]:
    return {node: f"self.{node.name}" for node in weights}


def program_class(name: str, program: Program, weights: Mapping[Node, str]) -> str:
    """`forward` takes those of the program's inputs and constants that are not among `weights`."""
    names, outputs = attributes(weights), program.outputs or program.placeholders[:1]
    parameters = [node for node in (*program.placeholders, *program.weights) if node not in weights]
    returned = literal(outputs[0], names) if len(outputs) == 1 else tuple_text(outputs, names)
    body = [*(statement(node, names) for node in program.calls), f"return {returned}"]
    return module_class(name, weights, [node.name for node in dict.fromkeys(parameters)], body)


def readable_class(
    program: Program,
    names: Mapping[Node, str],
    values: Values,
    pure: bool = False,
    bare: bool = False,
    is_dynamic: bool = False,
    holds_state: bool = False,
) -> str:
    """`Model`, as a person would write it. A `pure` one writes to copies of its inputs, and returns those too."""
    weights = {node: literal(value) for node, value in program.weights.items() if node.op == "get_attr" or holds_state}
    parameters, names = (
        [names[node] for node in program.placeholders if node not in weights],
        {**names, **attributes(weights)},
    )
    written = [program.placeholders[position] for position in written_inputs(program.graph) if pure]
    body = [f"{names[node]} = {names[node]}.clone()" for node in written]
    for node in program.calls:
        # A graph of sizes cannot be told from one of numbers, unless its ops are spelled out.
        text = expression(node, names, {} if is_dynamic else values)
        is_last = node is program.calls[-1] and list(node.users) == [program.graph.output_node()]
        if is_getitem(node) or (is_last and program.outputs.count(node) == 1 and not program.mutates):
            names[node] = text
        else:
            body.append(f"{names[node]} = {text}" if node.users else text)
    for node in program.outputs:
        if is_scalar(values.get(node)) and not names[node].startswith("torch.scalar_tensor"):
            names[node] = f"torch.scalar_tensor({names[node]}, dtype={scalar_dtype(values[node])})"
    returned = [*program.outputs, *written]
    body.append(f"return {names[returned[0]] if bare and returned else tuple_text(returned, names)}")
    return module_class("Model", weights, parameters, body)


def short_names(inputs: Sequence[Node], calls: Sequence[Node]) -> dict[Node, str]:
    """`x` or `a, b, c` for the inputs, and the op's name for each result."""
    letters = "x" if len(inputs) == 1 else "abcdefgh"
    numbered = [f"x{position}" for position in range(len(inputs))]
    names = dict(zip(inputs, letters if len(inputs) <= len(letters) else numbered, strict=False))
    for node in calls:
        stem = op_name(node).partition("::")[2].strip("_").lower() or "value"
        if stem in ("and", "or", "torch", "self"):
            stem += "_"
        taken = set(names.values())
        choices = (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 2)))
        names[node] = next(name for name in choices if name not in taken)
    return names
