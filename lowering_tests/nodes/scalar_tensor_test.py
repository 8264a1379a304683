"""aten::scalar_tensor: a number as a 0-d tensor, of the default float type unless told otherwise."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import INF, NAN
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::scalar_tensor"}


class SimpleScalarTensorModule(torch.nn.Module):
    def __init__(self, value, dtype=None):
        super().__init__()
        self.value, self.dtype = value, dtype

    def forward(self):
        return torch.scalar_tensor(self.value, dtype=self.dtype)


class ScalingScalarTensorModule(torch.nn.Module):
    def forward(self, x):
        return x * torch.scalar_tensor(-1.7)


class TestScalarTensor(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(ScalingScalarTensorModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(
        int_becomes_float=(3, None),
        nan=(NAN, None),
        infinity=(-INF, None),
        float64=(0.1, torch.float64),
        truncated=(-2.75, torch.int32),
        past_2_53=(2**53 + 1, torch.int64),
        bool=(0.5, torch.bool),
    )
    def test_value(self, value, dtype):
        utils.compare_tracing_methods(SimpleScalarTensorModule(value, dtype), fusible_ops=OPS)
