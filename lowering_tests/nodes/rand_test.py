"""aten::rand: uniform on [0, 1); judged by its distribution."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::rand"}


class SimpleRandModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.rand(x.size(), dtype=self.dtype)


class TestRand(utils.LoweringTestCase):
    @utils.each(
        ordinary=([64, TAIL], None),
        float64=([64, TAIL], torch.float64),
        # A float32 draw that is rounded to float16 becomes 1 once in 4,096: enough draws never to miss it.
        float16=([2048, TAIL], torch.float16),
        empty=([2, 0, 3], None),
        zero_dim=([], None),
    )
    def test_sample(self, shape, dtype):
        utils.compare_tracing_methods(SimpleRandModule(dtype), torch.zeros(shape), fusible_ops=OPS)
