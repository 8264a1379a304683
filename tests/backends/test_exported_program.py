"""A vendor gets what the user's own `torch.export` would give it."""

import pytest
import torch
from support import records_of
from torch import nn

from lowering_tests import ExportBackend, Unsupported

pytestmark = pytest.mark.filterwarnings("ignore")


class Looking(ExportBackend):
    def __init__(self):
        self.programs = []

    def load(self, program):
        self.programs.append(program)
        raise Unsupported("it only looks")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.gain = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2, eps=0.1), torch.randn(1)
        self.norm.weight.requires_grad_(False)
        self.norm.num_batches_tracked = None

    def forward(self, x):
        return self.norm(self.conv(x)) * self.gain


def weights_of(program):
    specs = [spec for spec in program.graph_signature.input_specs if spec.target]
    values = {**program.state_dict, **program.constants}
    return [(spec.kind, values[spec.target].shape, values[spec.target].requires_grad) for spec in specs]


@pytest.mark.parametrize("capture", ["trace", "export"])
def test_parameters_buffers_and_attributes_stay_what_they_are(capture):
    module, x = Block().eval(), torch.randn(1, 2, 3, 3)
    records_of(backend := Looking(), module, x, settings={"captures": (capture,)})
    assert weights_of(backend.programs[0]) == weights_of(torch.export.export(module, (x,)))


@pytest.mark.vendor
def test_a_quantizers_marks_reach_the_vendor(tmp_path):
    source = """
from lowering_tests import ExportBackend, Unsupported
from lowering_tests.capture.quantize import default_quantizer

class Marking(ExportBackend):
    def quantizer(self):
        quantizer = default_quantizer(self.scheme)
        annotate = quantizer.annotate

        def mark(module):
            for node in module.graph.nodes:
                node.meta["custom"] = {"mark": node.name}
            return annotate(module)

        quantizer.annotate = mark
        return quantizer

    def load(self, program):
        [linear] = (node for node in program.graph.nodes if "linear" in str(node.target) and node.op == "call_function")
        raise Unsupported(f"marked {linear.meta['custom']['mark']}")
"""
    (tmp_path / "marking.py").write_text(source)
    settings = {"dtypes": ("int8-per-tensor",)}
    [record] = records_of(f"{tmp_path}/marking.py:Marking", nn.Linear(4, 4), torch.randn(2, 4), settings=settings)
    assert "marked linear" in record.message
