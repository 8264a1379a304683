"""One lowered group: its graph as the backend sees it, and the calls to what the backend made of it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from lowering_tests.backends.base import (
    AS_WRITTEN,
    ASKS_FOR_KERNELS,
    AsWritten,
    Backend,
    Compiled,
    DynamicDim,
    GraphBreak,
    Kernel,
)
from lowering_tests.common.verdicts import Placement, Stage, combine_placements
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.autograd import tracked
from lowering_tests.graph.decompose import decompose
from lowering_tests.graph.program import EXPORTS_META, Program
from lowering_tests.graph.tensors import (
    are_large,
    identical,
    is_scalar,
    scalar_dtype,
    without_data,
)
from lowering_tests.graph.weights import holding_of, module_of
from lowering_tests.lowering.aoti_libraries import watch_loads
from lowering_tests.lowering.device_evidence import handed_to_the_cpu
from lowering_tests.lowering.evidence import KernelCall, watch_kernels
from lowering_tests.lowering.job import Job, Variant
from lowering_tests.lowering.memory_watch import MemoryWatch
from lowering_tests.lowering.partition import Segment
from lowering_tests.lowering.transfer import as_on_the_cpu, copies_on, copy_on_the_host

aten = torch.ops.aten
_HANDED_META = (*EXPORTS_META, "val", "spelled_as")
#: A group's products, and its sources as the call leaves them.
CallResults = tuple[list[Any], list[Any]]


class WrongStructure(Exception):
    """The backend's callable returned something other than one tensor per output."""


def _as_tensor(value: Any) -> torch.Tensor:
    return torch.tensor(value, dtype=scalar_dtype(value)) if is_scalar(value) else value


