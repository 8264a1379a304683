"""aten::randn: standard normal; judged by its distribution."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::randn"}


class SimpleRandnModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.randn(x.size(), dtype=self.dtype)


class TestRandn(utils.LoweringTestCase):
    # Enough numbers to show a scale that is 5% off.
    @utils.each(
        ordinary=([512, TAIL], None),
        float64=([512, TAIL], torch.float64),
        float16=([512, TAIL], torch.float16),
        empty=([2, 0, 3], None),
        zero_dim=([], None),
    )
    def test_sample(self, shape, dtype):
        utils.compare_tracing_methods(SimpleRandnModule(dtype), torch.zeros(shape), fusible_ops=OPS)
