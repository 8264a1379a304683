"""`torch.export` to a `Program`."""

import contextlib
import io
import logging
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind, TensorArgument
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from lowering_tests.capture.subject import Subject
from lowering_tests.errors import CaptureError
from lowering_tests.graph.branches import COND
from lowering_tests.graph.program import Program, lasting_meta
from lowering_tests.graph.rewriting import Rewriting
from lowering_tests.graph.weights import Holding, named_weights, weight_meta

_HOLDINGS = {InputKind.PARAMETER: Holding.PARAMETER, InputKind.BUFFER: Holding.BUFFER}


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """A refusal becomes a `skipped` record; export would also log it, with a traceback and a partial graph."""
    previous = logging.root.manager.disable
    logging.disable(logging.ERROR)
    # pytest puts its handlers on this logger too, and torch then describes every tensor to it, with a stack.
    structured = logging.getLogger("torch.__trace")
    handlers, structured.handlers = structured.handlers, []
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(previous)
        structured.handlers = handlers


def exported_program(subject: Subject, dynamic: Sequence[set[int]] = ()) -> torch.export.ExportedProgram:
    scratch = subject.copy()
    shapes: Any = None
    if any(dynamic):
        shapes = torch.export.ShapesCollection()
        for tensor, dims in zip(scratch.tensors, dynamic, strict=True):
            shapes[tensor] = dict.fromkeys(dims, torch.export.Dim.DYNAMIC)
    with quiet():
        return torch.export.export(scratch.module, scratch.args, dynamic_shapes=shapes, strict=False)


def from_exported(exported: torch.export.ExportedProgram) -> Program:
    signature = exported.graph_signature
    user_inputs = [spec for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
    tensor_inputs = [spec.arg.name for spec in user_inputs if isinstance(spec.arg, TensorArgument)]
    builder = Rewriting([node for node in exported.graph.nodes if node.name in tensor_inputs], {})
    weights = {**exported.state_dict, **exported.constants}

    arguments: dict[str, Any] = dict(zip(tensor_inputs, builder.inputs, strict=True))
    for spec in signature.input_specs:
        if spec.kind != InputKind.USER_INPUT:
            weight = weights[str(spec.target)]
            meta = weight_meta(str(spec.target), weight, _HOLDINGS.get(spec.kind, Holding.ATTRIBUTE))
            arguments[spec.arg.name] = builder.constant(weight, meta)
    inputs = [arguments.get(node.name, node.meta.get("val")) for node in exported.graph.find_nodes(op="placeholder")]

    outputs = []
    by_target = {spec.target or spec.arg.name: spec.arg.name for spec in signature.input_specs}
    for written, value in zip(signature.output_specs, _copy(exported.graph_module, inputs, builder), strict=True):
        if written.kind == OutputKind.USER_OUTPUT:
            outputs.append(value)
        else:
            # A saved program may be functionalised, and then returns what the module wrote in place.
            builder.call(torch.ops.aten.copy_.default, (arguments[by_target[str(written.target)]], value))
    return builder.finish(outputs)


def from_unlifted(module: GraphModule) -> Program:
    """For what `ExportedProgram.module()` gives, which holds its weights itself."""
    placeholders = module.graph.find_nodes(op="placeholder")
    builder = Rewriting([node for node in placeholders if torch.is_tensor(node.meta.get("val"))], {})
    outputs = _copy(module, [builder.copies.get(node, node.meta.get("val")) for node in placeholders], builder)
    return builder.finish(pytree.tree_leaves(outputs))


def _copy(module: GraphModule, inputs: Sequence[Any], builder: Rewriting) -> Any:
    copies = builder.copies
    copies.update(zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True))
    weights = {path: weight_meta(path, weight, holding) for path, weight, holding in named_weights(module)}
    for node in module.graph.nodes:
        args = builder.translated(node.args)
        if node.op == "get_attr":
            value = operator.attrgetter(node.target)(module)
            meta = weights.get(node.target, {}) | lasting_meta(node)
            copies[node] = builder.constant(value, meta) if torch.is_tensor(value) else value
        elif node.target is COND:
            branches = [builder.constant(_branch(each)) for each in args[1:3]]
            copies[node] = builder.call(COND, (args[0], *branches, tuple(args[3])))
            copies[node].meta.update(lasting_meta(node), source="higher_order::cond")
        elif isinstance(node.target, torch._ops.HigherOrderOperator):
            copies[node] = _inline_scope(node.target.name(), args, builder)
        elif getattr(node.target, "__name__", "") == "_unwrap_for_grad":
            raise CaptureError("export does not follow torch.func.grad, and leaves tensors without data in its place")
        elif node.op == "call_function":
            builder.copy(node)
    return args[0]


def _branch(module: GraphModule) -> GraphModule:
    builder = Rewriting(module.graph.find_nodes(op="placeholder"), {})
    program = builder.finish(_copy(module, builder.inputs, builder))
    return GraphModule(program.constants, program.graph)


def _inline_scope(name: str, args: Sequence[Any], builder: Rewriting) -> Any:
    """`no_grad`, and an `autocast` that is off, change nothing in inference."""
    if name == "wrap_with_set_grad_enabled":
        return _copy(args[1], args[2:], builder)
    if name == "wrap_with_autocast" and not args[2]:
        return _copy(args[4], args[5:], builder)
    raise CaptureError(f"the exported graph holds the higher-order op {name}, which has no flat form")
