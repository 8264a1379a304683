"""ONNX Runtime, behind either of PyTorch's two ONNX exporters."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ctypes
import functools
import io
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  (the exporter needs it, and would miss it only at the first compile)
import torch

from lowering_tests.backends.base import Kernel
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.torchscript import ThroughTorchScript

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_CPU = "CPUExecutionProvider"
_PRODUCTS, _INT8 = re.compile("Conv|Gemm|MatMul"), re.compile("^Q|Integer|DynamicQuantize")
_FATAL_ONLY = 4  # every error also arrives as an exception


class OnnxRuntime(ExportBackend):
    name = "onnxruntime"
    packages = ("onnxruntime", "onnx", "onnxscript", "onnx-ir")
    default_options = {"opset": "20", "optimization": "all", "provider": _CPU}
    hardware_option = "provider"
    telemetry_switch = "ORT_DISABLE_TELEMETRY"
    batch_size = 12
    shortcut_modules: ClassVar[Sequence[str]] = ("export", "onnx")
    opsets = range(18, 24)
    refusals = ("No ONNX function found", r"Type Error: Type '\S+' of input parameter .* is invalid")

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        self.choose("opset", [str(opset) for opset in self.opsets])
        self.choose("optimization", _LEVELS)
        provider = re.sub("(?i)(ExecutionProvider)?$", "ExecutionProvider", self.option("provider").strip(), count=1)
        self.options = {**self.options, "provider": provider}
        self.choose("provider", onnxruntime.get_available_providers())
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)

    def load(self, program: Any) -> Loaded:
        model = torch.onnx.export(program, opset_version=int(self.option("opset")), verbose=False).model_proto  # type: ignore[union-attr]
        return self._start(model)

    def build(self, pure: PureGraph) -> Build:
        build = super().build(pure)
        return replace(build, kernels=functools.partial(self._kernels, vars(self).pop("_model", None)))

    def _kernels(self, model: onnx.ModelProto | None) -> list[Kernel] | None:
        if model is None:
            return None
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            settings = self._settings()
            settings.optimized_model_filepath = file.name
            onnxruntime.InferenceSession(model.SerializeToString(), settings, [self.option("provider")])
            names = [node.op_type for node in onnx.load(file.name).graph.node]
        return [Kernel(name, bool(_INT8.search(name))) for name in names if _PRODUCTS.search(name)]

    def _settings(self) -> onnxruntime.SessionOptions:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.threads
        if self.option("optimization") != "all":
            settings.graph_optimization_level = getattr(
                onnxruntime.GraphOptimizationLevel, _LEVELS[self.option("optimization")]
            )
        if self.option("provider") != _CPU:  # or nodes that the provider lacks would run on the CPU, unseen
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return settings

    def _start(self, model: onnx.ModelProto) -> Loaded:
        self._model = model
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), self._settings(), [self.option("provider")], enable_fallback=False
        )
        names = [each.name for each in session.get_inputs()]
        if self.carries_bfloat16:
            return lambda *arrays: map(
                _to_array, session.run_with_ort_values(None, dict(zip(names, map(_to_value, arrays), strict=True)))
            )
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


class OnnxRuntimeTorchScript(ThroughTorchScript, OnnxRuntime):
    name = "onnxruntime-torchscript"
    shortcut_modules = ()
    opsets = range(9, 21)
    batch_size = 1  # a compile has next to no fixed cost

    def load(self, module: Any, examples: Any = (), dynamic: Any = ()) -> Loaded:
        names, file = [f"input_{position}" for position in range(len(examples))], io.BytesIO()
        axes = {
            name: {axis: dim.name for axis, dim in dims.items()}
            for name, dims in zip(names, dynamic, strict=False)
            if dims
        }
        # The exporter does this itself for PyTorch's quantized modules, which it knows by an attribute's name.
        if any(isinstance(value, torch.ScriptObject) for part in module.modules() for value in vars(part).values()):
            module = torch.jit.trace(module, examples, check_trace=False)
        torch.onnx.export(
            module,
            examples,
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=names,
            output_names=["output_0"] if axes else None,  # or it takes the FX graph for a TorchScript one
            dynamic_axes=axes,
            opset_version=int(self.option("opset")),
        )
        model = onnx.load_from_string(file.getvalue())
        run, used = self._start(model), [names.index(each.name) for each in model.graph.input]
        return lambda *arrays: run(*(arrays[position] for position in used))


def _to_value(array: np.ndarray) -> onnxruntime.OrtValue:
    if array.dtype == ml_dtypes.bfloat16:
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), onnx.TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _to_array(value: onnxruntime.OrtValue) -> np.ndarray:
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy().copy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return np.frombuffer(data, ml_dtypes.bfloat16).reshape(value.shape())
