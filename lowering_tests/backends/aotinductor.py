"""AOTInductor: an exported program, compiled into a package and loaded again. Its extern kernels are a fallback."""

import io
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
import torch._inductor
from torch._inductor import codecache, config, cpp_builder, cpu_vec_isa, exc

from lowering_tests.backends.base import Kernel, marshalling
from lowering_tests.backends.dynamo import compiler_options
from lowering_tests.backends.inductor_account import placement_in, products_in, watching_schedules
from lowering_tests.backends.inductor_int8 import int8_configs, int8_lines, x86_quantizer
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.export import is_quantized
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.provenance import start_history
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.common import internals
from lowering_tests.common.verdicts import Placement
from lowering_tests.errors import Unsupported, UsageError, did_you_mean, summarize
from lowering_tests.graph.int8 import converts


class AotInductor(ExportBackend):
    """`options` is a JSON object of Inductor's configs, and `options.KEY=VALUE` sets one of them."""

    name = "aotinductor"
    default_options = {"options": ""}
    takes_arrays = False
    keeps_state = True
    batch_size = 64  # the smallest compile takes many seconds
    shortcut_modules = ("fx",)

    configs: Mapping[str, Any] = {}

    def configure(self, options: Mapping[str, str]) -> None:
        internals.require(internals.INDUCTOR)
        options = {"options.freezing" if key == "freezing" else key: value for key, value in options.items()}
        own = {key: value for key, value in options.items() if key.startswith("options.")}
        super().configure({key: value for key, value in options.items() if key not in own})
        self.options = {**self.options, **own}
        self.configs = compiler_options(self.options)
        known = torch._inductor.list_options()
        for key, value in self.configs.items():
            if key not in known:
                raise UsageError(f"backend {self.name}: Inductor has no config {key!r}.{did_you_mean(key, known)}")
            if isinstance(getattr(config, key, None), bool) and not isinstance(value, int):
                raise UsageError(f"backend {self.name}: Inductor's config {key} is true or false, not {value!r}")
        try:
            cpp_builder.get_cpp_compiler()
        except exc.InvalidCxxCompiler:
            raise UsageError(f"backend {self.name} needs a C++ compiler: install g++, or name one in CXX") from None

    def quantizer(self) -> Any:
        return x86_quantizer(self.scheme, self.device)

    def int8_setup(self) -> list[str]:
        return int8_lines(self.device, self.configs.get("freezing", True))

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        package = io.BytesIO()
        torch._inductor.aoti_compile_and_package(program, package_path=package, inductor_configs=dict(self.configs))
        package.seek(0)
        return torch._inductor.aoti_load_package(package)

    def build(self, pure: PureGraph) -> Build:
        sources = start_history(pure.module.graph)
        placement: dict[str, Placement] = {}
        kernels: list[Kernel] = []

        def take_account(schedule: Sequence[Any]) -> None:
            placement.update(placement_in(schedule, sources))
            kernels.extend(products_in(schedule))

        recipe = int8_configs(self.device) if any(map(converts, pure.module.graph.nodes)) else {}
        watching = watching_schedules(recipe, take_account)
        with _leaving_nothing_behind(), config.patch({**watching, "compile_threads": 1}):
            try:
                build = super().build(pure)
            except exc.InductorError as error:
                if not is_quantized(pure.module, pure.examples):
                    raise
                raise Unsupported(f"AOTInductor does not take quantized tensors. {summarize(error, 200)}") from error

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            with marshalling():  # the runtime allocates and copies its outputs with ATen
                return build.run(inputs)

        return Build(run, placement, kernels=lambda: kernels)


@contextmanager
def _leaving_nothing_behind() -> Iterator[None]:
    """A compile writes megabytes to Inductor's cache folder, all of which the package holds too."""
    cpu_vec_isa.pick_vec_isa()  # its probes of the processor take seconds, and are worth keeping
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder):
        try:
            yield
        finally:
            codecache.PyCodeCache.cache_clear()
