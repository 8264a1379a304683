"""LiteRT, through litert-torch. A model runs whole or not at all."""

from typing import Any

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from litert_torch.quantize import pt2e_quantizer, quant_config

from lowering_tests.backends.vendor.export_backend import ExportBackend, Loaded


class LiteRt(ExportBackend):
    name = "litert"
    packages = ("litert-torch", "ai-edge-litert")
    takes_a_device = folds_int8_weights = False
    # Its dynamic kernels quantize the activations where the graph does not say so, which leaves nothing to judge by.
    schemes = ("per-channel", "per-tensor")
    batch_size = 12
    shortcut_modules = ("fx",)
    refusals = ("Lowering not found", "failed to legalize", "not a custom op nor a flex op", "is neither a custom op")

    def quantizer(self) -> Any:
        return _quantizer(is_per_channel=self.scheme == "per-channel")

    def convert(self, program: torch.export.ExportedProgram) -> bytes:
        is_int8 = any(str(node.target).startswith("quantized_decomposed.") for node in program.graph.nodes)
        config = quant_config.QuantConfig(_quantizer(is_per_channel=True)) if is_int8 else None
        inputs = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
        shapes = tuple(
            {dim: torch.export.Dim.DYNAMIC for dim, size in enumerate(node.meta["val"].shape) if type(size) is not int}
            for node in inputs
        )
        dynamic = shapes if any(shapes) else None
        module, examples = program.module(check_guards=False), program.example_inputs[0]
        return litert_torch.convert(module, examples, quant_config=config, dynamic_shapes=dynamic).model_content()

    def start(self, model: bytes) -> Loaded:
        signature = Interpreter(model_content=model, num_threads=self.threads).get_signature_runner()
        inputs, outputs = signature.get_input_details(), signature.get_output_details()

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            named = {f"args_{position}": array for position, array in enumerate(arrays)}
            results = signature(**{name: _quantized(named[name], edge) for name, edge in inputs.items()})
            names = (f"output_{position}" for position in range(len(results)))
            return [_dequantized(results[name], outputs[name]) for name in names]

        return run


def _quantizer(is_per_channel: bool) -> Any:
    config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=is_per_channel)
    return pt2e_quantizer.PT2EQuantizer().set_global(config)


def _quantized(array: np.ndarray, edge: dict[str, Any]) -> np.ndarray:
    """An int8 model takes and gives integers, and leaves the conversions to its caller."""
    if not (parameters := _parameters(edge)):
        return array
    limits = np.iinfo(edge["dtype"])
    steps = np.rint(array * (1 / parameters[0])) + parameters[1]
    return np.asarray(np.clip(steps, limits.min, limits.max)).astype(edge["dtype"])


def _dequantized(array: np.ndarray, edge: dict[str, Any]) -> np.ndarray:
    parameters = _parameters(edge)
    return (array.astype(np.float32) - parameters[1]) * parameters[0] if parameters else array


def _parameters(edge: dict[str, Any]) -> list[np.ndarray]:
    """The scales and the zero points, in a shape that broadcasts. Empty if the tensor is not quantized."""
    found = edge["quantization_parameters"]
    shape = [-1 if dim == found["quantized_dimension"] else 1 for dim in range(len(edge["shape"]))]
    return [found[key].astype(np.float32).reshape(shape) for key in ("scales", "zero_points") if len(found["scales"])]
