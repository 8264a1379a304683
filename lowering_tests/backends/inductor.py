"""Inductor. What it hands back to ATen as an extern kernel is a fallback."""

import platform
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch._inductor
from torch._inductor import codecache, cpp_builder, exc

from lowering_tests.backends import shortcuts
from lowering_tests.backends.base import Compiled
from lowering_tests.backends.dynamo import RegisteredBackend
from lowering_tests.backends.inductor_account import placement_in, watching_schedules
from lowering_tests.backends.vendor.provenance import start_history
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

        def take_account(schedule: Sequence[Any]) -> None:
            # In training, an op's forward and backward kernels may differ, and the profiler tells them apart.
            if not any(each.requires_grad for each in examples):
                placement.update(placement_in(schedule, sources))

        options = watching_schedules({**self.compiler.keywords["config_patches"], "compile_threads": 1}, take_account)
        try:
            with shortcuts.applied(["inductor"] if self.shortcuts else []):
                return torch._inductor.compile(graph, examples, options), placement  # type: ignore[arg-type]
        finally:
            codecache.PyCodeCache.cache_clear()  # it keeps every generated module alive
