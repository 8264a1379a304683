"""Any torch device, in eager: each op of the graph is called on it, one after another."""

import importlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch.fx import GraphModule, Node

from lowering_tests.backends import hardware
from lowering_tests.backends.base import FELL_BACK_SCOPE, NODE_SCOPE, Backend, Compiled, scope
from lowering_tests.backends.refusals import refusals_as_unsupported
from lowering_tests.backends.registry import declared_precision, import_lines, import_object, import_source
from lowering_tests.common import internals
from lowering_tests.errors import UsageError, summarize
from lowering_tests.graph.program import call_target, resolve, run_nodes
from lowering_tests.graph.weights import constants_of

#: Gives the names of the ops that the device has handed to the CPU since it was last called.
Account = Callable[[], Iterable[str]]
_REFUSALS = ("Could not run '.*' with arguments from", "DispatchStub: missing kernel")
_RUN_BACKEND = """
class OnTheDevice(torch.overrides.TorchFunctionMode):  # for the ops that name a device
    def __torch_function__(self, function, types, args=(), kwargs=None):
        args, kwargs = tree_map_only(torch.device, lambda _: torch.device(DEVICE), (args, kwargs or {}))
        return function(*args, **kwargs)

@torch.no_grad()
def run_backend(module, inputs):
    module, moved = copy.deepcopy(module).to(DEVICE), to_device(inputs)
    with OnTheDevice():
        outputs = module(*moved)
    return from_device(outputs, inputs, moved)
"""


class EagerDevice(Backend):
    """`import` names a module that registers the device.

    `account` names a function that tells which ops have fallen back since its last call, or is `off`.
    """

    is_eager = differentiates = takes_overlapping_inputs = True
    folds_constants = False
    default_options = {"import": "", "account": ""}

    def __init__(self, device: str) -> None:
        self.device = device.strip().lower()
        self.name = f"device:{self.device}"
        self._setup: list[str] = []
        self._account: Account = tuple

    def configure(self, options: Mapping[str, str]) -> None:
        if options.get("device", self.device) != self.device:
            raise UsageError(f"backend {self.name} names its device already, so leave the option device out")
        super().configure(options)
        kind, source = self.device.partition(":")[0], self.options["import"].strip()
        if kind in ("cpu", "meta"):
            why = "gives the expected results" if kind == "cpu" else "holds no values"
            raise UsageError(f"the device {kind} {why}, so it cannot be tested. Name one such as cuda or xla")
        if source := source or ("torch_xla" if kind == "xla" and importlib.util.find_spec("torch_xla") else ""):
            import_source(source)
            self.options = {**self.options, "import": os.path.abspath(source) if source.endswith(".py") else source}
            self._setup = import_lines(source)
            self.packages = tuple(importlib.metadata.packages_distributions().get(source, ()))
        if kind == "lazy":
            internals.require(internals.LAZY)
            importlib.import_module("torch._lazy.ts_backend").init()
            self._setup = ["import torch._lazy.ts_backend", "torch._lazy.ts_backend.init()"]
        self._insist_on_a_round_trip()
        if (account := self.options["account"].strip()).lower() != "off":
            self._account = import_object(account) if account else _ACCOUNTS.get(kind, tuple)

    def _insist_on_a_round_trip(self) -> None:
        given = torch.tensor([1.0, 2.0])
        try:
            returned = given.to(self.device).cpu()
        except Exception as error:
            advice = "" if self._setup else ". If a module registers it, name that with --backend-option import=MODULE"
            if (own := torch._C._get_privateuse1_backend_name()) not in ("privateuseone", self.device):
                advice = f". The device that is registered is {own!r}"
            raise UsageError(f"there is no usable device {self.device!r}: {summarize(error, 300)}{advice}") from None
        if not torch.equal(given, returned):
            raise UsageError(f"a copy to the device {self.device!r} and back turns {given} into {returned}")

    def compile(self, graph: GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        placeholders, constants = graph.graph.find_nodes(op="placeholder"), constants_of(graph)
        weights = {node: constants[node.target] for node in graph.graph.find_nodes(op="get_attr")}
        calls = [node for node in graph.graph.nodes if node.op == "call_function"]

        def run(*inputs: torch.Tensor) -> list[torch.Tensor]:
            values = weights | dict(zip(placeholders, inputs, strict=True))
            # What fell back while the inputs were moved belongs to no node.
            self._account()
            with refusals_as_unsupported(_REFUSALS):
                run_nodes(calls, values, self._call)
            return resolve(graph.graph.output_node().args[0], values)

        return run

    def _call(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        with scope(NODE_SCOPE + node.name):
            result = call_target(node, args, kwargs)
            for op in self._account():
                with scope(f"{FELL_BACK_SCOPE}{op}"):
                    pass
        return result

    def reproducer(self) -> str:
        imports = ["import copy", "import torch", "from torch.utils._pytree import tree_map_only", *self._setup]
        return "\n".join([*imports, hardware.script_lines(self.device, declared_precision(self)), "", _RUN_BACKEND])


def _account_of_xla() -> list[str]:
    from torch_xla.debug import metrics

    ops = metrics.executed_fallback_ops()
    metrics.clear_counters()
    return ops


def _account_of_lazy() -> list[str]:
    from torch._lazy import metrics

    ops = [name for name in metrics.counter_names() if name.startswith("aten::") and metrics.counter_value(name)]
    metrics.reset()
    return ops


_ACCOUNTS: dict[str, Account] = {"xla": _account_of_xla, "lazy": _account_of_lazy}
