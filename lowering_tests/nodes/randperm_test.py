"""aten::randperm: each of 0 to n - 1 once, in a random order."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::randperm"}


class SimpleRandpermModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.randperm(x.size(0), dtype=self.dtype)


class TestRandperm(utils.LoweringTestCase):
    @utils.each(
        ordinary=(TAIL, torch.int64),
        int32=(300, torch.int32),
        float32=(TAIL, torch.float32),
        one=(1, torch.int64),
        empty=(0, torch.int64),
    )
    def test_length(self, length, dtype):
        utils.compare_tracing_methods(SimpleRandpermModule(dtype), torch.zeros(length), fusible_ops=OPS)

    def test_70001_positions(self):
        utils.compare_traced(SimpleRandpermModule(torch.int64), torch.zeros(_sizes.LONG), fusible_ops=OPS)
