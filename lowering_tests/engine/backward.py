"""Makes the check of a case's backward pass."""

import contextlib
import time
import warnings
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.capture.one_run import names_called
from lowering_tests.capture.subject import Subject, flatten_outputs
from lowering_tests.capture.uncompiled import compilers_off
from lowering_tests.common.verdicts import Mode
from lowering_tests.engine.case import Calls, Case, Obstacle
from lowering_tests.engine.references import References, references
from lowering_tests.engine.request import Request
from lowering_tests.engine.sandbox import in_a_child
from lowering_tests.engine.second_inputs import second_inputs
from lowering_tests.engine.timing import seconds_of, timed
from lowering_tests.errors import summarize
from lowering_tests.graph.aliasing import downstream, memory_roots, written_arguments, written_roots
from lowering_tests.graph.autograd import joint_program, lifted, tracked
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import is_plain, storage_id, tensors_in

Joint = tuple[Program, list[Tensor]]
_READS_VALUES = {"__bool__", "__int__", "__float__", "__index__", "item", "tolist", "numpy", "equal", "allclose"}


class NoGradient(Exception):
    """Eager cannot differentiate the case."""


def with_backward_cases(cases: Sequence[Case], everything: bool, by_backend: bool, seed: int) -> list[Case]:
    """The cases of one helper call, and then the backward ones that it, or `everything`, asks for."""
    made: dict[References, Case | None] = {}
    backward = []
    for case in cases:
        request, known = case.request, references(case)
        if not known.is_runnable or case.expected.rejection:
            continue
        if known in made:
            first = made[known]
            backward.append(first and replace(first, label=first.label._replace(capture=case.label.capture)))
            continue
        try:
            made[known] = backward_case(
                case, by_backend, seed, None if everything or request.gradients else request.marked_inputs
            )
        except NoGradient as reason:
            # Many ops have no gradient, which is news only to a test that asks for one.
            made[known] = skipped(case, str(reason)) if request.asks_for_gradients else None
        backward.append(made[known])
    return [*cases, *filter(None, backward)]


def skipped(case: Case, reason: str) -> Case:
    return replace(case, label=case.label._replace(mode=Mode.BACKWARD), obstacle=Obstacle(reason))


def backward_case(case: Case, by_backend: bool, seed: int, marked: Collection[int] | None = None) -> Case | None:
    """By the `marked` inputs or else all float ones, and by the parameters. None if nothing depends on them."""
    started = time.perf_counter()
    program, parameters = case.program, _parameters(case)
    forward, weights = lifted(program, parameters)
    given = [[*inputs, *weights] for inputs in case.input_sets]
    may_branch = _may_branch(case)
    given = given[:1] if may_branch else given
    names = _leaves(forward, given, [*program.placeholders[: len(case.input_sets[0])]], parameters, marked)
    seed = zlib.crc32(f"{seed} {[str(node.target) for node in forward.ops]}".encode())
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        names, first = _first_joint(forward, given[0], names, seed, by_backend)
        if first is None:
            return None

        def further(inputs: list[Tensor] | None, call: int) -> Joint | None:
            """A backend that differentiates gets the forward graph, which serves whatever the joint one has fixed."""
            with contextlib.suppress(RuntimeError):
                found = joint_program(forward, inputs, names, seed + call, by_backend) if inputs else None
                if found and found[0].same_as(first[0]):
                    return first[0], found[1]
                if found and by_backend and _has_the_same_edges(found[0], first[0]):
                    return found
            return None

        joints = [first, *filter(None, (further(inputs, call) for call, inputs in enumerate(given[1:], 1)))]
        with torch.no_grad():
            others = second_inputs(forward, given[0]) if case.calls.adds_one and not may_branch else None
        ours = further(others, len(given)) or further(given[0], len(given))
        asked, subjects = case.request, case.origin.subjects
        ops = case.ops if asked.eager_ops else asked.fusible_ops
        # With dropout, the forward graph also has to show its masks, which the user's module does not.
        takes_module = by_backend and len(first[0].forward.outputs) == len(program.outputs)
        backward = Case(
            first[0],
            Calls([inputs for _, inputs in joints], case.calls.adds_one, [joint for joint, _ in joints], ours),
            Request(
                ops, asked.blocklist, in_eager=asked.in_eager, proves_placement=asked.proves_placement, gradients=True
            ),
            case.label._replace(mode=Mode.BACKWARD),
            case.origin if takes_module else replace(case.origin, module=None),
        )
        seconds_of(backward)["capture"] = time.perf_counter() - started
        if doubt := references(backward).capture_problem or (subjects and _unlike_the_module(backward, case)):
            reason = f"the gradients of the graph that {case.label.capture} gives are not the module's: {doubt}"
            return skipped(case, reason)
    return backward


def _may_branch(case: Case) -> bool:
    """Whether the backend gets a module that looks at values, and so may do something else on other inputs."""
    return bool(case.origin.module) and not _READS_VALUES.isdisjoint(names_called(case.origin.subjects[0]))


def as_compiled(case: Case) -> Case:
    """The case of the graph that the backend is handed, which is the forward one if it differentiates."""
    if not case.program.is_trained:
        return case
    forward = case.program.forward
    input_sets = [inputs[: len(forward.placeholders)] for inputs in case.input_sets]
    request = Request(in_eager=case.request.in_eager, proves_placement=case.request.proves_placement)
    return replace(case.on(input_sets, forward, request), label=case.label._replace(mode=Mode.FORWARD))


def in_place_of(original: Case, changed: Case) -> Case | None:
    """What to check for a change of `as_compiled(original)`. None if it has no gradient."""
    if not original.program.is_trained or changed.program.derivation:
        return changed
    with contextlib.suppress(NoGradient):
        return backward_case(changed, by_backend=True, seed=0)
    return None


