"""Inductor. What it hands back to ATen as an extern kernel is a fallback."""

import platform
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch._inductor
from torch._inductor import codecache, cpp_builder, exc, ir

from lowering_tests.backends import shortcuts
from lowering_tests.backends.base import Compiled
from lowering_tests.backends.dynamo import RegisteredBackend
from lowering_tests.backends.vendor.provenance import placement_of_sources, start_history
from lowering_tests.errors import UsageError
from lowering_tests.verdicts import Placement


class Inductor(RegisteredBackend):
    batch_size = 48
    takes_overlapping_inputs = True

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
        if self.scheme == "per-tensor" or self.device != "cpu" or platform.machine() != "x86_64":
            return None
        from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as theirs

        config = theirs.get_default_x86_inductor_quantization_config(is_dynamic=self.scheme == "dynamic")
        return theirs.X86InductorQuantizer().set_global(config)

    def call_compiler(
        self, graph: torch.fx.GraphModule, examples: list[torch.Tensor]
    ) -> tuple[Compiled, Mapping[str, Placement]]:
        placement: dict[str, Placement] = {}
        sources = start_history(graph.graph)

        def take_account(schedule: list[Any]) -> list[Any]:
            # In training, an op's forward and backward kernels may differ, and the profiler tells them apart.
            if not any(each.requires_grad for each in examples):
                placement.update(_placement(sources, schedule))
            return schedule

        options = {
            **self.compiler.keywords["config_patches"],
            "_post_fusion_custom_pass": take_account,
            "fx_graph_cache": False,  # a cached graph is never scheduled, and so would give no account
            "compile_threads": 1,
        }
        try:
            with shortcuts.applied(["inductor"] if self.shortcuts else []):
                return torch._inductor.compile(graph, examples, options), placement  # type: ignore[arg-type]
        finally:
            codecache.PyCodeCache.cache_clear()  # it keeps every generated module alive


def _placement(sources: set[str], schedule: Sequence[Any]) -> dict[str, Placement]:
    generated, extern = [], []
    for operation in (part.node for step in schedule for part in step.get_nodes()):
        if not isinstance(operation, ir.ExternKernel):
            generated += operation.get_origins()
        elif operation.op_overload is not None or operation.python_kernel_name:
            extern.append(operation.fx_node)
    return placement_of_sources(sources, generated, extern)
