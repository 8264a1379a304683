"""ExecuTorch's Arm route, on TOSA's reference model. What the delegate does not take is left to PyTorch: a fallback."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from executorch.backends.arm.test.runner_utils import TosaReferenceModelDispatch
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from lowering_tests.backends.base import marshalling
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.executorch import kernels_of
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.provenance import placement_of_sources, start_history
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.errors import UsageError, summarize


class Tosa(ExportBackend):
    name = "tosa"
    packages = ("executorch", "tosa-tools")
    default_options = {"float_profile": "TOSA-1.0+FP", "int8_profile": "TOSA-1.0+INT"}
    takes_arrays = takes_a_device = False
    schemes = ("per-channel", "per-tensor")
    batch_size = 8
    shortcut_modules = ("fx", "export")

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        for key in self.default_options:
            try:
                TosaCompileSpec(self.option(key))
            except ValueError as error:
                raise UsageError(f"backend tosa has no {key} {self.option(key)!r}. {summarize(error)}") from None

    def quantizer(self) -> Any:
        from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config

        config = get_symmetric_quantization_config(is_per_channel=self.scheme == "per-channel")
        return TOSAQuantizer(TosaCompileSpec(self.option("int8_profile"))).set_global(config)

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        is_int8 = any(str(node.target).startswith("quantized_decomposed.") for node in program.graph.nodes)
        profile = TosaCompileSpec(self.option("int8_profile") if is_int8 else self.option("float_profile"))
        # Arm's own compiler script turns this check off, since its partitioner keeps ops that are not Core ATen.
        config = EdgeCompileConfig(_check_ir_validity=False)
        edge = to_edge_transform_and_lower(program, partitioner=[TOSAPartitioner(profile)], compile_config=config)
        lowered = edge.exported_program()
        self._lowered = lowered
        module, is_delegated = lowered.module(check_guards=False), any(lowered.graph_module.children())

        def run(*inputs: torch.Tensor) -> Any:
            with TosaReferenceModelDispatch() if is_delegated else contextlib.nullcontext():
                return module(*inputs)

        return run

    def build(self, pure: PureGraph) -> Build:
        sources, build = start_history(pure.module.graph), super().build(pure)

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            with marshalling():  # the reference model's wrapper permutes and copies with ATen
                return build.run(inputs)

        return Build(run, placement_of_sources(sources, *kernels_of(vars(self).pop("_lowered").graph_module)))
