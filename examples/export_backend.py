"""An adapter for a vendor that takes an `ExportedProgram`. The vendor here is ONNX's reference evaluator."""

import onnx.reference
import torch

import lowering_tests


class Reference(lowering_tests.ExportBackend):
    name = "onnx-reference"
    packages = ("onnx",)
    default_options = {"opset": "20"}
    refusals = ("No ONNX function found",)

    def load(self, program):
        model = torch.onnx.export(program, opset_version=int(self.options["opset"]), verbose=False).model_proto
        evaluator = onnx.reference.ReferenceEvaluator(model)
        return lambda *arrays: evaluator.run(None, dict(zip(evaluator.input_names, arrays, strict=True)))
