"""ONNX Runtime, behind either of PyTorch's two ONNX exporters."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ctypes
import io
import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import ml_dtypes
import numpy as np
import onnx
import onnx.reference
import onnxruntime
import onnxscript  # noqa: F401  (the exporter needs it, and would miss it only at the first compile)
import torch

from lowering_tests.backends.base import Kernel
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.provenance import NamedKernel, account_by_names, start_history
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.torchscript import ThroughTorchScript
from lowering_tests.common.verdicts import Stage

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_PRODUCTS, _INT8 = re.compile("Conv|Gemm|MatMul"), re.compile("^Q|Integer|DynamicQuantize")
_FATAL_ONLY = 4  # every error also arrives as an exception
_INFO = 1
_EXPORTERS_PASS = "onnxscript.optimizer"
_NEEDS_THE_CPU = "fallback to CPU EP has been explicitly disabled"


class OnnxRuntime(ExportBackend):
    """`provider.KEY=VALUE` sets an option of the provider."""

    name = "onnxruntime"
    packages = ("onnxruntime", "onnx", "onnxscript", "onnx-ir")
    default_options = {"opset": "20", "optimization": "all", "provider": _CPU}
    hardware_option = "provider"
    telemetry_switch = "ORT_DISABLE_TELEMETRY"
    batch_size = 12
    shortcut_modules: ClassVar[Sequence[str]] = ("fx", "export", "onnx")
    opsets = range(18, 24)
    refusals = ("No ONNX function found", r"Type Error: Type '\S+' of input parameter .* is invalid")

    evaluates = (Stage.CONVERT,)
    without_optimizer = "SessionOptions.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL"
    converter_passes: Sequence[str] = (_EXPORTERS_PASS,)

    provider_options: Mapping[str, str] = {}
    #: True while a graph is built again, after the provider turned out to lack some of its nodes.
    may_use_the_cpu = False

    def configure(self, options: Mapping[str, str]) -> None:
        own = {key: value for key, value in options.items() if key.startswith("provider.")}
        super().configure({key: value for key, value in options.items() if key not in own})
        self.choose("opset", [str(opset) for opset in self.opsets])
        self.choose("optimization", _LEVELS)
        provider = re.sub("(?i)(ExecutionProvider)?$", "ExecutionProvider", self.option("provider").strip(), count=1)
        self.options = {**self.options, **own, "provider": provider}
        self.choose("provider", self.on_target(self.providers))
        # A node that has lost its name cannot be told from a neighbour's.
        self.batch_size = self.batch_size if self.option("provider") == _CPU else 1
        given = {key.removeprefix("provider."): value for key, value in own.items()}
        self.provider_options = {"use_tf32": "0"} | given if self.option("provider") == _CUDA else given
        self.precision = "tf32" if self.provider_options.get("use_tf32") == "1" else self.precision
        if self.option("provider") == _CUDA and "use_tf32" not in given:
            default = "Left alone, ONNX Runtime uses it on GPUs that have it"
            self.departures = [f"TF32 is off. {default}; provider.use_tf32=1 tests that."]

    def providers(self) -> list[str]:
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        return onnxruntime.get_available_providers()

    def convert(self, program: Any) -> bytes:
        if _EXPORTERS_PASS in self.disabled_passes:
            exported = torch.onnx.export(
                program, opset_version=int(self.option("opset")), verbose=False, optimize=False
            )
        else:
            exported = torch.onnx.export(program, opset_version=int(self.option("opset")), verbose=False)
        self._exported = exported
        return exported.model_proto.SerializeToString()  # type: ignore[union-attr]

    def start(self, model: bytes) -> Loaded:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.threads
        if self.option("optimization") != "all":
            level = _LEVELS[self.option("optimization")]
            settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        if not self.optimizes:
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if self.may_use_the_cpu:
            settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        elif self.option("provider") != _CPU:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        providers = [
            (self.option("provider"), self.provider_options) if self.provider_options else self.option("provider")
        ]
        self._model = model
        if self.disabled_passes:
            session = onnxruntime.InferenceSession(
                model, settings, providers, enable_fallback=False, disabled_optimizers=list(self.disabled_passes)
            )
        else:
            session = onnxruntime.InferenceSession(model, settings, providers, enable_fallback=False)
        self._session = session
        names = [each.name for each in session.get_inputs()]
        if self.carries_bfloat16:
            return lambda *arrays: map(
                _to_array, session.run_with_ort_values(None, dict(zip(names, map(_to_value, arrays), strict=True)))
            )
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))

    def reset(self) -> None:
        self._model = b""

    def evaluator(self, stage: Stage) -> Loaded:
        evaluator = onnx.reference.ReferenceEvaluator(self._model)
        names = evaluator.input_names
        return lambda *arrays: evaluator.run(None, dict(zip(names, self._given(names, arrays), strict=True)))

    def _given(self, names: Sequence[str], arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return arrays

    def passes(self, graph: torch.fx.GraphModule, compiled: Any) -> list[str]:
        return re.findall(r"GraphTransformer (\S+) modified: 1", self.on_target(self.optimizers_log))

    def optimizers_log(self) -> str:
        """Of another session for the latest model. ONNX Runtime writes it to standard error, from C++."""
        settings, providers = self._session.get_session_options(), self._session.get_providers()[:1]
        settings.log_severity_level = _INFO
        with tempfile.TemporaryFile("w+") as log:
            standard_error = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                onnxruntime.InferenceSession(
                    self._model, settings, providers, disabled_optimizers=list(self.disabled_passes)
                )
            finally:
                os.dup2(standard_error, 2)
                os.close(standard_error)
            log.seek(0)
            return log.read()

    def workaround(self, passes: Sequence[str]) -> str:
        own = [name for name in passes if name != _EXPORTERS_PASS]
        calls = ["torch.onnx.export(..., optimize=False)"] if _EXPORTERS_PASS in passes else []
        return " and ".join(
            [*calls, *([f"InferenceSession(..., disabled_optimizers={json.dumps(own)})"] if own else [])]
        )

    def files(self) -> dict[str, bytes]:
        return {"model.onnx": self._model} if self._model else {}

    def build(self, pure: PureGraph) -> Build:
        sources = start_history(pure.module.graph) if self.option("provider") != _CPU else set()
        try:
            build = super().build(pure)
        except Exception as error:
            if _NEEDS_THE_CPU not in str(error):
                raise
            build = self._build_with_the_cpu(pure, sources)
        return replace(build, kernels=self._kernels)

    def _build_with_the_cpu(self, pure: PureGraph, sources: set[str]) -> Build:
        self.may_use_the_cpu = True
        try:
            build, assigned = super().build(pure), self.on_target(self.assignment)
        finally:
            self.may_use_the_cpu = False
        graph = self._exported.exported_program.graph if self.exports else None  # type: ignore[union-attr]
        nodes = {f"node_{node.name}": node for node in graph.nodes} if graph else {}
        placement, ran_on = account_by_names(sources, nodes, [NamedKernel(by, [name]) for name, by in assigned], {_CPU})
        return replace(build, placement={**build.placement, **placement}, ran_on=ran_on)

    def assignment(self) -> list[list[str]]:
        """Each node of the latest session, with its provider."""
        parts = self._session.get_provider_graph_assignment_info()
        return [[node.name, part.ep_name] for part in parts for node in part.get_nodes()]

    def optimized(self) -> bytes:
        """The latest model, as a session rewrites it."""
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            settings = self._session.get_session_options()
            settings.optimized_model_filepath = file.name
            onnxruntime.InferenceSession(self._model, settings, self._session.get_providers()[:1])
            return file.read()

    def _kernels(self) -> list[Kernel]:
        names = [node.op_type for node in onnx.load_from_string(self.on_target(self.optimized)).graph.node]
        return [Kernel(name, bool(_INT8.search(name))) for name in names if _PRODUCTS.search(name)]


class OnnxRuntimeTorchScript(ThroughTorchScript, OnnxRuntime):
    name = "onnxruntime-torchscript"
    shortcut_modules = ()
    opsets = range(9, 21)
    batch_size = 1  # a compile has next to no fixed cost
    converter_passes = ()

    def _given(self, names: Sequence[str], arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return [arrays[int(name.removeprefix("input_"))] for name in names]

    def load(self, module: Any, examples: Any = (), dynamic: Any = ()) -> Loaded:
        names, file = [f"input_{position}" for position in range(len(examples))], io.BytesIO()
        named = zip(names, dynamic, strict=False)
        axes = {name: {axis: dim.name for axis, dim in dims.items()} for name, dims in named if dims}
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
        run, used = self.start(file.getvalue()), [names.index(each.name) for each in model.graph.input]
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
