"""aten::t: transposes a matrix, and leaves vectors and scalars as they are."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::t"}


class SimpleTModule(torch.nn.Module):
    def forward(self, x):
        return x.t()


class SimpleTInPlaceModule(torch.nn.Module):
    def forward(self, x):
        y = x.clone()
        y.t_()
        return y


class TestT(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTModule(), torch.randn(3, 5), OPS)

    @utils.each(
        _shape.moved(9, 19),
        square=lambda: torch.randn(4, 4),
        vector=lambda: torch.randn(5),
        empty=lambda: torch.randn(0, 3),
        zero_dim=lambda: torch.randn(()),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleTInPlaceModule(), torch.randn(3, 5), fusible_ops=OPS)

    def test_rejects_three_dims(self):
        utils.compare_tracing_methods_error(SimpleTModule(), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTModule(), x, fusible_ops=OPS)
