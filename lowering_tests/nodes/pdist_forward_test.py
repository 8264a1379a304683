"""aten::_pdist_forward: the p-norm distance of each pair of rows, as the upper triangle in row-major order."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape

OPS = {"aten::_pdist_forward"}


class SimplePdistForwardModule(torch.nn.Module):
    def __init__(self, p=2.0):
        super().__init__()
        self.p = p

    def forward(self, x):
        return torch.ops.aten._pdist_forward(x, self.p)


class TestPdistForward(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: torch.randn(5, 3),
        many_coordinates=lambda: torch.randn(4, inputs.TAIL),
        nan=lambda: inputs.planted(inputs.NAN, 7, 3),
        infinity=lambda: inputs.planted(inputs.INF, 7, 3),
        large_mean=lambda: torch.randn(5, 3) + 1000,
        equal_points=lambda: torch.randn(2, 3).repeat(2, 1),
        no_coordinates=lambda: torch.randn(3, 0),
        one_point=lambda: torch.randn(1, 3),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimplePdistForwardModule(), x, fusible_ops=OPS)

    @utils.each(_shape.DISTANCE_ORDERS)
    def test_order(self, p):
        x = torch.randn(5, 3)
        x[0, 1] = x[2, 1]
        utils.compare_tracing_methods(SimplePdistForwardModule(p), x, fusible_ops=OPS)

    @utils.each(rows_of_16384=(3, 16_384), pairs_past_16_bits=(367, 3), whole_tiles=(64, 128))
    def test_sizes(self, *shape):
        utils.compare_traced(SimplePdistForwardModule(), torch.randn(shape), fusible_ops=OPS)
