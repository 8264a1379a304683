"""Splits a program between the backend and eager, runs the parts in turn, and finds out where each op ran."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node

from lowering_tests.backends.base import Backend
from lowering_tests.capture.subject import Subject
from lowering_tests.common.verdicts import Placement
from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.program import Values, call_target, run_nodes
from lowering_tests.graph.state import state_in, state_nodes
from lowering_tests.graph.tensors import (
    copy_tensors,
    identical,
    storage_id,
    without_data,
)
from lowering_tests.graph.weights import Holding, holding_of
from lowering_tests.lowering import as_written, evidence
from lowering_tests.lowering.group import CallResults, Group
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.lowering.partition import Segment, WholeModule, WithItsState, partition


class SplitRun:
    def __init__(self, job: Job, backend: Backend, outcome: Outcome) -> None:
        self._job, self._backend, self._outcome, self._program = job, backend, outcome, job.program
        #: For each input set, which memory each node has in eager.
        self._storages: list[dict[Node, int]] = []
        self._runs = 0
        #: In a row of calls, as the latest has left it.
        self._state: list[Any] = []
        self._split()

    def _split(self) -> None:
        job, backend, program = self._job, self._backend, self._program
        shapes = self._all_shapes(job.input_sets[:1])
        eager = dict(job.eager_nodes)
        for node in program.ops:
            if not isinstance(node.target, torch._ops.OperatorBase):
                eager[node.name] = "control flow that depends on data stays in eager"
            elif node.name not in eager and not backend.supports(node):
                eager[node.name] = "the backend's supports() declined it"
                self._outcome.declined.add(node.name)
        self._eager = eager
        if job.module and not job.eager_nodes and not self._outcome.declined:
            paths = as_written.weight_paths(program, job.module)
            if paths is not None:
                return self._take_the_module(job.module, paths, shapes[0])
        if job.calls_are_alike:
            shapes, self._storages = shapes * len(job.input_sets), self._storages * len(job.input_sets)
        else:
            shapes += map(self._shapes, job.input_sets[1:])
        shared_inputs = self._shared_inputs()
        self._segments = partition(program, eager, () if backend.takes_overlapping_inputs else shared_inputs)
        is_whole = len(self._segments) == 1 and self._segments[0].lowered and not shared_inputs
        # An export takes a write only to a buffer for state.
        can_hold = backend.compiles_python or all(holding_of(node) == Holding.BUFFER for node in state_nodes(program))
        if backend.keeps_state and job.state_shows and is_whole and can_hold and WithItsState(program).sources():
            self._segments, self._outcome.kept_state = [WithItsState(program)], True
        if job.rejected:
            # Eager gave no shapes past the node that raises.
            self._segments = [each for each in self._segments if all(node in shapes[0] for node in each.sources())]
        lowered = (each for each in self._segments if each.lowered)
        self.groups = {each: Group(each, program, backend, shapes, job) for each in lowered}
        # With one group and no shared inputs, nothing afterwards depends on which tensors share memory.
        self._alone = len(self._segments) == 1 and not (program.mutates and shared_inputs)
        self._outcome.groups = len(self.groups)

    def _take_the_module(self, module: Subject, paths: Sequence[str], first: Values) -> None:
        """On later inputs the module may take another branch, so the program says nothing about those calls."""
        job, program, later = self._job, self._program, self._job.input_sets[1:]
        shapes = [first, *(dict(zip(program.placeholders, without_data(inputs), strict=False)) for inputs in later)]
        self._storages += [{} for _ in later]
        compiled_by = functools.partial(
            as_written.compiled_as_written, module, paths, self._backend.device, job.in_grad_mode
        )
        self._segments, self._alone, self._eager = [whole := WholeModule(program)], True, {}
        self.groups = {whole: Group(whole, program, self._backend, shapes, job, compiled_by)}
        self._outcome.groups, self._outcome.is_as_written, self._outcome.in_grad_mode = 1, True, job.in_grad_mode

    def _all_shapes(self, input_sets: Sequence[Sequence[torch.Tensor]]) -> list[Values]:
        shapes = [self._shapes(inputs) for inputs in input_sets]
        for node, value in shapes[0].items():
            node.meta["val"] = value
        return shapes

    def _shapes(self, inputs: Sequence[torch.Tensor]) -> Values:
        values = self._program.initial_values(inputs, only_read=True)
        shapes = {node: without_data(value) for node, value in values.items()}

        def note(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
            value = call_target(node, args, kwargs)
            shapes[node] = without_data(value)
            return value

        with contextlib.suppress(*([Exception] if self._job.rejected else [])):
            run_nodes(self._program.calls, values, note)
        self._storages.append({node: storage_id(value) for node, value in values.items() if torch.is_tensor(value)})
        return shapes

    def _shared_inputs(self) -> list[list[Node]]:
        """In any one call."""
        by_storage: dict[tuple[int, int], list[Node]] = {}
        for call, inputs in enumerate(self._job.input_sets):
            for node, tensor in zip(self._program.placeholders, inputs, strict=False):
                by_storage.setdefault((call, storage_id(tensor)), []).append(node)
        return [nodes for nodes in by_storage.values() if len(nodes) > 1]

    @property
    def passes(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups.values() for name in group.passes))

    def run(self, inputs: Sequence[torch.Tensor]) -> list[Any]:
        return self._ended(self._through(inputs, lambda group, given: group.call(given, self._storages[self._runs])))

    def run_again(self, inputs: Sequence[torch.Tensor]) -> list[Any]:
        """For the results alone, once the evidence is in."""
        return self._through(inputs, Group.call_unwatched)

    def _through(self, inputs: Sequence[torch.Tensor], call: Callable[[Group, list[Any]], CallResults]) -> list[Any]:
        values = self._program.initial_values(inputs, only_read=self._alone, state=self._state)
        for segment in self._segments:
            if not segment.lowered:
                run_nodes(segment.nodes, values)
                continue
            group = self.groups[segment]
            before = [values[source] for source in group.sources]
            products, after = call(group, before)
            if isinstance(segment, WholeModule):
                return [*products, *after]
            produced = dict(zip(group.products, products, strict=True))
            produced.update({group.sources[position]: after[position] for position in group.touched(before, after)})
            if self._alone or self._job.rejected:
                values.update(produced)
            else:
                _adopt(segment, produced, values)
        if self._job.rejected:
            return list(filter(torch.is_tensor, map(values.get, self._program.outputs)))
        return self._program.results(values)

    def _ended(self, results: list[Any]) -> list[Any]:
        self._runs += 1
        self._state = state_in(self._program, results) if self._job.is_row else []
        self._outcome.call_seconds.append(sum(group.last_call_seconds for group in self.groups.values()))
        return results

    def gather_evidence(self) -> None:
        program, outcome = self._program, self._outcome
        if self._job.variant.evaluated:
            # The backend's account is of what it compiled, and not of what ran.
            return
        varying = depends_on_inputs(program.graph)
        found = {name: (Placement.FALLBACK, reason) for name, reason in self._eager.items()}
        ran_in_eager = self._watched_in_eager() if any(group.kernels for group in self.groups.values()) else {}
        outcome.ran_unchanged = bool(ran_in_eager) and not self._backend.is_eager
        for segment, group in self.groups.items():
            account, breaks = group.account(), group.graph_breaks()
            outcome.graph_breaks += breaks
            outcome.adapted |= group.adapted
            outcome.ran_on |= group.ran_on
            nodes = {node: calls for node, calls in ran_in_eager.items() if node in segment.nodes}
            own = [call.name for calls in nodes.values() for call in calls if call.computes] * group.watched_calls
            outcome.ran_unchanged &= own == [call.name for call in group.kernels if call.computes]
            attribute = evidence.attribute_on_a_device if self._backend.is_eager else evidence.attribute
            observed = attribute(group.kernels, group.watched_calls, nodes) if group.kernels else {}
            for node in segment.nodes:
                claimed = account.get(node.name, Placement.LOWERED)
                if claimed in (Placement.FALLBACK, Placement.PARTIAL):
                    outcome.accounted.add(node.name)
                    libraries = " and ".join(outcome.ran_on.get(node.name, ()))
                    own_word = f"it ran on {libraries}" if libraries else "by the backend's own account"
                    found[node.name] = claimed, observed.get(node, (None, own_word))[1]
                elif node in observed:
                    found[node.name] = observed[node]
                # What follows a break is compiled when a call first gets there.
                elif group.recompiled and not breaks:
                    found[node.name] = Placement.FALLBACK, "the backend recompiles when the inputs change"
                elif claimed == Placement.FOLDED:
                    found[node.name] = claimed, "the backend computed it at compile time, or removed it"
                elif node not in varying and self._backend.folds_constants:
                    found[node.name] = Placement.FOLDED, "all its inputs are constants"
        kernels = [each.own_kernels() for each in self.groups.values() if self._job.asks_for_kernels]
        if self._job.asks_for_kernels and None not in kernels:
            outcome.kernels = [kernel for each in kernels for kernel in each or ()]
        for node in program.ops:
            outcome.placement[node.name], reason = found.get(node.name, (Placement.LOWERED, ""))
            if reason:
                outcome.reasons[node.name] = reason

    def _watched_in_eager(self) -> dict[Node, list[evidence.KernelCall]]:
        watched = {}

        def watch(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
            if not isinstance(node.target, torch._ops.OperatorBase):
                return call_target(node, args, kwargs)
            with evidence.watch_kernels([node]) as watched[node]:
                return call_target(node, args, kwargs)

        self._program.evaluate(self._job.input_sets[0], watch)
        return watched


def _adopt(segment: Segment, produced: Values, values: Values) -> None:
    """Continues with the backend's values, in eager's memory.

    A backend returns copies, but later nodes may write through a view or need particular strides. So the group also
    runs in eager, for its layout alone, and the backend's values overwrite eager's.
    """
    run_nodes(segment.nodes, values)
    # Decided before any copy, or a right value could cover up a wrong one that shares its memory.
    differing = {node: value for node, value in produced.items() if not identical(values[node], value)}
    weights = (value for node, value in values.items() if node.op == "get_attr")
    constants = set(map(storage_id, filter(torch.is_tensor, weights)))
    for node, value in differing.items():
        target = values[node]
        fits = torch.is_tensor(value) and torch.is_tensor(target) and not target.is_quantized
        fits = fits and (target.shape, target.dtype) == (value.shape, value.dtype) and 0 not in target.stride()
        if fits and storage_id(target) not in constants:
            target.copy_(value)
        else:
            values[node] = copy_tensors([value])[0]
