"""aten::_cdist_forward: the p-norm distance from each row of one matrix to each row of another."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::_cdist_forward"}
ALWAYS_BY_MATMUL, NEVER_BY_MATMUL = 1, 2


class SimpleCdistForwardModule(torch.nn.Module):
    def __init__(self, p=2.0, compute_mode=None):
        super().__init__()
        self.p, self.compute_mode = p, compute_mode

    def forward(self, a, b):
        return torch.ops.aten._cdist_forward(a, b, self.p, self.compute_mode)


class TestCdistForward(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: (torch.randn(4, 3), torch.randn(5, 3)),
        batches_broadcast=lambda: (torch.randn(2, 1, 4, 3), torch.randn(3, 5, 3)),
        many_coordinates=lambda: (torch.randn(2, inputs.TAIL), torch.randn(3, inputs.TAIL)),
        nan=lambda: (inputs.planted(inputs.NAN, 5, 3), torch.randn(4, 3)),
        infinity=lambda: (torch.randn(4, 3), inputs.planted(inputs.INF, 5, 3)),
        strided=lambda: (inputs.transposed(4, 3), inputs.sliced(5, 3)),
        no_points=lambda: (torch.randn(0, 3), torch.randn(5, 3)),
        no_coordinates=lambda: (torch.randn(4, 0), torch.randn(5, 0)),
    )
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleCdistForwardModule(), a, b, fusible_ops=OPS)

    @utils.each(_shape.DISTANCE_ORDERS)
    def test_order(self, p):
        a, b = torch.randn(4, 3), torch.randn(5, 3)
        b[0, 1] = a[2, 1]
        utils.compare_tracing_methods(SimpleCdistForwardModule(p), a, b, fusible_ops=OPS)

    @utils.each(float32=torch.float32, float16=torch.float16)
    def test_by_matmul(self, dtype):
        utils.compare_tracing_methods(
            SimpleCdistForwardModule(compute_mode=ALWAYS_BY_MATMUL),
            torch.randn(4, 3).to(dtype) + 3,
            torch.randn(5, 3).to(dtype) - 3,
            fusible_ops=OPS,
        )

    def test_close_points_far_from_the_origin(self):
        utils.compare_tracing_methods(
            SimpleCdistForwardModule(compute_mode=NEVER_BY_MATMUL),
            torch.randn(27, 3) + 1000,
            torch.randn(4, 3) + 1000,
            fusible_ops=OPS,
        )

    def test_rejects_points_of_different_lengths(self):
        utils.compare_tracing_methods_error(
            SimpleCdistForwardModule(), torch.randn(4, 3), torch.randn(5, 2), fusible_ops=OPS
        )

    @utils.each(
        inputs.only(_sizes.products(is_linear=True), "inner_16384", "65537_rows", "65537_columns", "multiples_of_16")
    )
    def test_sizes(self, a, b):
        utils.compare_traced(SimpleCdistForwardModule(), a, b, fusible_ops=OPS)
