"""aten::linalg_vector_norm: sum(abs(x) ** order) ** (1 / order), and its limits at 0 and infinity."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::linalg_vector_norm"}


class SimpleLinalgVectorNormModule(torch.nn.Module):
    def __init__(self, order=2, dim=None, keepdim=False, dtype=None):
        super().__init__()
        self.order, self.dim, self.keepdim, self.dtype = order, dim, keepdim, dtype

    def forward(self, x):
        return torch.linalg.vector_norm(x, self.order, self.dim, self.keepdim, dtype=self.dtype)


class TestLinalgVectorNorm(utils.LoweringTestCase):
    scan_orders = scan.Scan(
        SimpleLinalgVectorNormModule,
        OPS,
        **_spaces.reduction(),
        order=[2, 1, 0, 3, 0.5, torch.inf, -1, -torch.inf],
        keepdim=[False, True],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLinalgVectorNormModule(dim=[1]), torch.randn(3, 9), OPS)

    @utils.each(
        inputs.without(_shape.SUMMED_ROWS, "one_sign_per_row", "large_mean", "opposite_infinities"),
        _shape.MAGNITUDES,
        zeros=lambda: torch.zeros(2, 5),
        float16_whose_squares_overflow=lambda: (torch.rand(2, 9) * 300 + 300).half(),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleLinalgVectorNormModule(dim=[-1]), x, fusible_ops=OPS)

    @utils.each(_shape.DISTANCE_ORDERS, negative=-1.5, negative_infinity=-inputs.INF)
    def test_order(self, order):
        x = torch.randn(3, 9)
        x[0, 4] = 0
        utils.compare_tracing_methods(SimpleLinalgVectorNormModule(order, [1]), x, fusible_ops=OPS)

    @utils.each(zero=0, infinity=inputs.INF, negative_infinity=-inputs.INF)
    def test_nan_with_order(self, order):
        utils.compare_tracing_methods(
            SimpleLinalgVectorNormModule(order, [1]), inputs.planted(inputs.NAN, 5, 9), fusible_ops=OPS
        )

    @utils.each(_shape.SEVERAL_DIMS, none_means_all=(None, False))
    def test_dims(self, dim, keepdim):
        utils.compare_tracing_methods(
            SimpleLinalgVectorNormModule(2, dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS
        )

    def test_dtype(self):
        utils.compare_tracing_methods(
            SimpleLinalgVectorNormModule(dtype=torch.float64), torch.randn(3, 9), fusible_ops=OPS
        )

    def test_rejects_an_infinite_order_of_nothing(self):
        utils.compare_tracing_methods_error(
            SimpleLinalgVectorNormModule(-inputs.INF, [1]), torch.randn(2, 0), fusible_ops=OPS
        )

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleLinalgVectorNormModule(dim=[dim]), x, fusible_ops=OPS)

    @utils.each(_shape.PAIRED_TYPES)
    def test_paired(self, x, dim, keepdim, dtype):
        utils.compare_tracing_methods(SimpleLinalgVectorNormModule(3, [dim, 2], keepdim, dtype), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleLinalgVectorNormModule(dim=[dim]), x, fusible_ops=OPS)
