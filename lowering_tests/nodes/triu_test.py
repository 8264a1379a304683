"""aten::triu: zeroes what lies below a diagonal of each matrix."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::triu"}


class SimpleTriuModule(torch.nn.Module):
    def __init__(self, diagonal=0):
        super().__init__()
        self.diagonal = diagonal

    def forward(self, x):
        return torch.triu(x, self.diagonal)


class SimpleTriuInPlaceModule(torch.nn.Module):
    def forward(self, x):
        return x.triu_(1)


class TestTriu(utils.LoweringTestCase):
    scan_diagonals = scan.Scan(
        SimpleTriuModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, ranks=(2, 3, 4)),
        diagonal=[0, 1, 2, 6, -1, -2, -6],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTriuModule(), torch.randn(11, 11), OPS)

    @utils.each(_shape.moved(2, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTriuModule(), x, fusible_ops=OPS)

    @utils.each(_shape.TRIANGLES)
    def test_diagonal(self, shape, diagonal):
        utils.compare_tracing_methods(SimpleTriuModule(diagonal), torch.randn(shape), fusible_ops=OPS)

    def test_causal_mask_has_zeros_not_nan(self):
        utils.compare_tracing_methods(SimpleTriuModule(1), torch.full((4, 4), -inputs.INF), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleTriuInPlaceModule(), torch.randn(4, 5), fusible_ops=OPS)

    def test_rejects_a_vector(self):
        utils.compare_tracing_methods_error(SimpleTriuModule(), torch.randn(4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTriuModule(1), x, fusible_ops=OPS)
