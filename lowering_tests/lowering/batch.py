"""Runs several independent jobs through one compile, since nearly all of a vendor's time per tiny case is fixed."""

import re
from collections.abc import Sequence

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from lowering_tests.backends.base import Backend
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import source_name
from lowering_tests.graph.tensors import copy_tensors, is_plain, storage_id
from lowering_tests.lowering import probe
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.verdicts import Placement

# Below this, halving a batch that failed costs more compiles than it saves.
_SMALLEST_TO_HALVE = 6
# Either side of a dot or colon: vendors write `aten.sort.default`, `aten::sort.values` or `sort.default`.
_PART_OF_AN_OP_NAME = re.compile(r"(?<=[.:])\w+|\w+(?=\.\w)")


def can_share_a_compile(job: Job) -> bool:
    program, inputs = job.program, job.input_sets[0]
    if job.rejected or job.eager_nodes or len(job.input_sets) > 1 or not probe.is_repeatable(program):
        return False
    plain = all(map(is_plain, [*inputs, *program.constants.values()]))
    separate = len(set(map(storage_id, inputs))) == len(inputs)
    return plain and separate and all(isinstance(node.target, torch._ops.OpOverload) for node in program.ops)


def execute_all(jobs: Sequence[Job], backend: Backend) -> list[Outcome]:
    """One outcome per job. One that came from a shared compile says so, and a failure in it is not to be believed."""
    sharing = [job for job in jobs if can_share_a_compile(job)] if backend.shortcuts and backend.batch_size > 1 else []
    shared = _execute_together(sharing, backend)
    return [shared.get(id(job)) or execute(job, backend) for job in jobs]


def _execute_together(jobs: Sequence[Job], backend: Backend) -> dict[int, Outcome]:
    """Outcomes by the `id` of their job. A job that has none is to be run alone."""
    if len(jobs) < 2:
        return {}
    merged, names = _merge(jobs)
    outcome = execute(merged, backend)
    if outcome.failure or outcome.groups != 1:
        retried = [_execute_together(part, backend) for part in _worth_another_try(jobs, outcome.message)]
        return {job: part for outcomes in retried for job, part in outcomes.items()}

    outputs = iter(outcome.results[0])
    inputs = iter(outcome.results[0][len(merged.program.outputs) :])
    parts = {}
    for job, renamed in zip(jobs, names, strict=True):
        part = Outcome(groups=1, started=True, shared_compile=True)
        part.results = [
            [*(next(outputs) for _ in job.program.outputs), *(next(inputs) for _ in job.program.placeholders)]
        ]
        part.placement = {node.name: outcome.placement[renamed[node]] for node in job.program.ops}
        part.reasons = {node.name: outcome.reasons[new] for node, new in renamed.items() if new in outcome.reasons}
        part.compile_seconds, part.run_seconds = outcome.compile_seconds / len(jobs), outcome.run_seconds / len(jobs)
        # A kernel that the profiler saw may really be a neighbour's.
        unaccounted = [outcome.placement[name] for name in renamed.values() if name not in outcome.accounted]
        if Placement.FALLBACK not in unaccounted and Placement.PARTIAL not in unaccounted:
            parts[id(job)] = part
    return parts


def _worth_another_try(jobs: Sequence[Job], message: str) -> list[Sequence[Job]]:
    """The smaller batches to try once this one has failed. A wrong guess costs time, and never a verdict."""
    named = {word.strip("_") for word in _PART_OF_AN_OP_NAME.findall(message)}
    suspects = [job for job in jobs if named.intersection(map(_bare_name, job.program.ops))] or list(jobs)
    others = [job for job in jobs if not any(job is suspect for suspect in suspects)]
    half = len(suspects) // 2
    return [others, suspects[:half], suspects[half:]] if len(suspects) >= _SMALLEST_TO_HALVE else [others]


def _bare_name(node: Node) -> str:
    return source_name(node).partition("::")[2].strip("_")


def _merge(jobs: Sequence[Job]) -> tuple[Job, list[dict[Node, str]]]:
    """One job that holds them all side by side, and what each of their nodes is called in it."""
    graph = Graph()
    copies: dict[tuple[int, Node], Node] = {}
    inputs, others, outputs, constants = [], [], [], {}
    for index, job in enumerate(jobs):
        copies |= {(index, node): graph.placeholder(f"case{index}_{node.name}") for node in job.program.placeholders}
        inputs += copy_tensors([*job.input_sets[0], *job.program.state])
        others += [*probe.other_inputs(job.input_sets[0]), *job.program.state]
    for index, job in enumerate(jobs):
        for node in job.program.graph.nodes:
            name = f"case{index}_{node.name}"
            if node.op == "get_attr":
                copies[index, node], constants[name] = graph.get_attr(name), job.program.constants[node.name]
            elif node.op == "call_function":
                args, kwargs = map_arg((node.args, node.kwargs), lambda source, index=index: copies[index, source])  # type: ignore[misc]
                copies[index, node] = graph.create_node(node.op, node.target, args, kwargs, name)
                copies[index, node].meta = dict(node.meta)
        outputs += [copies[index, node] for node in job.program.outputs]
    graph.output(tuple(outputs))
    names = [{node: copies[index, node].name for node in job.program.ops} for index, job in enumerate(jobs)]
    return Job(Program(graph, constants), [inputs], probe_inputs=others), names
