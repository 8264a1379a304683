"""OpenVINO, behind its `torch.export` or its TorchScript front end."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import functools
import importlib.util
import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np
import openvino
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

from lowering_tests.backends.base import Kernel
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.torchscript import ThroughTorchScript

_core = functools.cache(openvino.Core)
_PRECISIONS = {"f32": None, "f16": "float16", "bf16": "bfloat16"}
_PRODUCTS = ("Convolution", "Deconvolution", "FullyConnected", "MatMul")


class OpenVino(ExportBackend):
    name = "openvino"
    packages = ("openvino",)
    # Left alone, the precision depends on the processor: bfloat16 on some, float16 on others.
    default_options = {"device": "CPU", "precision": "f32"}
    hardware_option = "device"
    telemetry_switch = "OPENVINO_TELEMETRY_OPTOUT"
    batch_size = 24
    # Its front end reads `quantize` as its own FakeQuantize, and `dequantize` as nothing.
    folds_int8_weights = False
    refusals = ("No conversion rule found",)

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        devices = _core().available_devices
        self.choose("device", sorted({*devices, *(device.partition(".")[0] for device in devices)}))
        self.choose("precision", _PRECISIONS)
        self.precision = _PRECISIONS[self.option("precision")]

    def quantizer(self) -> Any:
        """OpenVINO's own ships with ExecuTorch, needs NNCF, and quantizes weights per channel."""
        if self.scheme != "per-channel" or not all(map(importlib.util.find_spec, ("executorch", "nncf"))):
            return None
        from executorch.backends.openvino.quantizer import OpenVINOQuantizer

        return OpenVINOQuantizer()

    def build(self, pure: PureGraph) -> Build:
        build = super().build(pure)
        return replace(build, kernels=functools.partial(_kernels, vars(self).pop("_compiled", None)))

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
        self._compiled = compiled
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


def _kernels(compiled: openvino.CompiledModel | None) -> list[Kernel] | None:
    if compiled is None:
        return None
    layers = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ordered_ops()]
    return [
        Kernel(layer["layerType"].value, layer["runtimePrecision"].value.lower() in ("i8", "u8"))
        for layer in layers
        if layer["layerType"].value in _PRODUCTS
    ]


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
