"""TorchScript to FX, one node per op, under the op's own name.

The statements run on real values while they are recorded, so control flow on constants and shapes folds away.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from lowering_tests.capture import convolutions
from lowering_tests.capture.one_run import names_called
from lowering_tests.capture.rejected import first_result
from lowering_tests.capture.script_ir import Block, Statement
from lowering_tests.capture.script_walker import EagerControlFlow, Walker
from lowering_tests.capture.subject import Subject
from lowering_tests.common.opnames import SHAPE_OPS, canonical
from lowering_tests.errors import CaptureError
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program, resolve
from lowering_tests.graph.tensors import copy_tensors, is_scalar, scalar_dtype
from lowering_tests.graph.weights import marked_meta

aten = torch.ops.aten

_CONVERSIONS: dict[str, type] = {"aten::Int": int, "aten::IntImplicit": int, "aten::Bool": bool}
_CONVERSIONS |= {"aten::Float": float, "aten::FloatImplicit": float}
_READS_DATA = {"aten::equal", "aten::allclose", "aten::is_nonzero"}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{f"aten::{name}": getattr(operator, name) for name in ("add", "sub", "mul", "neg", "floordiv")},
    **{f"aten::{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "aten::floor_divide": operator.floordiv,
    "aten::remainder": operator.mod,
}


class _Rejected(Exception):
    def __init__(self, node: Node) -> None:
        self.node = node


def convert(
    block: Block, constants: dict[int, Any], args: Sequence[Any], subject: Subject, keep_sizes: bool, rejected: bool
) -> Program:
    """`args` are the graph's arguments; the tensors among them are the subject's."""
    recorder = _Recorder(constants, subject, keep_sizes, rejected)
    builder = recorder.builder
    try:
        outputs = recorder.run_block(block, Subject(subject.module, tuple(args)).args_with(builder.inputs))
    except _Rejected as rejection:
        if not rejected or not isinstance(rejection.node.target, OpOverload):
            raise CaptureError(f"the captured {rejection.node.target} fails: {rejection.__cause__}") from rejection
        return builder.finish([first_result(builder, rejection.node)])
    if rejected:
        raise CaptureError("the scripted module accepts the inputs that eager rejects")
    return builder.finish(pytree.tree_leaves(outputs))


def _nodes_in(value: Any) -> list[Node]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, Node)]


class _Recorder(Walker):
    """A variable holds a node where its value is a tensor or is only known at run time, and else the value itself."""

    def __init__(self, constants: dict[int, Any], subject: Subject, keep_sizes: bool, rejected: bool) -> None:
        inputs = subject.tensors
        self._functions_called = functools.cache(lambda: names_called(subject))
        self.builder = ProgramBuilder(len(inputs))
        self._keep_sizes, self._rejected = keep_sizes, rejected
        self._values: dict[Node, Any] = dict(zip(self.builder.inputs, copy_tensors(inputs), strict=True))
        # The tracer does arithmetic on sizes in 0-d tensors. This is the number that each stands for.
        self._numbers: dict[Node, Any] = {}
        super().__init__({variable: self._constant(value) for variable, value in constants.items()})

    def _constant(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._constant, value))
        if not isinstance(value, torch.Tensor | torch.ScriptObject) or isinstance(value, torch._C.ScriptModule):
            return value
        node = self.builder.constant(value, marked_meta(value))
        if node not in self._values:
            self._values[node] = copy_tensors([value])[0]
        return node

    def concrete(self, value: Any) -> Any:
        return resolve(value, self._values)

    def key(self, kind: str, value: Any) -> Any:
        return self.concrete(value) if kind in ("aten::__getitem__", "aten::slice", "aten::mul") else value

    def is_data_dependent(self, value: Any) -> bool:
        return any(not node.meta.get("from_shapes") for node in _nodes_in(value))

    def branch(self, statement: Statement, condition: Any) -> Sequence[Any]:
        if self.is_data_dependent(condition):
            return self.leave_in_eager(statement, 0, [condition])
        return super().branch(statement, condition)

    def leave_in_eager(self, statement: Statement, iteration: int, inputs: Sequence[Any]) -> Sequence[Any]:
        free = [self.variables[variable] for variable in statement.free_variables()]
        return self._record(EagerControlFlow(statement, iteration), (list(inputs), free), source=statement.kind)

    def call(self, op: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = op._schema.name
        if name == "prim::NumToTensor":
            return self._number_to_tensor(args[0])
        if name in convolutions.PRIVATE_OPS and not self._rejected:
            spatial_dims = self._values[args[1]].dim() - 2
            op, args, kwargs = convolutions.as_written((op, args, kwargs), spatial_dims, self._functions_called())
        if any("Tensor" in str(each.type) or each.type.kind() == "ClassType" for each in op._schema.returns):
            return self._tensor_op(op, args, kwargs)
        if not op._schema.returns and op._schema.is_mutable and _nodes_in(args):
            return self._record(op, args, kwargs)
        if args and canonical(name) == "aten::item" and isinstance(args[0], Node):
            return self._item(name, args[0])
        if name in _READS_DATA:
            return self._record(op, args, kwargs)
        nodes = _nodes_in(args)
        if any(not is_scalar(self._values[node]) for node in nodes):
            return self._query(op, args, kwargs)
        if nodes and not any(isinstance(each, list) for each in args):
            if function := (operator.truediv if name == "aten::div" else _ARITHMETIC.get(name)):
                return self._record(function, args)
            if self.is_data_dependent(args):
                return self._record(op, args, kwargs)
        return op(*self.concrete(args), **self.concrete(kwargs))

    def _record(
        self, target: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any] | None = None, source: str = ""
    ) -> Any:
        node = self.builder.call(target, args, kwargs)
        if source:
            node.meta["source"] = source
        sources = node.all_input_nodes
        if sources and not self.is_data_dependent(sources) and not isinstance(target, OpOverload):
            node.meta["from_shapes"] = True
        try:
            value = target(*self.concrete(node.args), **self.concrete(node.kwargs))
        except Exception as error:
            raise _Rejected(node) from error
        return self._bind(node, value)

    def _bind(self, node: Node, value: Any) -> Any:
        self._values[node] = value
        if isinstance(value, list | tuple):
            return [self._bind(self.builder.item(node, index), item) for index, item in enumerate(value)]
        return None if value is None else node

    def _tensor_op(self, op: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result = self._record(op, args, kwargs)
        if not isinstance(result, Node):
            return result
        sources = result.all_input_nodes
        varying = [node for node in sources if node.op != "get_attr"]
        value = self._values[result]
        on_sizes = varying and all(node in self._numbers for node in varying) and torch.is_tensor(value)
        if on_sizes and value.dim() == 0 and all(self._values[node].dim() == 0 for node in sources):
            result.meta["from_shapes"] = True
            self._numbers[result] = self._number_of(op, args, kwargs, value)
        return result

    def _number_of(self, op: OpOverload, args: Sequence[Any], kwargs: dict[str, Any], value: torch.Tensor) -> Any:
        """The number, or the node for it, that equals a 0-d tensor computed from sizes. None if there is none."""
        numbers = list(map_arg(list(args), lambda node: self._numbers.get(node, self._values[node])))
        numbers = [each.item() if isinstance(each, torch.Tensor) else each for each in numbers]
        if all(self._numbers.get(node, 0) is not None for node in _nodes_in(args)):
            if not _nodes_in(numbers):
                return value.item()
            floors = op._schema.name == "aten::div" and kwargs.get("rounding_mode")
            function = operator.floordiv if floors else _ARITHMETIC.get(canonical(op._schema.name))
            if function and (floors or not kwargs) and len(numbers) <= 2 and not value.is_floating_point():
                return self._record(function, numbers)
        return None

    def _number_to_tensor(self, number: Any) -> Node:
        dtype = scalar_dtype(self.concrete(number))
        node = self._record(aten.scalar_tensor.default, (number,), {"dtype": dtype}, source="prim::NumToTensor")
        if not self.is_data_dependent(number):
            node.meta["from_shapes"] = True
            self._numbers[node] = number
        return node

    def _item(self, name: str, source: Node) -> Any:
        if self._numbers.get(source) is not None:
            self.builder.folded.append(name)
            number = self._numbers[source]
        elif is_scalar(self._values[source]):
            number = source
        else:
            target = aten._local_scalar_dense.default if "_local" in name else aten.item.default
            number = self._record(target, (source,), source=name)
        wanted = _CONVERSIONS.get(name)
        if wanted is None or type(self.concrete(number)) is wanted:
            return number
        if not isinstance(number, Node):
            return wanted(number)
        if wanted is bool:
            return self._record(operator.ne, (number, 0))
        return self._record(torch.sym_int if wanted is int else torch.sym_float, (number,))

    def _query(self, op: OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """A question about a tensor's shape or type."""
        name = canonical(op._schema.name)
        value = op(*self.concrete(args), **self.concrete(kwargs))
        if name not in SHAPE_OPS:
            return value
        if self._keep_sizes and name in ("aten::size", "aten::stride", "aten::len"):
            target = aten.sym_stride.int if name == "aten::stride" else aten.sym_size.int
            if isinstance(value, list):
                return [self._size_node(target, (args[0], dim)) for dim in range(len(value))]
            return self._size_node(target, (args[0], args[1] % self._values[args[0]].dim() if args[1:] else 0))
        if self._keep_sizes and name in ("aten::numel", "aten::storage_offset", "aten::is_contiguous"):
            return self._size_node(getattr(aten, f"sym_{name.removeprefix('aten::')}").default, args)
        self.builder.folded.append(op._schema.name)
        return value

    def _size_node(self, target: OpOverload, args: Sequence[Any]) -> Node:
        node = self._record(target, args)
        node.meta["from_shapes"] = True
        return node
