"""XNNPACK, as ExecuTorch's delegate. What it does not take runs on ExecuTorch's portable kernels: a fallback."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge, to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from lowering_tests.backends.base import Kernel, marshalling
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.executorch import kernels_of
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.provenance import placement_of_sources, start_history
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.common.verdicts import Placement, Stage

_PORTABLE = "ExecuTorch's portable kernels"
_LIBRARIES = {None: ["XNNPACK"], Placement.PARTIAL: ["XNNPACK", _PORTABLE], Placement.FALLBACK: [_PORTABLE]}
_PRODUCTS = re.compile(r"\b(convolution|linear|addmm|mm|bmm)\b")


class Xnnpack(ExportBackend):
    name = "xnnpack"
    packages = ("executorch",)
    takes_arrays = takes_a_device = False
    batch_size = 8
    keeps_state = True
    shortcut_modules = ("fx", "export")
    refusals = (
        "Missing out variants",
        "Missing operator",
        "is not in Core ATen opset",
        "Unhandled dtype",
        "mismatched dtypes",
    )
    evaluates = Stage.CONVERT, Stage.OPTIMIZE

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        limit_threads(torch.get_num_threads())

    def quantizer(self) -> Any:
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as theirs

        per_channel, dynamic = self.scheme != "per-tensor", self.scheme == "dynamic"
        config = theirs.get_symmetric_quantization_config(is_per_channel=per_channel, is_dynamic=dynamic)
        return theirs.XNNPACKQuantizer().set_global(config)

    def laid_out(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor if tensor.is_contiguous(memory_format=torch.channels_last) else tensor.contiguous()

    def load(self, program: torch.export.ExportedProgram) -> Loaded:
        self._program = program
        lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()]).to_executorch()
        self._lowered = lowered
        loaded = Runtime.get().load_program(lowered.buffer)
        loaded.load_method("forward")
        count = len(program.graph_signature.user_outputs)
        return lambda *inputs: [torch.as_tensor(y) for y in loaded.load_method("forward").execute(inputs)[-count:]]

    def evaluator(self, stage: Stage) -> Loaded:
        """In eager, a delegate runs the graph that it was given."""
        if stage == Stage.CONVERT:
            return to_edge(self._program).exported_program().module()
        return (
            to_edge_transform_and_lower(self._program, partitioner=[XnnpackPartitioner()]).exported_program().module()
        )

    def build(self, pure: PureGraph) -> Build:
        sources = start_history(pure.module.graph)
        with _runtime_log_in_errors():
            build = super().build(pure)

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            with marshalling(), _runtime_log_in_errors():  # the runtime copies its outputs with ATen
                return build.run(inputs)

        delegated, portable = kernels_of(vars(self).pop("_lowered").exported_program().graph_module)
        kernels = [*_kernels(delegated, "XNNPACK"), *_kernels(portable, "portable")]
        placement = placement_of_sources(sources, delegated, portable)
        ran_on = {name: _LIBRARIES[placement.get(name)] for name in sources}
        return Build(run, placement, ran_on, lambda: kernels)


def _kernels(nodes: Sequence[torch.fx.Node], library: str) -> Iterator[Kernel]:
    """The delegate reads a product of dequantized operands as an int8 kernel."""
    for node in nodes:
        if product := _PRODUCTS.search(getattr(node.target, "__name__", "")):
            sources = (getattr(source.target, "__name__", "") for source in node.all_input_nodes[:2])
            in_int8 = library == "XNNPACK" and all("dequantize" in each for each in sources)
            yield Kernel(f"{library} {product[0]}", in_int8)


def limit_threads(count: int) -> int:
    """Sizes ExecuTorch's thread pool, which has no public setting, and returns its size."""
    if portable_lib._threadpool_get_thread_count() != count:
        portable_lib._unsafe_reset_threadpool(count)
    return portable_lib._threadpool_get_thread_count()


@contextmanager
def _runtime_log_in_errors() -> Iterator[None]:
    """The runtime's exceptions carry only a number; the reason is in its log."""
    log = io.StringIO()
    try:
        with redirect_stderr(log):
            yield
    except RuntimeError as error:
        if not log.getvalue():
            raise
        raise RuntimeError(f"{error}\n{log.getvalue()}") from None
