"""Holds where each op ran against what the test asked for."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from torch.fx import Node

from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Placement, combine_placements
from lowering_tests.engine.request import Request
from lowering_tests.errors import did_you_mean
from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.program import Derivation, Program
from lowering_tests.graph.schema import op_name, source_name
from lowering_tests.lowering.job import Outcome

# What a capture adds on its own, and is only under test if the graph holds nothing else.
_INCIDENTAL = ("aten::detach", "aten::alias", "aten::lift_fresh", "aten::lift_fresh_copy")


class MissingOp(Exception):
    """The captured graph holds nothing of what the test wants lowered."""


def _names(node: Node) -> list[str]:
    """The node's op and, for control flow left in eager, the ops inside it."""
    return [op_name(node), *map(opnames.canonical, getattr(node.target, "inner_ops", ()))]


def matches(node: Node, spellings: Sequence[str]) -> bool:
    return any(opnames.stands_for(name, spelling) for name in _names(node) for spelling in spellings)


def captured_ops(program: Program) -> list[str]:
    inner = [name for node in program.ops for name in getattr(node.target, "inner_ops", ())]
    return sorted({*map(source_name, program.ops), *inner, *program.folded})


def left_in_eager(program: Program, request: Request) -> dict[str, str]:
    """The nodes of `program.compiled` that the backend does not get, by name, with the reason."""
    blocked = [node.name for node in program.forward.ops if matches(node, request.blocklist)]
    in_eager = dict.fromkeys(blocked, "it is in fusion_blocklist") | dict(request.in_eager)
    if program.derivation and not program.is_trained:
        origins = program.derivation.recomputed | program.derivation.backward
        return {name: in_eager[origin] for name, origin in origins.items() if origin in in_eager}
    return in_eager


def ops_under_test(program: Program, request: Request) -> dict[str, list[Node]]:
    """Each op that must be lowered, with its nodes. One that the capture resolved from shapes has none."""
    if program.derivation:
        return _backward_ops(program, program.derivation, request)
    if request.decomposed:
        return _under_the_tests_names(program, request)
    if not request.fusible_ops:
        return _compute_ops(program, request)
    found: dict[str, list[Node]] = {}
    for spelling in request.fusible_ops:
        structural = opnames.is_foldable(spelling)
        nodes = [node for node in program.ops if matches(node, [spelling])]
        # The tracer's arithmetic on sizes is no instance of `mul`.
        nodes = [node for node in nodes if structural or not node.meta.get("from_shapes")]
        if not nodes and not (structural and any(opnames.same_op(spelling, name) for name in program.folded)):
            present = captured_ops(program)
            raise MissingOp(
                f"{spelling} is not in the captured graph, whose ops are: {', '.join(present) or 'none'}."
                + did_you_mean(opnames.canonical(spelling), set(present) - {opnames.canonical(spelling)})
            )
        found[opnames.canonical(spelling)] = nodes
    if not program.ops:
        raise MissingOp("the captured graph has no op to lower")
    return found


def _under_the_tests_names(program: Program, request: Request) -> dict[str, list[Node]]:
    found = ops_under_test(program, replace(request, decomposed={}))
    varying = depends_on_inputs(program.graph)
    renamed = {part for parts in request.decomposed.values() for part in parts}
    named = {name: nodes for name, nodes in found.items() if name not in renamed}
    for name, parts in request.decomposed.items():
        if nodes := [node for part in parts for node in found.get(part, ()) if part == name or node in varying]:
            named[name] = nodes
    return named or found


def _backward_ops(program: Program, derivation: Derivation, request: Request) -> dict[str, list[Node]]:
    """Each forward op that has a gradient, with the nodes that compute it."""
    varying = depends_on_inputs(program.graph)
    computing = [node for node in program.ops if node.name in derivation.backward and node in varying]
    blocked = {node.name for node in derivation.forward.ops if matches(node, request.blocklist)}
    computing = [node for node in computing if derivation.backward[node.name] not in blocked]
    found: dict[str, list[Node]] = {}
    # If the ops that the test names have no gradient, the check is about the others.
    for asked in (request, Request(blocklist=request.blocklist)):
        with contextlib.suppress(MissingOp):
            for op, nodes in ops_under_test(derivation.forward, asked).items():
                if names := derivation.differentiated.intersection(node.name for node in nodes):
                    # The gradient of a sum is handed on with no op of its own.
                    found[op] = [node for node in computing if derivation.backward[node.name] in names] or computing
        if found:
            break
    return found


