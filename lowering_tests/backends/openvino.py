"""OpenVINO, behind its `torch.export` or its TorchScript front end."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import functools
import importlib.util
import inspect
import pathlib
import platform
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import openvino
import torch
from openvino.frontend import FrontEndManager
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

from lowering_tests.backends.base import Kernel
from lowering_tests.backends.vendor.adapter import Build
from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded
from lowering_tests.backends.vendor.notes import notes_on
from lowering_tests.backends.vendor.provenance import NamedKernel, account_by_names, start_history
from lowering_tests.backends.vendor.pure import PureGraph
from lowering_tests.backends.vendor.torchscript import ThroughTorchScript
from lowering_tests.common.verdicts import Placement, Stage
from lowering_tests.errors import Unsupported, UsageError

_core = functools.cache(openvino.Core)
_PRECISIONS = {"f32": None, "f16": "float16", "bf16": "bfloat16"}
_CAPABILITIES = {"f32": "FP32", "f16": "FP16", "bf16": "BF16"}
_HINT = "INFERENCE_PRECISION_HINT"
_REFERENCE = "OpenVINO's reference kernels"
# The plugin adds these for its own layouts.
_PLUMBING = ("Input", "Output", "Const", "Reorder")
_PRODUCTS = ("Convolution", "Deconvolution", "FullyConnected", "MatMul")


class OpenVino(ExportBackend):
    name = "openvino"
    packages = ("openvino",)
    # Left alone, the precision depends on the processor: bfloat16 on some, float16 on others.
    default_options = {"device": "CPU", "precision": "f32", "shapes": "dynamic", "reference": "lowered"}
    hardware_option = "device"
    telemetry_switch = "OPENVINO_TELEMETRY_OPTOUT"
    batch_size = 24
    shortcut_modules: ClassVar[Sequence[str]] = ("fx",)
    # Its front end reads `quantize` as its own FakeQuantize, and `dequantize` as nothing.
    folds_int8_weights = False
    refusals = ("No conversion rule found",)
    evaluates: Collection[str] = Stage.CONVERT, Stage.OPTIMIZE
    #: Whether the device is told the option `precision`.
    gives_hint = True

    def configure(self, options: Mapping[str, str]) -> None:
        super().configure(options)
        devices = self.on_target(self.devices)
        self.choose("shapes", ("dynamic", "static"))
        self.choose("reference", ("lowered", "fallback"))
        # A layer that has lost its name, and takes only constants, cannot be told from a neighbour's.
        self.batch_size = 1 if self.option("reference") == "fallback" else self.batch_size
        self.choose("device", sorted({*devices, *(device.partition(".")[0] for device in devices)}))
        self.choose("precision", _PRECISIONS)
        self._settle_precision(is_asked_for="precision" in options)
        self.precision = _PRECISIONS[self.option("precision")]

    def _settle_precision(self, is_asked_for: bool) -> None:
        """A device that cannot be told to compute in f32 is judged in the type that it does compute in."""
        device, wanted, facts = self.option("device"), self.option("precision"), self.on_target(self.precision_facts)
        capable = [name for name, capability in _CAPABILITIES.items() if capability in facts["capabilities"]]
        own = facts["default"] if facts["default"] in _PRECISIONS else next(iter(capable), "f32")
        self.gives_hint = facts["takes_hint"] and (wanted != "f32" or "f32" in capable)
        if is_asked_for:
            if not self.gives_hint and wanted != own:
                raise UsageError(f"OpenVINO's device {device} does not take precision={wanted}. It computes in {own}")
        elif self.gives_hint:
            advice = f" --backend-option precision={own} tests that." if own != "f32" else ""
            default = f"Left alone it goes by the processor: {own} on this one."
            self.departures = [f"OpenVINO is told to compute in f32. {default}{advice}"]
        else:
            self.options = {**self.options, "precision": own}
            self.departures = [f"OpenVINO's device {device} cannot be told to compute in f32, and is judged in {own}."]

    def precision_facts(self) -> dict[str, Any]:
        def ask(name: str) -> Any:
            try:
                return _core().get_property(self.option("device"), name)
            except RuntimeError:  # the device has no such property
                return None

        supported, default = ask("SUPPORTED_PROPERTIES") or {}, ask(_HINT)
        return {
            "takes_hint": _HINT in supported and (not isinstance(supported, dict) or supported[_HINT] != "RO"),
            "capabilities": list(ask("OPTIMIZATION_CAPABILITIES") or ()),
            "default": default.get_type_name() if isinstance(default, openvino.Type) else str(default),
        }

    def quantizer(self) -> Any:
        """OpenVINO's own ships with ExecuTorch, needs NNCF, and quantizes weights per channel."""
        if self.scheme != "per-channel" or not all(map(importlib.util.find_spec, ("executorch", "nncf"))):
            return None
        from executorch.backends.openvino.quantizer import OpenVINOQuantizer

        return OpenVINOQuantizer()

    def devices(self) -> list[str]:
        return _core().available_devices

    def build(self, pure: PureGraph) -> Build:
        machine = self.remote_machine["machine"] if self.remote_machine else platform.machine()
        if machine not in ("aarch64", "arm64") and self.option("reference") != "fallback":
            return replace(super().build(pure), kernels=self._kernels)
        sources = start_history(pure.module.graph)
        build = super().build(pure)
        nodes = {node.name: node for node in self._program.graph.nodes} if self.exports else {}
        is_accounted_for = False

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            nonlocal is_accounted_for
            results = build.run(inputs)
            # With dynamic shapes, the plugin chooses some kernels only in the first call.
            if not is_accounted_for:
                notes, is_accounted_for = notes_on(pure.source), True
                placement, notes.ran_on = self._account(sources, nodes)
                notes.placement.update(placement)
            return results

        return replace(build, run=run, kernels=self._kernels)

    def _account(
        self, sources: set[str], nodes: Mapping[str, torch.fx.Node]
    ) -> tuple[dict[str, Placement], dict[str, set[str]]]:
        kernels = [
            NamedKernel(_library(layer["primitiveType"]), _node_names(layer), layer["inputs"])
            for layer in self.on_target(self.layers)
            if layer["layerType"] not in _PLUMBING and not layer["primitiveType"].startswith("unknown")
        ]
        fallbacks = {_REFERENCE} if self.option("reference") == "fallback" else set()
        return account_by_names(sources, nodes, kernels, fallbacks)

    def layers(self) -> list[dict[str, Any]]:
        """Those of the latest model as the plugin runs it, each with the model's inputs that it depends on."""
        layers: dict[str, dict[str, Any]] = {}
        for op in self._compiled.get_runtime_model().get_ordered_ops():
            layer: dict[str, Any] = {key: str(value.value) for key, value in op.get_rt_info().items()}
            sources = (layers[each.get_node().get_name()]["inputs"] for each in op.input_values())
            own = [layer["originalLayersNames"]] if layer["layerType"] == "Input" else []
            layers[op.get_name()] = {**layer, "inputs": sorted(set(own).union(*sources))}
        return list(layers.values())

    def _kernels(self) -> list[Kernel]:
        products = (layer for layer in self.on_target(self.layers) if layer["layerType"] in _PRODUCTS)
        return [Kernel(layer["layerType"], layer["runtimePrecision"].lower() in ("i8", "u8")) for layer in products]

    @property
    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {_HINT: self.option("precision")} if self.gives_hint else {}
        if self.option("device") == "CPU":
            settings |= {"INFERENCE_NUM_THREADS": self.threads, "ENABLE_CPU_PINNING": False}
        return settings

    def load(self, program: Any) -> Loaded:
        model = self._converted(program)
        names = program.graph_signature.user_inputs
        return self._callable_for(model, names)

    def _converted(self, program: Any) -> openvino.Model:
        self._program = program
        if self.option("shapes") == "dynamic":
            return openvino.convert_model(program)
        # What `convert_model(dynamo=True)` does.
        return openvino.convert_model(TorchFXPythonDecoder.from_exported_program(program, dynamic_shapes=False))

    def evaluator(self, stage: Stage) -> Loaded:
        """On the reference kernels of the ops. A device's plugin rewrites the graph once more."""
        program = self._program
        if stage == Stage.OPTIMIZE:
            model = self._converted(self._program)
        else:
            front_end = FrontEndManager().load_by_framework("pytorch")
            decoder = TorchFXPythonDecoder.from_exported_program(
                program, dynamic_shapes=self.option("shapes") == "dynamic"
            )
            model = front_end.convert(front_end.load(decoder))

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            results = [openvino.Tensor(each.get_element_type(), [0]) for each in model.outputs]
            if not model.evaluate(results, list(map(openvino.Tensor, arrays))):
                raise Unsupported("an op has no reference kernel")
            return [each.data.copy() for each in results]

        return run

    def convert(self, program: Any) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            openvino.save_model(self._converted(program), f"{folder}/model.xml", compress_to_fp16=False)
            files = [pathlib.Path(folder, name).read_bytes() for name in ("model.xml", "model.bin")]
        return [*files, list(program.graph_signature.user_inputs)]

    def start(self, model: list[Any]) -> Loaded:
        return self._callable_for(_core().read_model(model[0], model[1]), model[2])

    def _callable_for(self, model: openvino.Model, names: list[str]) -> Loaded:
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
    evaluates = ()
    shortcut_modules = ()

    def load(self, module: Any, examples: Any = (), dynamic: Any = ()) -> Loaded:
        names = [*inspect.signature(module.forward).parameters, *[""] * len(examples)][: len(examples)]
        if self.option("shapes") == "dynamic":
            return self._callable_for(openvino.convert_model(module, example_input=examples), names)
        # Every size is dynamic unless OpenVINO is told otherwise.
        shapes = [[(size, size) for size in example.shape] for example in examples]
        for shape, dims in zip(shapes, dynamic, strict=False):
            for axis, dim in dims.items():
                shape[axis] = dim.min, dim.max
        model = openvino.convert_model(
            module, example_input=examples, input=list(map(openvino.PartialShape, shapes)) or None
        )
        return self._callable_for(model, names)


def _node_names(layer: Mapping[str, str]) -> list[str]:
    """The front end calls a layer `conv2d/aten.conv2d.default/Convolution`."""
    return [name.partition("/")[0] for name in layer["originalLayersNames"].split(",")]


def _library(primitive: str) -> str:
    if "acl" in primitive.split("_"):
        return "Arm Compute Library"
    return _REFERENCE if primitive.startswith("ref") else "OpenVINO's own kernels"


def _run_with_bfloat16(request: openvino.InferRequest, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """OpenVINO shows bfloat16 to NumPy as float16, bit for bit."""
    import ml_dtypes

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
