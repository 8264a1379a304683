"""aten::nonzero: the coordinates of the elements that are not zero, in row-major order."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::nonzero"}


class SimpleNonzeroModule(torch.nn.Module):
    def forward(self, x):
        return torch.nonzero(x)


class TestNonzero(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleNonzeroModule(), torch.tensor([[0.0, 1.5, 0.0], [-2.0, 0.0, 3.0]]), OPS)

    @utils.each(
        three_dims=lambda: inputs.ties(3, 4, 5),
        bool=lambda: inputs.booleans(3, inputs.TAIL),
        transposed=lambda: inputs.ties(5, 4).t(),
        sliced=lambda: inputs.ties(4, 9)[:, 1::2],
        non_finite=lambda: torch.tensor([inputs.NAN, 0.0, inputs.INF, 0.0, -inputs.INF]),
        negative_zero=lambda: torch.tensor([-0.0, 1.0, 0.0]),
        small=lambda: torch.tensor([1e-30, 0.0, -1e-10, 0.25]),
        low_bits_all_zero=lambda: torch.tensor([256, 0, 2**32, -(2**53)]),
        long_row=lambda: inputs.booleans(_shape.LONG),
        all_zero=lambda: torch.zeros(2, 3),
        empty=lambda: torch.randn(2, 0, 3),
        zero_dim=lambda: torch.tensor(2.0),
        zero_dim_zero=lambda: torch.tensor(0.0),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleNonzeroModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.alike(inputs.ties))
    def test_sizes(self, x):
        utils.compare_traced(SimpleNonzeroModule(), x, fusible_ops=OPS)