def _parameters(case: Case) -> list[Node]:
    nodes = [node for node in case.program.weights if node.op == "get_attr" and "parameter" in node.meta]
    return [node for node in nodes if _can_have_a_gradient(case.program.weights[node])]


def _can_have_a_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and is_plain(value) and value.is_floating_point() and value.element_size() > 1


def _leaves(
    forward: Program,
    given: Sequence[Sequence[Tensor]],
    inputs: Sequence[Node],
    parameters: Sequence[Node],
    marked: Collection[int] | None,
) -> list[str]:
    """The names of the inputs to differentiate by."""
    written = written_roots(forward.graph)
    for tensors in given:
        storages = list(map(storage_id, tensors))
        # Autograd does not see a write to one input showing in another.
        if any(storages.count(storages[at]) > 1 for at, node in enumerate(forward.placeholders) if node in written):
            return []
    asked = [position for position in range(len(inputs)) if marked is None or position in marked]
    chosen = [inputs[position].name for position in asked if _can_have_a_gradient(given[0][position])]
    names = [*chosen, *(node.name for node in parameters)]
    return names if marked is not None else [name for name in names if name not in _state(forward)] or names


def _state(forward: Program) -> set[str]:
    """The inputs that are overwritten for a later call's sake alone, such as a counter or a cache.

    PyTorch refuses to write to a tensor that `requires_grad_()` has marked, so in practice they have no gradient.
    """
    roots, state, used = memory_roots(forward.graph), set[Node](), set[Node]()
    for node in forward.calls:
        if targets := set().union(*(roots[target] for target in written_arguments(node))):
            others = [output for output in forward.outputs if roots[output].isdisjoint(targets)]
            (state if others and downstream(forward.graph, [node]).isdisjoint(others) else used).update(targets)
    return {node.name for node in state - used}


def _first_joint(
    forward: Program, inputs: Sequence[Tensor], names: list[str], seed: int, by_backend: bool
) -> tuple[list[str], Joint | None]:
    """Leaves out the inputs that eager refuses to differentiate by, such as the weights of a loss."""

    def refusal(some: list[str]) -> Exception | None:
        try:
            joint_program(forward, inputs, some, seed, by_backend)
        except Exception as error:
            return error
        return None

    if not names:
        return names, None
    # Some of eager's backward kernels divide by a size of zero, and take the process down.
    if _has_empty_tensors(forward, inputs) and not next(in_a_child(lambda some: not refusal(some), [names])):
        raise NoGradient("eager cannot differentiate these empty tensors")
    try:
        return names, joint_program(forward, inputs, names, seed, by_backend)
    except Exception as error:
        accepted: list[str] = []
        for name in names if len(names) > 1 else ():
            if refusal([*accepted, name]) is None:
                accepted.append(name)
        if not accepted or not (found := joint_program(forward, inputs, accepted, seed, by_backend)):
            raise NoGradient(f"eager cannot differentiate it: {summarize(error, 300)}") from None
        return accepted, found


def _has_empty_tensors(program: Program, inputs: Sequence[Tensor]) -> bool:
    return not all(tensor.numel() for tensor in tensors_in(list(program.evaluate(inputs).values())))


def _has_the_same_edges(one: Program, other: Program) -> bool:
    derivations = filter(None, (one.derivation, other.derivation))
    edges = [[list(part.values()) for part in (each.seeds, each.gradients, each.shown)] for each in derivations]
    return edges[0] == edges[1]


def _unlike_the_module(backward: Case, case: Case) -> str:
    """A capture loses `torch.no_grad()`, hooks, and the `backward` of a custom `autograd.Function`."""
    expectation, derivation = references(backward).expectations[0], backward.program.derivation
    assert derivation is not None
    if expectation.draws_random_numbers:
        return ""
    try:
        gradients = _gradients_of_the_module(case.origin.subjects[0].copy(), case.program, backward)
    except Exception as error:
        return summarize(error, 200)
    if {name for name, each in gradients.items() if each is not None} != set(derivation.gradients.values()):
        return "they reach other inputs"
    found = [gradients[name] for name in derivation.gradients.values()]
    with timed(seconds_of(backward), "judge"):
        judgement = expectation.judge([*found, *expectation.expected[len(found) :]])
    return "; ".join(map(str, judgement.symptoms))


def _gradients_of_the_module(subject: Subject, program: Program, backward: Case) -> dict[str, Tensor | None]:
    derivation = backward.program.derivation
    assert derivation is not None
    names, written = set(derivation.leaves.values()), written_roots(program.graph)
    parameters = dict(subject.module.named_parameters(remove_duplicate=False))
    trained = [node for node in program.weights if node.name in names]
    leaves: dict[str, Tensor] = {node.name: parameters[node.meta["parameter"]] for node in trained}
    tensors = list(subject.tensors)
    with torch.enable_grad(), compilers_off():
        for position, node in enumerate(program.placeholders[: len(tensors)]):
            if node.name in names:
                leaves[node.name], tensors[position] = tracked(tensors[position], node in written)
        results = [*flatten_outputs(subject.module(*subject.args_with(tensors))), *tensors]
        by_name = dict(zip((node.name for node in (*program.outputs, *program.placeholders)), results, strict=False))
        seeded = [by_name[name] for name in derivation.seeds.values()]
        seeds = backward.input_sets[0][len(derivation.inputs) :]
        found = torch.autograd.grad(seeded, list(leaves.values()), seeds, allow_unused=True)
    return dict(zip(leaves, found, strict=True))
