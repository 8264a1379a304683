"""aten::isinf: of either sign, and not for NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import INF
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::isinf"}


class SimpleIsinfModule(torch.nn.Module):
    def forward(self, x):
        return torch.isinf(x)


class TestIsinf(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleIsinfModule(), pointwise.non_finite(), OPS)

    @utils.each(
        inputs.only(pointwise.UNARY, "nan", "infinity", "empty"),
        largest_finite=lambda: torch.tensor([-1.0, 1.0]) * torch.finfo().max,
        float64_past_float32=lambda: torch.tensor([1e300, INF, -1e300], dtype=torch.float64),
        integers=lambda: pointwise.extremes(torch.int64),
        strided=lambda: pointwise.non_finite().repeat(3, 1).t()[1:],
        zero_dim=lambda: torch.tensor(INF),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleIsinfModule(), x, fusible_ops=OPS)

    @utils.each(inputs.permuted(pointwise.partly_finite))
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleIsinfModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.partly_finite))
    def test_sizes(self, x):
        utils.compare_traced(SimpleIsinfModule(), x, fusible_ops=OPS)
