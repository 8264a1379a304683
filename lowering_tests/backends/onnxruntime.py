"""ONNX Runtime, behind either of PyTorch's two ONNX exporters."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ctypes
import io
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  (the exporter needs it, and would miss it only at the first compile)
import torch

from lowering_tests.backends.vendor import torchscript
from lowering_tests.backends.vendor.adapter import Build, VendorBackend
from lowering_tests.backends.vendor.export import export
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.reproducer import reproducer_source
from lowering_tests.backends.vendor.tensors import from_numpy, require_real_tensors, to_numpy

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4  # every error also arrives as an exception


class OnnxRuntime(VendorBackend):
    name = "onnxruntime"
    packages = ("onnxruntime", "onnx", "onnxscript", "onnx-ir")
    default_options = {"opset": "20", "optimization": "all", "provider": _CPU}
    hardware_option = "provider"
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

    def build(self, pure: PureGraph) -> Build:
        require_real_tensors(pure, "ONNX Runtime")
        names = [f"input_{position}" for position in range(len(pure.examples))]
        model = self._export(pure, names)
        session = self._session(model)
        used = {argument.name for argument in session.get_inputs()}

        def run(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
            feed = {name: _to_value(tensor) for name, tensor in zip(names, inputs, strict=True) if name in used}
            return [_from_value(value) for value in session.run_with_ort_values(None, feed)]

        return Build(run)

    def _export(self, pure: PureGraph, names: list[str]) -> onnx.ModelProto:
        opset = int(self.option("opset"))
        program = torch.onnx.export(export(pure), input_names=names, opset_version=opset, verbose=False)
        assert program is not None
        return program.model_proto

    def _session(self, model: onnx.ModelProto) -> onnxruntime.InferenceSession:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = torch.get_num_threads()
        settings.log_severity_level = _FATAL_ONLY
        settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, self._level)
        if self.option("provider") != _CPU:  # or nodes that the provider lacks would run on the CPU, unseen
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return onnxruntime.InferenceSession(
            model.SerializeToString(), settings, [self.option("provider")], enable_fallback=False
        )

    @property
    def _level(self) -> str:
        return _LEVELS[self.option("optimization")]

    def _export_source(self) -> str:
        opset = self.option("opset")
        return f"""
            program = torch.export.export(module, inputs)
            exported = torch.onnx.export(program, input_names=names, opset_version={opset}, verbose=False)
            model = exported.model_proto.SerializeToString()"""

    def reproducer(self) -> str:
        body = f"""
            names = [f"input_{{i}}" for i in range(len(inputs))]{self._export_source()}
            settings = onnxruntime.SessionOptions()
            settings.intra_op_num_threads = 1
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{self._level}
            session = onnxruntime.InferenceSession(model, settings, [{self.option("provider")!r}])
            used = [argument.name for argument in session.get_inputs()]
            feed = {{name: to_value(x) for name, x in zip(names, inputs) if name in used}}
            return [
                torch.from_dlpack(y) if y.data_type() == "tensor(bfloat16)" else torch.tensor(y.numpy())
                for y in session.run_with_ort_values(None, feed)
            ]
        """
        imports = """
            import io

            import onnxruntime
            import torch


            def to_value(x):
                x = x.clone(memory_format=torch.contiguous_format)
                if x.dtype == torch.bfloat16:
                    return onnxruntime.OrtValue.from_dlpack(x)
                return onnxruntime.OrtValue.ortvalue_from_numpy(x.numpy())
        """
        return reproducer_source(imports, body, "ORT_DISABLE_TELEMETRY")


class OnnxRuntimeTorchScript(OnnxRuntime):
    name = "onnxruntime-torchscript"
    shortcut_modules = ()
    opsets = range(9, 21)
    batch_size = 1  # a compile has next to no fixed cost

    def build(self, pure: PureGraph) -> Build:
        build = super().build(pure)
        build.placement = torchscript.evaluated_by_tracer(pure)
        return build

    def _export(self, pure: PureGraph, names: list[str]) -> onnx.ModelProto:
        axes = {
            name: {axis: dim.name for axis, dim in dims.items()}
            for name, dims in zip(names, pure.dynamic, strict=True)
            if dims
        }
        file = io.BytesIO()
        module = torchscript.traceable(pure)
        # The exporter does this itself for PyTorch's quantized modules, which it knows by an attribute's name.
        if any(isinstance(value, torch.ScriptObject) for value in vars(module).values()):
            module = torch.jit.trace(module, pure.examples, check_trace=False)
        torch.onnx.export(
            module,
            pure.examples,
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=names,
            output_names=["output_0"] if axes else None,  # or it takes the FX graph for a TorchScript one
            dynamic_axes=axes,
            opset_version=int(self.option("opset")),
        )
        return onnx.load_from_string(file.getvalue())

    def _export_source(self) -> str:
        opset = self.option("opset")
        return f"""
            if any(isinstance(value, torch.ScriptObject) for value in vars(module).values()):
                module = torch.jit.trace(module, inputs)
            file = io.BytesIO()
            torch.onnx.export(module, inputs, file, dynamo=False, input_names=names, opset_version={opset})
            model = file.getvalue()"""


def _to_value(tensor: torch.Tensor) -> onnxruntime.OrtValue:
    array = to_numpy(tensor)
    if tensor.dtype == torch.bfloat16:
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), onnx.TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(array)


def _from_value(value: onnxruntime.OrtValue) -> torch.Tensor:
    if value.data_type() != "tensor(bfloat16)":
        return from_numpy(value.numpy())
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
    return from_numpy(np.frombuffer(data, dtype).reshape(value.shape()))
