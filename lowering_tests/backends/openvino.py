"""OpenVINO, behind its `torch.export` or its TorchScript front end."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
import openvino
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.torchscript import ThroughTorchScript

_core = functools.cache(openvino.Core)


class OpenVino(ExportBackend):
    name = "openvino"
    packages = ("openvino",)
    # Left alone, the precision depends on the processor: bfloat16 on some, float16 on others.
    default_options = {"device": "CPU", "precision": "f32"}
    hardware_option = "device"
    telemetry_switch = "OPENVINO_TELEMETRY_OPTOUT"
    batch_size = 24
    refusals = ("No conversion rule found",)

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        devices = _core().available_devices
        self.choose("device", sorted({*devices, *(device.partition(".")[0] for device in devices)}))
        self.choose("precision", ("f32", "f16", "bf16"))

    @property
    def settings(self) -> dict[str, Any]:
        threads = {"INFERENCE_NUM_THREADS": self.threads, "ENABLE_CPU_PINNING": False}
        return {
            "INFERENCE_PRECISION_HINT": self.option("precision"),
            **(threads if self.option("device") == "CPU" else {}),
        }

    def load(self, program: Any) -> Loaded:
        # What `convert_model(dynamo=True)` does. Given the exported program itself, it makes every size dynamic.
        model = openvino.convert_model(TorchFXPythonDecoder.from_exported_program(program, dynamic_shapes=False))
        names = program.graph_signature.user_inputs
        return self._start(model, names)

    def _start(self, model: openvino.Model, names: list[str]) -> Loaded:
        compiled = _core().compile_model(model, self.option("device"), self.settings)
        # A front end may drop the inputs that it does not use.
        used = [
            i
            for i, name in enumerate(names)
            if len(model.inputs) == len(names) or any(name in port.names for port in model.inputs)
        ]
        if self.carries_bfloat16:
            return lambda *arrays: _run_with_bfloat16(compiled.create_infer_request(), [arrays[i] for i in used])
        return lambda *arrays: compiled([openvino.Tensor(arrays[i]) for i in used]).to_tuple()


class OpenVinoTorchScript(ThroughTorchScript, OpenVino):
    name = "openvino-torchscript"

    def load(self, module: Any, examples: Any = (), dynamic: Any = ()) -> Loaded:
        # Every size is dynamic unless OpenVINO is told otherwise.
        shapes = [[(size, size) for size in example.shape] for example in examples]
        for shape, dims in zip(shapes, dynamic, strict=False):
            for axis, dim in dims.items():
                shape[axis] = dim.min, dim.max
        model = openvino.convert_model(
            module, example_input=examples, input=list(map(openvino.PartialShape, shapes)) or None
        )
        names = [*inspect.signature(module.forward).parameters, *[""] * len(examples)][: len(examples)]
        return self._start(model, names)


def _run_with_bfloat16(request: openvino.InferRequest, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """OpenVINO shows bfloat16 to NumPy as float16, bit for bit."""
    tensors = []
    for array in arrays:
        is_bfloat16 = array.dtype == ml_dtypes.bfloat16
        tensors.append(
            openvino.Tensor(openvino.Type.bf16, list(array.shape)) if is_bfloat16 else openvino.Tensor(array)
        )
        if is_bfloat16:
            tensors[-1].data.view(np.int16)[...] = array.view(np.int16)
    request.infer(tensors)
    return [
        each.data.view(ml_dtypes.bfloat16).copy() if each.element_type == openvino.Type.bf16 else each.data.copy()
        for each in request.output_tensors
    ]
