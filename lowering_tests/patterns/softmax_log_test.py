"""softmax, log: log_softmax, along the softmax's dimension."""

import torch

from lowering_tests import utils

OPS = {"aten::softmax", "aten::log"}


class SoftmaxLogModule(torch.nn.Module):
    def __init__(self, dim=-1, returns_softmax=False):
        super().__init__()
        self.dim, self.returns_softmax = dim, returns_softmax

    def forward(self, x):
        probabilities = x.softmax(self.dim)
        return [probabilities.log(), probabilities] if self.returns_softmax else [probabilities.log()]


class TestSoftmaxLog(utils.LoweringTestCase):
    @utils.each(ordinary={}, first_dimension={"dim": 0}, intermediate_is_an_output={"returns_softmax": True})
    def test_settings(self, **settings):
        utils.compare_tracing_methods(SoftmaxLogModule(**settings), torch.randn(3, 4, 5), fusible_ops=OPS)
