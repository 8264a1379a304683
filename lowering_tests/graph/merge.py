"""Puts independent programs side by side in one."""

from collections.abc import Sequence

from torch.fx import Graph, Node
from torch.fx.node import map_arg

from lowering_tests.graph.program import Derivation, Program


def side_by_side(programs: Sequence[Program]) -> tuple[Program, list[dict[str, str]]]:
    """A program that takes each one's inputs and state in turn, and what each one's nodes are called in it."""
    graph, constants, outputs = Graph(), {}, []
    all_copies: list[dict[Node, Node]] = [
        {node: graph.placeholder(f"case{index}_{node.name}") for node in program.placeholders}
        for index, program in enumerate(programs)
    ]
    for index, (program, copies) in enumerate(zip(programs, all_copies, strict=True)):
        for node in program.graph.nodes:
            name = f"case{index}_{node.name}"
            if node.op == "get_attr":
                copies[node], constants[name] = graph.get_attr(name), program.constants[node.name]
                copies[node].meta = dict(node.meta)
            elif node.op == "call_function":
                args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
                copies[node] = graph.create_node(node.op, node.target, args, kwargs, name)
                copies[node].meta = dict(node.meta)
        outputs += [copies[node] for node in program.outputs]
    graph.output(tuple(outputs))
    names = [{old.name: new.name for old, new in each.items()} for each in all_copies]
    trained = [program.derivation for program in programs if program.derivation and program.is_trained]
    return Program(graph, constants, derivation=_joined(trained, names) if trained else None), names


def _joined(parts: Sequence[Derivation], names: Sequence[dict[str, str]]) -> Derivation:
    forward, forward_names = side_by_side([part.forward for part in parts])
    rows = list(zip(parts, names, forward_names, strict=True))
    mappings = {
        key: {ours[name]: theirs[other] for part, ours, theirs in rows for name, other in getattr(part, key).items()}
        for key, value in vars(parts[0]).items()
        if isinstance(value, dict)
    }
    differentiated = {theirs[name] for part, _, theirs in rows for name in part.differentiated}
    return Derivation(forward, True, differentiated=differentiated, **mappings)
