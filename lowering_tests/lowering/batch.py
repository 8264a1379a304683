"""Runs several independent jobs through one compile, since nearly all of a vendor's time per tiny case is fixed."""

from collections.abc import Sequence

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from lowering_tests.backends.base import Backend
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import copy_tensors, is_plain, storage_id
from lowering_tests.lowering import probe
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.verdicts import Placement

# Below this, halving a batch that failed costs more compiles than it saves.
_SMALLEST_TO_HALVE = 6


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
    shared = dict(zip(map(id, sharing), _execute_together(sharing, backend), strict=True)) if len(sharing) > 1 else {}
    return [shared.get(id(job)) or execute(job, backend) for job in jobs]


def _execute_together(jobs: Sequence[Job], backend: Backend) -> list[Outcome | None]:
    merged, names = _merge(jobs)
    outcome = execute(merged, backend)
    if outcome.failure or outcome.groups != 1:
        if len(jobs) < _SMALLEST_TO_HALVE:
            return [None] * len(jobs)
        half = len(jobs) // 2
        return _execute_together(jobs[:half], backend) + _execute_together(jobs[half:], backend)

    outputs = iter(outcome.results[0])
    inputs = iter(outcome.results[0][len(merged.program.outputs) :])
    parts: list[Outcome | None] = []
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
        suspect = Placement.FALLBACK in unaccounted or Placement.PARTIAL in unaccounted
        parts.append(None if suspect else part)
    return parts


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
