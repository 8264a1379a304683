"""Exporting a graph of aten ops traces it only to get the same ops again. This builds the same program directly."""

import operator
from collections import Counter
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch._export.utils import _compiling_state_context, _insert_aten_to_metadata_assert_pass
from torch._export.verifier import TrainingIRVerifier
from torch._functorch import config
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.export import ExportedProgram, ExportGraphSignature, ModuleCallEntry, ModuleCallSignature
from torch.export._trace import _ignore_backend_decomps
from torch.export.graph_signature import InputKind, InputSpec, OutputKind, OutputSpec, TensorArgument
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.proxy_tensor import extract_val
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.node import map_aggregate, map_arg
from torch.fx.passes.shape_prop import _extract_tensor_metadata
from torch.fx.traceback import NodeSource, NodeSourceAction
from torch.utils import _pytree as pytree

from lowering_tests.backends.shortcuts import Patch
from lowering_tests.backends.vendor import export
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.graph.tensors import is_plain
from lowering_tests.graph.traced import TRACED, Layout, Traced, signature

aten = torch.ops.aten
# The tracer replaces these, drops them, or works out their values.
_REWRITTEN = (aten.lift_fresh, aten.lift_fresh_copy, aten.detach, aten.is_nonzero)
_ROOT = (
    "torch.export._trace._non_strict_export.<locals>._tuplify_outputs.<locals>._aot_export_non_strict.<locals>.Wrapper"
)


_exported = export.at_fixed_sizes


def patches() -> list[Patch]:
    return [(export, "at_fixed_sizes", lambda *call: assembled(*call) or _exported(*call))]


def assembled(pure: PureGraph, examples: tuple[torch.Tensor, ...]) -> ExportedProgram | None:
    """What `torch.export.export` gives at fixed sizes. None for any graph that it would change, or might refuse."""
    module = pure.module
    weights = dict(module.named_buffers(remove_duplicate=False))
    tensors = [*weights.values(), *examples]
    are_distinct = len(set(map(id, tensors))) == len(tensors)
    if not are_distinct or not all(is_plain(each) and not each.requires_grad for each in tensors):
        return None
    if not all(node.target in weights if node.op == "get_attr" else _is_kept(node) for node in module.graph.nodes):
        return None
    try:
        return _Assembly(pure.source.meta.get(TRACED, {})).program(module, weights, examples)
    except Exception:
        return None


def _is_kept(node: Node) -> bool:
    if node.op != "call_function" or node.target is operator.getitem:
        return True
    return isinstance(op := node.target, OpOverload) and op.namespace == "aten" and op.overloadpacket not in _REWRITTEN


class _Assembly:
    def __init__(self, traced: Traced) -> None:
        self._traced = traced
        with config.patch(fake_tensor_allow_unsafe_data_ptr_access=False):
            self._shapes = ShapeEnv(tracked_fakes=[], trace_asserts=True)
            self._mode = FakeTensorMode(shape_env=self._shapes, allow_non_fake_inputs=True, export=True)
        self._graph = Graph()
        #: By a tensor's identity, as in the tracer: after an op that returns its operand, that op stands for it.
        self._nodes: dict[int, Node] = {}
        self._counts: Counter[OpOverload] = Counter()

    def program(
        self, module: GraphModule, weights: dict[str, torch.Tensor], examples: tuple[torch.Tensor, ...]
    ) -> ExportedProgram:
        placeholders = module.graph.find_nodes(op="placeholder")
        buffers = {name: self._input(f"b_{name}", weight) for name, weight in weights.items()}
        values: dict[Node, Any] = {
            node: self._input(node.name, each) for node, each in zip(placeholders, examples, strict=True)
        }
        values |= {node: buffers[node.target] for node in module.graph.find_nodes(op="get_attr")}
        with _ignore_backend_decomps(), _compiling_state_context(), enable_python_dispatcher():
            for node in module.graph.nodes:
                if node.op == "call_function":
                    values[node] = self._call(node, *map_arg((node.args, node.kwargs), values.__getitem__))
        returned: Any = module.graph.output_node().args[0]
        outputs = tuple(self._nodes[id(values[node])] for node in returned)
        self._graph.output(outputs)
        root = GraphModule({}, self._graph)
        root.meta.update(module.meta, inline_constraints={})
        _insert_aten_to_metadata_assert_pass(root)

        names = [node.name for node in placeholders]
        inputs = [InputSpec(InputKind.BUFFER, TensorArgument(f"b_{name}"), name, True) for name in weights]
        inputs += [InputSpec(InputKind.USER_INPUT, TensorArgument(name), None) for name in names]
        results = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(node.name), None) for node in outputs]
        call = ModuleCallSignature([], [], pytree.tree_structure((examples, {})), pytree.tree_structure(outputs), names)
        program = ExportedProgram(
            root,
            self._graph,
            ExportGraphSignature(inputs, results),
            dict(weights),
            {},
            [ModuleCallEntry("", call)],
            (examples, {}),
            verifiers=[TrainingIRVerifier],
        )
        program.graph_module.shape_env = self._shapes  # type: ignore[assignment]
        return program

    def _input(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        self._track(self._graph.placeholder(name), fake := self._mode.from_tensor(tensor, static_shapes=True), {})
        return fake

    def _call(self, source: Node, args: Any, kwargs: Any) -> Any:
        if not isinstance(op := source.target, OpOverload):
            return operator.getitem(*args)
        operands = map_aggregate((args, kwargs), lambda each: self._nodes.get(id(each), each))
        node = self._graph.create_node("call_function", op, *operands, self._graph._target_to_str(op._opname))
        if layouts := self._traced.get(signature(op, args, kwargs)):
            result = pytree.tree_map(self._fake, layouts)
        else:
            with self._mode:
                result = op(*args, **kwargs)
        if self._shapes.var_to_range:
            raise ValueError("a size or a number depends on the data, and export would add assertions")
        self._counts[op] += 1
        meta = {"original_aten": op, "torch_fn": (f"{op.__name__}_{self._counts[op]}", f"OpOverload.{op.__name__}")}
        if source.meta:
            meta["from_node"] = [NodeSource(source, "Interpreter_Interpreter", NodeSourceAction.CREATE)]
        self._track(node, result, meta | {"seq_nr": -1, "nn_module_stack": {"L__self__": ("", _ROOT)}})
        return result

    def _fake(self, layout: Layout) -> FakeTensor:
        with no_python_dispatcher():
            without_data = torch.empty_strided(layout.shape, layout.stride, dtype=layout.dtype, device="meta")
        return FakeTensor(self._mode, without_data, torch.device("cpu"))

    def _track(self, node: Node, value: Any, meta: dict[str, Any]) -> None:
        node.meta.update({key: each.copy() if isinstance(each, list | dict) else each for key, each in meta.items()})
        node.meta["val"] = extract_val(value, include_real=node.op == "placeholder")
        if isinstance(value, torch.Tensor):
            node.meta["tensor_meta"], self._nodes[id(value)] = _extract_tensor_metadata(value), node
            return
        # Anything but a tensor or a sequence of them raises here.
        for index, item in enumerate(value):
            self._track(self._graph.call_function(operator.getitem, (node, index)), item, meta)