class Group:
    def __init__(
        self,
        segment: Segment,
        program: Program,
        backend: Backend,
        shapes: Sequence[Mapping[Node, Any]],
        job: Job | None = None,
        compiled_by: Callable[..., Compiled] | None = None,
    ):
        """`shapes` holds each node's eager value, without data, for each input set. `AsWritten` has `compiled_by`."""
        self.segment, self._backend = segment, backend
        self.sources, self.products = segment.sources(), segment.products()
        self._device = torch.device(backend.device)
        #: The inputs of the program that the backend holds as buffers.
        self._state: list[Node] = []
        self._graph = self._extract(program, shapes)
        self._calls, self._asks_for_kernels = len(shapes), bool(job and job.asks_for_kernels)
        self._variant = job.variant if job else Variant()
        self.passes: Sequence[str] = ()
        if compiled_by:
            self._graph.meta[AS_WRITTEN] = AsWritten(compiled_by, str(self._graph.graph))
        self._names = [node.name for node in segment.nodes]
        self.written = written_inputs(self._graph)
        self._compiled: Compiled | None = None
        self._calls_made = 0
        #: What PyTorch ran in the calls that count as evidence, and how many those are.
        self.kernels: list[KernelCall] = []
        self.watched_calls = 0
        #: What PyTorch runs in every call, unseen by the profiler.
        self._unseen_kernels: list[KernelCall] = []
        self.memory = MemoryWatch()
        self.recompiled = False
        self.compile_seconds = self.run_seconds = self.last_call_seconds = 0.0

    def _extract(self, program: Program, shapes: Sequence[Mapping[Node, Any]]) -> GraphModule:
        graph = Graph()
        copies: dict[Node, Node] = {}
        for source in self.sources:
            copies[source] = graph.placeholder(source.name)
            examples = [without_data(_as_tensor(values[source])) for values in shapes if source in values]
            copies[source].meta.update(val=examples[0], dynamic=_varying_dims(examples))
        # Only tensors cross a group's edge, so numbers travel as 0-d ones.
        for source in self.sources:
            if is_scalar(source.meta["val"]):
                copies[source] = graph.create_node(
                    "call_function", aten.item.default, (copies[source],), name=f"{source.name}_number"
                )
                copies[source].meta["val"] = source.meta["val"]

        constants = {}

        def copy_of(source: Node) -> Node:
            if source not in copies and source.op == "placeholder":
                copies[source] = graph.get_attr(f"state_{source.name}")
                copies[source].meta.update(holding=holding_of(source), val=source.meta["val"])
                constants[f"state_{source.name}"] = self._weight_on_the_device(program.weights[source])
                self._state.append(source)
            elif source not in copies:
                copies[source] = graph.node_copy(source)
                constants[str(source.target)] = self._weight_on_the_device(program.constants[source.name])
            return copies[source]

        for node in self.segment.nodes:
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), copy_of)
            if self._device.type != "cpu":
                args, kwargs = self._retarget(node, args, kwargs)
            copies[node] = graph.create_node(node.op, node.target, args, kwargs, node.name)
            copies[node].meta = {key: node.meta[key] for key in _HANDED_META if key in node.meta}

        outputs = []
        for node in self.products:
            output = copy_of(node)
            value: Any = node.meta.get("val")
            if is_scalar(value):
                output = graph.call_function(aten.scalar_tensor.default, (output,), {"dtype": scalar_dtype(value)})
                output.meta["val"] = without_data(_as_tensor(value))
            outputs.append(output)
        graph.output(tuple(outputs))
        return module_of(graph, constants)

    def _retarget(self, node: Node, args: Any, kwargs: Any) -> Any:
        """Points factories and casts at the backend's device."""
        args, kwargs = torch.fx.node.map_aggregate(
            (args, kwargs), lambda each: self._device if isinstance(each, torch.device) else each
        )
        parameters = node.target._schema.arguments if isinstance(node.target, torch._ops.OpOverload) else []
        if any(each.name == "device" and each.kwarg_only for each in parameters):
            kwargs = {**kwargs, "device": self._device}
        return args, kwargs

    def _weight_on_the_device(self, value: Any) -> Any:
        return copies_on(self._device, [value])[0] if isinstance(value, torch.Tensor) else value

    def _fresh(self, values: Sequence[Any]) -> list[torch.Tensor]:
        tensors = list(map(_as_tensor, values))
        if self._backend.takes_overlapping_inputs:
            return copies_on(self._device, tensors)
        return [copies_on(self._device, [tensor])[0] for tensor in tensors]

    def _compile(self, values: Sequence[Any], in_training: bool = False) -> Compiled:
        started = time.perf_counter()
        if self._backend.decompositions:
            self._graph = decompose(self._graph, self._fresh(values), self._backend.decompositions.get)
        examples, self._graph.meta[ASKS_FOR_KERNELS] = self._fresh(values), self._asks_for_kernels
        for position, value in enumerate(values if in_training else ()):
            if getattr(value, "requires_grad", False):
                examples[position] = tracked(examples[position], position in self.written)[1]
        try:
            with watch_loads(self._unseen_kernels):
                compiled = self._as_varied(examples)
        finally:
            self.compile_seconds += time.perf_counter() - started
        if not callable(compiled):
            raise TypeError(f"compile returned {type(compiled).__name__}, not a callable")
        return compiled

    def _as_varied(self, examples: list[torch.Tensor]) -> Compiled:
        backend, stage = self._backend, self._variant.evaluated
        if stage == Stage.CAPTURE:
            return backend.evaluate_capture(self._graph, examples)
        compiled = backend.compile(self._graph, examples)
        if self._variant.lists_passes:
            self.passes = list(backend.passes(self._graph, compiled))
        return backend.evaluate(stage, self._graph, compiled) if stage else compiled

    def compile_for_training(self, values: Sequence[Any]) -> None:
        """The examples require gradients where `values` do."""
        self._compiled = self._compile(values, in_training=True)

    def call_in_training(self, values: Sequence[Any]) -> list[Any]:
        """The products, from the very tensors that are given, so that autograd can follow."""
        assert self._compiled is not None
        outputs = self._one_for_each(self._compiled(*(_as_tensor(value).to(self._device) for value in values)))
        pairs = zip(self.products, outputs, strict=True)
        return [self._to_host(node, each) if is_scalar(node.meta.get("val")) else each for node, each in pairs]

    def compilations(self) -> int:
        assert self._compiled is not None
        return self._backend.compilations(self._compiled)

    def call(self, values: Sequence[Any], eager_storages: Mapping[Node, int]) -> CallResults:
        """The backend only ever sees copies."""
        if self._compiled is None:
            self._compiled = self._compile(values)
        compilations, is_first = self.compilations(), not self._calls_made
        outputs, inputs, kernels = self._call_once(values)
        self._calls_made += 1
        has_compiled = self.compilations() != compilations
        self.compile_seconds += self.last_call_seconds if has_compiled else 0.0
        self.run_seconds += 0.0 if has_compiled else self.last_call_seconds
        if has_compiled and self._calls == 1:
            kernels = self._call_once(values)[2]
        # A backend may compile lazily, and run ATen to do so. Later calls then show where the ops run.
        may_be_lazy = is_first and self._calls > 1 and not self._backend.is_eager
        is_lazy = may_be_lazy and (has_compiled or any(kernel.computes for kernel in kernels))
        if has_compiled and not is_first:
            self.recompiled = True
        elif not is_lazy:
            self.kernels += [*kernels, *self._unseen_kernels]
            self.watched_calls += 1
        given, taken = zip(self.sources, inputs, strict=True), zip(self.products, outputs, strict=True)
        # An output that is the state changes with it, in eager too.
        held = {eager_storages[node] for node in self._state}
        lasting = {node: output for node, output in taken if eager_storages.get(node) not in held}
        self.memory.after_call(dict(given), lasting, eager_storages)
        return self._taken_back(values, inputs, outputs)

    def call_unwatched(self, values: Sequence[Any]) -> CallResults:
        assert self._compiled is not None
        inputs, started = self._fresh(values), time.perf_counter()
        outputs = self._one_for_each(self._compiled(*inputs))
        self.run_seconds += time.perf_counter() - started
        return self._taken_back(values, inputs, outputs)

    def _taken_back(self, values: Sequence[Any], inputs: Sequence[torch.Tensor], outputs: Sequence[Any]) -> CallResults:
        outputs = [self._to_host(node, output) for node, output in zip(self.products, outputs, strict=True)]
        after = [
            value
            if is_scalar(value) or (are_large([value]) and identical(value, tensor.cpu()))
            else copy_on_the_host(tensor)
            for value, tensor in zip(values, inputs, strict=True)
        ]
        return outputs, after

    def _call_once(self, values: Sequence[Any]) -> tuple[Sequence[Any], list[torch.Tensor], list[KernelCall]]:
        assert self._compiled is not None
        inputs, read = self._fresh(values), handed_to_the_cpu if self._backend.is_eager else None
        with watch_loads(self._unseen_kernels), watch_kernels(self.segment.nodes, read) as kernels:
            started = time.perf_counter()
            outputs = self._compiled(*inputs)
            self.last_call_seconds = time.perf_counter() - started
        return self._one_for_each(outputs), inputs, kernels

    def _one_for_each(self, outputs: Any) -> Sequence[Any]:
        if isinstance(outputs, torch.Tensor):
            outputs = (outputs,)
        if not isinstance(outputs, list | tuple) or len(outputs) != len(self.products):
            got = len(outputs) if isinstance(outputs, list | tuple) else f"a {type(outputs).__name__}"
            raise WrongStructure(f"the graph has {len(self.products)} outputs, but the backend returned {got}")
        return outputs

    def _to_host(self, node: Node, output: Any) -> Any:
        if is_scalar(output):
            return output
        if not isinstance(output, torch.Tensor):
            raise WrongStructure(f"the backend returned a {type(output).__name__} for the tensor {node.name}")
        if is_scalar(node.meta.get("val")) and output.dim() == 0:
            return output.item()
        return copy_on_the_host(output) if output.is_cpu else as_on_the_cpu(node, copy_on_the_host(output))

    def account(self) -> dict[str, Placement]:
        """The backend's own word on the nodes, under their names from before any decomposition."""
        if self._compiled is None:
            return {}
        claimed = self._backend.placement(self._graph, self._compiled)
        parts: dict[str, list[Placement]] = {}
        for node in self._graph.graph.nodes:
            if isinstance(node.target, torch._ops.OperatorBase):
                place = Placement(claimed.get(node.name, Placement.LOWERED))
                parts.setdefault(node.meta.get("origin", node.name), []).append(place)
        return {name: combine_placements(places) for name, places in parts.items() if name in self._names}

    @property
    def ran_on(self) -> dict[str, list[str]]:
        claimed = self._backend.ran_on(self._graph, self._compiled) if self._compiled else {}
        return {name: sorted(claimed[name]) for name in self._names if name in claimed}

    def graph_breaks(self) -> Sequence[GraphBreak]:
        return self._backend.graph_breaks(self._graph, self._compiled) if self._compiled else ()

    def own_kernels(self) -> Sequence[Kernel] | None:
        return self._backend.kernels(self._graph, self._compiled) if self._compiled else None

    @property
    def adapted(self) -> dict[str, set[str]]:
        """What the adapter did in the vendor's place, by the name of the source."""
        by_position = self._backend.adapted(self._graph, self._compiled) if self._compiled else {}
        return {self.sources[position].name: set(deeds) for position, deeds in by_position.items() if deeds}

    def touched(self, before: Sequence[Any], after: Sequence[Any]) -> list[int]:
        """The sources that the graph writes to, and those that the backend wrote to unasked."""
        pairs = enumerate(zip(before, after, strict=True))
        return [position for position, (old, new) in pairs if position in self.written or not identical(old, new)]


def _varying_dims(examples: Sequence[torch.Tensor]) -> dict[int, DynamicDim]:
    """A dimension is named after its sizes, so those that always agree share a name."""
    return {
        dim: DynamicDim("size_" + "_".join(map(str, sizes)), min(sizes), max(sizes))
        for dim, sizes in enumerate(zip(*(example.shape for example in examples), strict=True))
        if len(set(sizes)) > 1
    }
