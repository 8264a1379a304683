"""prim::NumToTensor: a number as a 0-d int64 or float64 tensor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"prim::NumToTensor"}


class SimpleNumToTensorModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return torch.ops.prim.NumToTensor(x.size(self.dim))


class ValueNumToTensorModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.prim.NumToTensor(x.item())


class TracedNumToTensorModule(torch.nn.Module):
    def forward(self, x):
        return x * x.size(0)


class TestNumToTensor(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(TracedNumToTensorModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(first=0, zero=1, negative=-1)
    def test_size(self, dim):
        utils.compare_tracing_methods(
            SimpleNumToTensorModule(dim), torch.randn(2, 0, 5), fusible_ops=OPS, scripted=True
        )

    @utils.each(inputs.only(pointwise.SINGLE_VALUES, "float", "float64", "int64_past_2_53"))
    def test_value(self, x):
        utils.compare_tracing_methods(ValueNumToTensorModule(), x, fusible_ops=OPS, scripted=True)
