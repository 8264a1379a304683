"""aten::unsqueeze: inserts a dimension of size 1."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape

OPS = {"aten::unsqueeze"}


class SimpleUnsqueezeModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return x.unsqueeze(self.dim)


class SimpleUnsqueezeInPlaceModule(torch.nn.Module):
    def forward(self, x):
        y = x.clone()
        y.unsqueeze_(-2)
        return y


class TestUnsqueeze(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUnsqueezeModule(1), torch.randn(3, 19), OPS)

    @utils.each(_shape.moved(3, 4, 5), inputs.DEGENERATE)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUnsqueezeModule(-1), x, fusible_ops=OPS)

    @utils.each(first=0, past_the_last=3, negative=-2, most_negative=-4)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleUnsqueezeModule(dim), torch.randn(2, 3, 4), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleUnsqueezeInPlaceModule(), torch.randn(3, 4), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleUnsqueezeModule(3), torch.randn(3, 4), fusible_ops=OPS)
