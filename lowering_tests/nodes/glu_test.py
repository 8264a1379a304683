"""aten::glu: the first half along dim, times the sigmoid of the second."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::glu"}


class SimpleGluModule(torch.nn.Module):
    def __init__(self, dim=-1):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return F.glu(x, self.dim)


class TestGlu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleGluModule(), torch.randn(3, 2 * TAIL), OPS)

    @utils.each(
        inputs.special_values(3, 10),
        inputs.layouts(2, 3, 4, 6),
        large=lambda: torch.randn(3, 10) * 100,
        float64=lambda: pointwise.doubles(3, 10),
        one_pair=lambda: torch.randn(2),
        empty=lambda: torch.randn(0, 4),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleGluModule(), x, fusible_ops=OPS)

    @utils.each(first=0, middle=1, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleGluModule(dim), torch.randn(2, 6, 4), fusible_ops=OPS)

    @utils.each(odd_size=1, dim_out_of_range=2)
    def test_rejects(self, dim):
        utils.compare_tracing_methods_error(SimpleGluModule(dim), torch.randn(4, 5), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleGluModule(), torch.cat([x, x.flip(0) * 2], 1), fusible_ops=OPS)
