"""Inductor. What it hands back to ATen as an extern kernel is a fallback."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._inductor import codecache, config, cpp_builder, exc

from lowering_tests.backends import shortcuts
from lowering_tests.backends.base import Compiled, Kernel
from lowering_tests.backends.dynamo import RegisteredInductor
from lowering_tests.backends.inductor_account import placement_in, products_in, watching_schedules
from lowering_tests.backends.inductor_int8 import FREEZING_LINES, int8_configs, int8_lines, x86_quantizer
from lowering_tests.backends.vendor.notes import notes_on
from lowering_tests.errors import UsageError
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.python_module import PythonModule


class Inductor(RegisteredInductor):
    batch_size = 48

    def __init__(self) -> None:
        super().__init__("inductor")
        self.name = "inductor"

    def configure(self, options: Mapping[str, str]) -> None:
        options = {"options.freezing" if key == "freezing" else key: value for key, value in options.items()}
        super().configure(options)
        if self.device == "cpu":
            try:
                cpp_builder.get_cpp_compiler()
            except exc.InvalidCxxCompiler:
                raise UsageError("backend inductor needs a C++ compiler: install g++, or name one in CXX") from None

    def quantizer(self) -> Any:
        return x86_quantizer(self.scheme, self.device)

    def reset(self) -> None:
        super().reset()
        codecache.PyCodeCache.cache_clear()  # it keeps every generated module alive

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        compiled, configs = super().compile(graph, example_inputs), self._global_configs(_is_int8(graph))

        def run(*inputs: torch.Tensor) -> Sequence[torch.Tensor]:
            with shortcuts.applied(["inductor"] if self.shortcuts else []), config.patch(configs):
                return compiled(*inputs)

        return run

    def _global_configs(self, is_int8: bool) -> dict[str, Any]:
        """Dynamo reads `freezing` too, and does not see `options`. Without it, Inductor computes int8 in floats."""
        configs = int8_configs(self.device) if is_int8 else {}
        if "freezing" in self.inductors_options():
            configs["freezing"] = self.inductors_options()["freezing"]
        return configs

    def compiler_for(
        self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor], spelled: PythonModule | None
    ) -> Callable[[Any], Any]:
        notes, options = notes_on(graph), {"compile_threads": 1, **self.inductors_options()}
        notes.kernels = [] if _is_int8(graph) else None

        def take_account(schedule: Sequence[Any]) -> None:
            # In training, an op's forward and backward kernels may differ, and the profiler tells them apart.
            if spelled and not any(each.requires_grad for each in example_inputs):
                sources = set(spelled.node_on_line.values())
                notes.placement.update(placement_in(schedule, sources, functools.partial(_spelled_at, spelled)))
            if notes.kernels is not None:
                notes.kernels = [*notes.kernels, *products_in(schedule)]

        return functools.partial(torch.compile, options=watching_schedules(options, take_account))

    def kernels(self, graph: torch.fx.GraphModule, compiled: Any) -> Sequence[Kernel] | None:
        return notes_on(graph).kernels

    def int8_setup(self) -> list[str]:
        return int8_lines(self.device, self.inductors_options().get("freezing", True))

    def reproducer(self) -> str:
        imports, gap, definition = super().reproducer().partition("\n\n\n")
        setup = FREEZING_LINES if self.inductors_options().get("freezing") else ()
        return "\n".join([imports, *setup]) + gap + definition


def _is_int8(graph: torch.fx.GraphModule) -> bool:
    return any(map(converts, graph.graph.nodes))


def _spelled_at(spelled: PythonModule, node: torch.fx.Node) -> set[str]:
    """The nodes of our graph that one of Inductor's comes from, by the lines in its stack trace."""
    lines = re.findall(rf'"{re.escape(spelled.file)}", line (\d+)', node.meta.get("stack_trace") or "")
    return {spelled.node_on_line[int(line)] for line in lines if int(line) in spelled.node_on_line}
