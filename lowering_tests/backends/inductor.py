"""Inductor. What it hands back to ATen as an extern kernel is a fallback."""

import functools
import importlib.util
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._inductor import codecache, config, cpp_builder, exc

from lowering_tests.backends import shortcuts
from lowering_tests.backends.base import Compiled, Kernel
from lowering_tests.backends.dynamo import RegisteredBackend
from lowering_tests.backends.inductor_account import placement_in, products_in, watching_schedules
from lowering_tests.backends.vendor.notes import notes_on
from lowering_tests.errors import UsageError
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.python_module import PythonModule

_X86_QUANTIZER = "torchao.quantization.pt2e.quantizer.x86_inductor_quantizer"
_FREEZING = ("import torch._inductor.config", "torch._inductor.config.freezing = True")


class Inductor(RegisteredBackend):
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
        """Its own is for x86, and quantizes weights per channel."""
        if self.scheme == "per-tensor" or not self._has_x86_int8:
            return None
        theirs, _ = _x86_int8()
        scheme = theirs.get_default_x86_inductor_quantization_config(is_dynamic=self.scheme == "dynamic")
        return theirs.X86InductorQuantizer().set_global(scheme)

    @property
    def _has_x86_int8(self) -> bool:
        return self.device == "cpu" and platform.machine() == "x86_64" and bool(importlib.util.find_spec("torchao"))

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
        configs: dict[str, Any] = {}
        if self.inductors_options().get("freezing", is_int8):
            configs["freezing"] = True
        if is_int8 and self._has_x86_int8 and (their_pass := _x86_int8()[1]) and config.pre_grad_custom_pass is None:
            configs["pre_grad_custom_pass"] = their_pass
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
        lines = list(_FREEZING) if self.inductors_options().get("freezing", True) else []
        if self._has_x86_int8:
            lines.append(f"import {_X86_QUANTIZER}  # noqa: F401 (registers the int8 fusions)")
        return lines

    def reproducer(self) -> str:
        imports, gap, definition = super().reproducer().partition("\n\n\n")
        setup = _FREEZING if self.inductors_options().get("freezing") else ()
        return "\n".join([imports, *setup]) + gap + definition


def _is_int8(graph: torch.fx.GraphModule) -> bool:
    return any(map(converts, graph.graph.nodes))


@functools.cache
def _x86_int8() -> tuple[Any, Any]:
    """torchao's module for x86, and the pass that it installs. Float graphs must not get that pass."""
    with config.patch(pre_grad_custom_pass=config.pre_grad_custom_pass):
        module = importlib.import_module(_X86_QUANTIZER)
    return module, getattr(module, "quant_lift_up", None)


def _spelled_at(spelled: PythonModule, node: torch.fx.Node) -> set[str]:
    """The nodes of our graph that one of Inductor's comes from, by the lines in its stack trace."""
    lines = re.findall(rf'"{re.escape(spelled.file)}", line (\d+)', node.meta.get("stack_trace") or "")
    return {spelled.node_on_line[int(line)] for line in lines if int(line) in spelled.node_on_line}
