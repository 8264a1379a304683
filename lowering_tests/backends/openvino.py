"""OpenVINO, behind its `torch.export` or its TorchScript front end."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino
import torch
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

from lowering_tests.backends.vendor import torchscript
from lowering_tests.backends.vendor.adapter import Build, VendorBackend
from lowering_tests.backends.vendor.export import export
from lowering_tests.backends.vendor.pure import INPUT_PREFIX, PureGraph
from lowering_tests.backends.vendor.reproducer import reproducer_source
from lowering_tests.backends.vendor.tensors import bfloat16, from_numpy, require_real_tensors, to_numpy

_core = functools.cache(openvino.Core)


class OpenVino(VendorBackend):
    name = "openvino"
    packages = ("openvino",)
    # Left alone, the precision depends on the processor: bfloat16 on some, float16 on others.
    default_options = {"device": "CPU", "precision": "f32"}
    hardware_option = "device"
    batch_size = 24
    refusals = ("No conversion rule found",)

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        devices = _core().available_devices
        self.choose("device", sorted({*devices, *(device.partition(".")[0] for device in devices)}))
        self.choose("precision", ("f32", "f16", "bf16"))

    def build(self, pure: PureGraph) -> Build:
        require_real_tensors(pure, "OpenVINO")
        model = self._convert(pure)
        positions = _input_positions(model, len(pure.examples))
        request = _core().compile_model(model, self.option("device"), self._settings()).create_infer_request()

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            request.infer([_to_tensor(inputs[position]) for position in positions], share_outputs=True)
            return [_from_tensor(tensor) for tensor in request.output_tensors]

        return Build(run)

    def _convert(self, pure: PureGraph) -> openvino.Model:
        # What `convert_model(dynamo=True)` does. Given the exported program itself, it makes every size dynamic.
        return openvino.convert_model(TorchFXPythonDecoder.from_exported_program(export(pure), dynamic_shapes=False))

    def _settings(self) -> dict[str, Any]:
        threads = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "ENABLE_CPU_PINNING": False}
        return {
            "INFERENCE_PRECISION_HINT": self.option("precision"),
            **(threads if self.option("device") == "CPU" else {}),
        }

    _convert_source = "dynamo=True"

    def reproducer(self) -> str:
        imports = """
            import openvino
            import torch


            def to_tensor(x):
                x = x.clone(memory_format=torch.contiguous_format)
                if x.dtype != torch.bfloat16:
                    return openvino.Tensor(x.numpy())
                tensor = openvino.Tensor(openvino.Type.bf16, list(x.shape))
                tensor.data.view("int16")[...] = x.view(torch.int16).numpy()
                return tensor
        """
        body = f"""
            model = openvino.convert_model(module, example_input=inputs, {self._convert_source})
            if len(model.inputs) < len(inputs):  # unused ones are dropped
                inputs = [x for i, x in enumerate(inputs) if any(f"args_{{i}}" in port.names for port in model.inputs)]
            settings = {self._settings()!r}
            request = openvino.Core().compile_model(model, {self.option("device")!r}, settings).create_infer_request()
            request.infer([to_tensor(x) for x in inputs])
            results = [(torch.tensor(y.data), y.element_type) for y in request.output_tensors]
            return [y.view(torch.bfloat16) if dtype == openvino.Type.bf16 else y for y, dtype in results]
        """
        return reproducer_source(imports, body, "OPENVINO_TELEMETRY_OPTOUT")


class OpenVinoTorchScript(OpenVino):
    name = "openvino-torchscript"
    _convert_source = "input=[openvino.PartialShape(list(x.shape)) for x in inputs] or None"

    def build(self, pure: PureGraph) -> Build:
        build = super().build(pure)
        build.placement = torchscript.evaluated_by_tracer(pure)
        return build

    def _convert(self, pure: PureGraph) -> openvino.Model:
        module = torchscript.traceable(pure)
        return openvino.convert_model(module, example_input=pure.examples, input=_shapes(pure) or None)


def _shapes(pure: PureGraph) -> list[openvino.PartialShape]:
    """Every size is dynamic unless OpenVINO is told otherwise."""
    return [
        openvino.PartialShape(
            [
                openvino.Dimension(dims[axis].min, dims[axis].max) if axis in dims else openvino.Dimension(size)
                for axis, size in enumerate(example.shape)
            ]
        )
        for example, dims in zip(pure.examples, pure.dynamic, strict=True)
    ]


def _input_positions(model: openvino.Model, count: int) -> list[int]:
    """The export front end drops the inputs that it does not use."""
    names = {name for port in model.inputs for name in port.names}
    return [position for position in range(count) if len(model.inputs) == count or f"{INPUT_PREFIX}{position}" in names]


def _to_tensor(tensor: torch.Tensor) -> openvino.Tensor:
    array = to_numpy(tensor)
    if tensor.dtype != torch.bfloat16:
        return openvino.Tensor(array)
    converted = openvino.Tensor(openvino.Type.bf16, list(array.shape))
    converted.data.view(np.int16)[...] = array.view(np.int16)
    return converted


def _from_tensor(tensor: openvino.Tensor) -> torch.Tensor:
    return from_numpy(tensor.data.view(bfloat16()) if tensor.element_type == openvino.Type.bf16 else tensor.data)
