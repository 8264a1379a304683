"""Runs a backward pass on a backend that differentiates: it compiles the forward graph, and autograd does the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from lowering_tests.backends.base import Backend, Compiled, GraphBreak
from lowering_tests.common.verdicts import Placement
from lowering_tests.graph.autograd import track
from lowering_tests.graph.program import Derivation, Values, run_nodes
from lowering_tests.graph.tensors import copy_tensors
from lowering_tests.lowering.evidence import KernelCall, unwatched
from lowering_tests.lowering.group import Group, WrongStructure
from lowering_tests.lowering.job import Job
from lowering_tests.lowering.partition import Segment, WholeProgram
from lowering_tests.lowering.split_run import SplitRun


class TrainedRun(SplitRun):
    """A backward pass that the backend derives from the forward graph. `Job.eager_nodes` names nodes of that one."""

    def _split(self) -> None:
        job, program, derivation = self._job, self._program, self._program.derivation
        assert derivation is not None
        taken = [position for position, node in enumerate(program.placeholders) if node.name in derivation.inputs]
        input_sets = [[inputs[position] for position in taken] for inputs in job.input_sets]
        forward_job = Job(derivation.forward, input_sets, job.eager_nodes, module=job.module, variant=job.variant)
        self._forward = forward = SplitRun(forward_job, self._backend, self._outcome)
        self._eager = {name: forward._eager[of] for name, of in derivation.backward.items() if of in forward._eager}
        self._backend = Training(self._backend, derivation, forward._segments, forward.groups)
        # The joint graph holds for the first inputs alone.
        shapes = self._all_shapes(job.input_sets[:1]) * len(job.input_sets)
        # A gradient may well be handed on as it came.
        storages = {node: each for node, each in self._storages[0].items() if node.name not in derivation.seeds}
        self._storages = [storages] * len(job.input_sets)
        self._segments, self._alone = [WholeProgram(program)], True
        self.groups = {each: Group(each, program, self._backend, shapes) for each in self._segments}

    @property
    def passes(self) -> list[str]:
        return self._forward.passes

    def _watched_in_eager(self) -> dict[Node, list[KernelCall]]:
        assert self._program.derivation is not None
        backward = self._program.derivation.backward
        return {node: calls for node, calls in super()._watched_in_eager().items() if node.name in backward}


class Training(Backend):
    """Stands in for a backend that was handed the joint graph, so that it is called and watched like any other."""

    def __init__(
        self, backend: Backend, derivation: Derivation, segments: Sequence[Segment], groups: Mapping[Segment, Group]
    ) -> None:
        """`segments` and `groups` are those of the forward graph."""
        self._backend, self._derivation, self._segments, self._groups = backend, derivation, segments, groups
        self.device, self.takes_overlapping_inputs = backend.device, backend.takes_overlapping_inputs
        self.is_eager = backend.is_eager
        self._nodes = {node.name: node for node in derivation.forward.graph.nodes}
        self._first: dict[str, Tensor] | None = None

    def compile(self, graph: GraphModule, example_inputs: list[Tensor]) -> Compiled:
        inputs = [node.name for node in graph.graph.find_nodes(op="placeholder")]
        outputs = [node.name for node in graph.graph.output_node().all_input_nodes]
        with torch.enable_grad():
            values, _ = self._start(dict(zip(inputs, (each.cpu() for each in example_inputs), strict=True)))
            for segment in self._segments:
                if group := self._groups.get(segment):
                    group.compile_for_training([values[source] for source in group.sources])
                run_nodes(segment.nodes, values)

        def step(*tensors: Tensor) -> list[Tensor]:
            with torch.enable_grad():
                found = self._step(dict(zip(inputs, tensors, strict=True)))
            return [found[name] for name in outputs]

        return step

    def _start(self, given: Mapping[str, Tensor]) -> tuple[Values, dict[str, Tensor]]:
        forward = self._derivation.forward
        values = forward.weights | {self._nodes[name]: given[ours] for ours, name in self._derivation.inputs.items()}
        return values, track(forward, values, set(self._derivation.leaves.values()))

    def _forward(self, given: Mapping[str, Tensor]) -> tuple[Values, dict[str, Tensor]]:
        values, leaves = self._start(given)
        for segment in self._segments:
            if group := self._groups.get(segment):
                products = group.call_in_training([values[source] for source in group.sources])
                values.update(zip(group.products, products, strict=True))
            else:
                values |= {node: values[node].cpu() for node in segment.sources() if torch.is_tensor(values[node])}
                run_nodes(segment.nodes, values)
        return values, leaves

    def _step(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        derivation = self._derivation
        with unwatched():
            earlier, self._first = self._first, self._first or _copies(given)
            values, leaves = self._forward(given)
            # As with a layer that is used twice: what one forward pass has saved must outlast the next.
            if earlier:
                self._forward(_copies(earlier))
            found = {ours: values[self._nodes[name]] for ours, name in derivation.shown.items()}
            results = [values[self._nodes[name]] for name in derivation.seeds.values()]
            seeds = [given[name] for name in derivation.seeds]
            self._check_results(values, results, seeds)
            seeds = [seed.to(result.device) for result, seed in zip(results, seeds, strict=True)]
        gradients = torch.autograd.grad(results, list(leaves.values()), seeds, allow_unused=True)
        expected = {name: ours for ours, name in derivation.gradients.items()}
        for name, gradient in zip(leaves, gradients, strict=True):
            if (gradient is None) == (name in expected):
                has, lacks = ("eager", "the backend") if gradient is None else ("the backend", "eager")
                label = self._nodes[name].meta.get("label", name)
                raise WrongStructure(f"{has} gives a gradient for {label}, and {lacks} gives none")
            if gradient is not None:
                found[expected[name]] = gradient
        return found

    def _check_results(self, values: Values, results: Sequence[Any], seeds: Sequence[Tensor]) -> None:
        for result, seed in zip(results, seeds, strict=True):
            if not torch.is_tensor(result) or result.shape != seed.shape:
                raise WrongStructure(
                    f"the forward pass does not give a tensor of shape {list(seed.shape)}, as eager does"
                )
            if not result.requires_grad:
                raise WrongStructure("a result of the forward pass has no gradient, and eager's has one")
        for node in self._derivation.forward.outputs:
            if getattr(values[node], "requires_grad", False) and node.name not in self._derivation.differentiated:
                raise WrongStructure("a result of the forward pass has a gradient, and eager's has none")

    def placement(self, graph: GraphModule, compiled: Compiled) -> Mapping[str, Placement]:
        """What the backend has left to PyTorch, PyTorch differentiates too."""
        account = {name: place for group in self._groups.values() for name, place in group.account().items()}
        left = {name: place for name, place in account.items() if place in (Placement.FALLBACK, Placement.PARTIAL)}
        return {ours: left[name] for ours, name in self._derivation.backward.items() if name in left}

    def graph_breaks(self, graph: GraphModule, compiled: Compiled) -> Sequence[GraphBreak]:
        """With no node, since theirs are those of the forward graph."""
        return [each._replace(node=None) for group in self._groups.values() for each in group.graph_breaks()]

    def compilations(self, compiled: Compiled) -> int:
        return sum(group.compilations() for group in self._groups.values())


def _copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(zip(tensors, copy_tensors(tensors.values()), strict=True))