def _compute_ops(program: Program, request: Request) -> dict[str, list[Node]]:
    candidates = [node for node in program.ops if not matches(node, [*request.blocklist, *(request.eager_ops or ())])]
    varying = depends_on_inputs(program.graph)
    own = (node for node in candidates if not (node.meta.get("from_shapes") or op_name(node) in _INCIDENTAL))
    computing = [node for node in own if node in varying and not converts(node)]
    found: dict[str, list[Node]] = {}
    for node in computing or candidates:
        found.setdefault(op_name(node), []).append(node)
    if not found:
        raise MissingOp("the captured graph has no op to lower")
    return found


def _combined(nodes: Sequence[Node], outcome: Outcome) -> Placement:
    return combine_placements(outcome.placement[node.name] for node in nodes) if nodes else Placement.FOLDED


def placement_by_op(program: Program, under_test: dict[str, list[Node]], outcome: Outcome) -> dict[str, Placement]:
    nodes: dict[str, list[Node]] = {opnames.canonical(name): [] for name in program.folded}
    for node in program.ops:
        # What a backend repeats of the forward pass, and where, is for the forward check to say.
        for name in () if program.derivation and node.name in program.derivation.recomputed else _names(node):
            nodes.setdefault(name, []).append(node)
    return {name: _combined(instances, outcome) for name, instances in sorted((nodes | under_test).items())}


def placement_by_overload(
    program: Program, under_test: dict[str, list[Node]], outcome: Outcome
) -> dict[str, dict[str, Placement]]:
    """A job that failed has no placement, and its overloads are noted as `fallback`."""
    places: dict[str, dict[str, Placement]] = {}
    for name, nodes in under_test.items():
        by_overload: dict[str, list[Node]] = {}
        # A backward op speaks for the overload whose gradient it computes.
        owners = {each.name: each for each in program.forward.ops if program.derivation and matches(each, [name])}
        for node in nodes:
            owner = owners.get(node.meta.get("backward", ""), next(iter(owners.values()), node))
            if hasattr(owner.target, "_schema"):
                by_overload.setdefault(str(owner.target), []).append(node)
        places[name] = {
            overload: _combined(instances, outcome) if outcome.placement else Placement.FALLBACK
            for overload, instances in by_overload.items()
        }
    return places


def _is_lowered(name: str, node: Node, outcome: Outcome) -> bool:
    place = outcome.placement[node.name]
    is_foldable = opnames.is_foldable(op_name(node) if "backward" in node.meta else name)
    return place == Placement.LOWERED or (place == Placement.FOLDED and is_foldable)


def problems(program: Program, under_test: dict[str, list[Node]], request: Request, outcome: Outcome) -> list[str]:
    if not outcome.placement or not request.proves_placement:
        return []
    found = []
    for name, nodes in under_test.items():
        left = [node for node in nodes if not _is_lowered(name, node, outcome)]
        if left:
            which = f"{len(left)} of {len(nodes)} instances of {name}" if len(left) < len(nodes) else name
            if program.derivation:
                which = f"{', '.join(sorted(set(map(op_name, left))))}, in the gradient of {name},"
            reasons = "; ".join(sorted({outcome.reasons[node.name] for node in left}))
            found.append(f"{which} was not lowered ({_combined(left, outcome)}): {reasons}")
    found += [f"torch.compile broke the graph: {each}" for each in outcome.graph_breaks]
    if request.expected_groups not in (None, outcome.groups):
        found.append(
            f"the graph was lowered in {outcome.groups} groups, and the test expects {request.expected_groups}"
        )
    if request.eager_ops is not None:
        in_eager = [node for node in program.ops if outcome.placement[node.name] in ("fallback", "partial")]
        unexpected = any(not matches(node, request.eager_ops) for node in in_eager)
        if unexpected or not all(any(matches(node, [op]) for node in in_eager) for op in request.eager_ops):
            actual = ", ".join(sorted(set(map(op_name, in_eager)))) or "none"
            found.append(
                f"the ops left in eager are {actual}; the test expects {', '.join(request.eager_ops) or 'none'}"
            )
    return found
