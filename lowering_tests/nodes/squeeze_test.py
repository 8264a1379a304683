"""aten::squeeze: drops dimensions of size 1, and ignores a named dimension of any other size."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape

OPS = {"aten::squeeze"}


class SimpleSqueezeModule(torch.nn.Module):
    def __init__(self, dim=None):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        if self.dim is None:
            return x.squeeze()
        return x.squeeze(self.dim)


class SimpleSqueezeInPlaceModule(torch.nn.Module):
    def forward(self, x):
        y = x.clone()
        y.squeeze_(1)
        return y


class TestSqueeze(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSqueezeModule(1), torch.randn(3, 1, 19), OPS)

    @utils.each(_shape.moved(3, 1, 5), all_ones=lambda: torch.randn(1, 1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSqueezeModule(), x, fusible_ops=OPS)

    @utils.each(
        first=0, negative=-3, larger_than_one=1, several=[0, -1], several_with_a_larger_one=[3, 2], none_listed=((),)
    )
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleSqueezeModule(dim), torch.randn(1, 3, 1, 4, 1), fusible_ops=OPS)

    @utils.each(empty=lambda: torch.randn(1, 0, 1), zero_dim=lambda: torch.randn(()))
    def test_degenerate(self, x):
        utils.compare_tracing_methods(SimpleSqueezeModule(0), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleSqueezeInPlaceModule(), torch.randn(3, 1, 1), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleSqueezeModule(3), torch.randn(3, 1, 4), fusible_ops=OPS)
