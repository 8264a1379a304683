"""aten::tril: zeroes what lies above a diagonal of each matrix."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::tril"}


class SimpleTrilModule(torch.nn.Module):
    def __init__(self, diagonal=0):
        super().__init__()
        self.diagonal = diagonal

    def forward(self, x):
        return torch.tril(x, self.diagonal)


class SimpleTrilInPlaceModule(torch.nn.Module):
    def forward(self, x):
        return x.tril_(-1)


class TestTril(utils.LoweringTestCase):
    scan_diagonals = scan.Scan(
        SimpleTrilModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, ranks=(2, 3, 4)),
        diagonal=[0, 1, 2, 6, -1, -2, -6],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTrilModule(), torch.randn(4, 4), OPS)

    @utils.each(_shape.moved(2, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTrilModule(), x, fusible_ops=OPS)

    @utils.each(_shape.TRIANGLES)
    def test_diagonal(self, shape, diagonal):
        utils.compare_tracing_methods(SimpleTrilModule(diagonal), torch.randn(shape), fusible_ops=OPS)

    def test_causal_mask_has_zeros_not_nan(self):
        utils.compare_tracing_methods(SimpleTrilModule(-1), torch.full((4, 4), -inputs.INF), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleTrilInPlaceModule(), torch.randn(4, 5), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(SimpleTrilModule(1), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes)

    def test_rejects_a_vector(self):
        utils.compare_tracing_methods_error(SimpleTrilModule(), torch.randn(4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTrilModule(x.shape[1] // 2), x, fusible_ops=OPS)
