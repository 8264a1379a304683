"""FX writes and compiles a graph's Python source after every pass, and notes a stack for every node. Few are read."""

import functools
import traceback
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch.fx.config
from torch._subclasses import fake_tensor
from torch.export import _unlift
from torch.fx import Graph, GraphModule, Node
from torch.fx.graph import PythonCode, _PyTreeCodeGen
from torch.fx.node import map_arg

from lowering_tests.backends.shortcuts import Patch

_recompile, _guards_from = GraphModule.recompile, _unlift._convert_guards_code_to_fn
#: What `recompile` sets, on the module or on its class. Each module has a class of its own.
#: Pickling reads the source straight from the module's `__dict__`, so it counts as a use.
_GENERATED = ("forward", "_code", "_lineno_map", "_prologue_start", "__reduce__")


def patches() -> list[Patch]:
    has_switch = hasattr(torch.fx.config, "do_not_emit_stack_traces")
    return [
        (GraphModule, "recompile", _postpone),
        (_unlift, "_convert_guards_code_to_fn", _PostponedGuards),
        *([(torch.fx.config, "do_not_emit_stack_traces", True)] if has_switch else []),
        # Each fake mode notes where it was made.
        (fake_tensor, "traceback", SimpleNamespace(extract_stack=list, format_list=traceback.format_list)),
    ]


class _PostponedGuards(_unlift.GuardsFn):
    """Writing the source that checks a program's inputs takes time in the square of their number."""

    _is_impure = True

    def __init__(self, *source: Any) -> None:
        super().__init__()
        self._source = source

    @functools.cached_property
    def forward(self) -> Any:  # type: ignore[override]
        return _guards_from(*self._source).forward


class _Postponed:
    """Stands for the `PythonCode` that `recompile` returns."""

    def __init__(self, module: GraphModule) -> None:
        self._module, self._codegen = module, module.graph._codegen
        # A pass that changes the graph and forgets to recompile must still get the old code.
        nodes = module.graph.nodes
        self._rows = [(each, each.op, each.target, each.args, each.kwargs, each.name, each.type) for each in nodes]

    @functools.cached_property
    def generated(self) -> PythonCode:
        module, graph = self._module, Graph()
        copies: dict[Node, Node] = {}
        for node, op, target, args, kwargs, *name_and_type in self._rows:
            copies[node] = graph.create_node(op, target, *map_arg((args, kwargs), copies.get), *name_and_type)
        graph.set_codegen(self._codegen)
        for name in _GENERATED:
            if isinstance(vars(type(module)).get(name), _OnFirstUse):
                delattr(type(module), name)
        with mock.patch.object(module, "_graph", graph):
            return _recompile(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.generated, name)


class _OnFirstUse:
    def __init__(self, code: _Postponed, name: str) -> None:
        self._code, self._name = code, name

    def __get__(self, module: GraphModule | None, owner: type) -> Any:
        self._code.generated  # noqa: B018 (replaces this object with the real one)
        return getattr(owner if module is None else module, self._name)


def _postpone(module: GraphModule) -> Any:
    if isinstance(codegen := module.graph._codegen, _PyTreeCodeGen):
        module._in_spec, module._out_spec = codegen.pytree_info.in_spec, codegen.pytree_info.out_spec
    code = _Postponed(module)
    for name in _GENERATED:
        vars(module).pop(name, None)
        setattr(type(module), name, _OnFirstUse(code, name))
    if hasattr(GraphModule, "_recompile_submodules"):
        module._recompile_submodules()
    return code
