"""aten::isnan."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import NAN
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::isnan"}


class SimpleIsnanModule(torch.nn.Module):
    def forward(self, x):
        return torch.isnan(x)


class TestIsnan(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleIsnanModule(), pointwise.non_finite(), OPS)

    @utils.each(
        inputs.only(pointwise.UNARY, "nan", "infinity", "empty"),
        largest_finite=lambda: torch.tensor([-1.0, 1.0]) * torch.finfo().max,
        float64_past_float32=lambda: torch.tensor([1e300, NAN, -1e300], dtype=torch.float64),
        integers=lambda: pointwise.extremes(torch.int64),
        strided=lambda: pointwise.non_finite().repeat(3, 1).t()[1:],
        zero_dim=lambda: torch.tensor(NAN),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleIsnanModule(), x, fusible_ops=OPS)

    @utils.each(inputs.permuted(pointwise.partly_finite))
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleIsnanModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.partly_finite))
    def test_sizes(self, x):
        utils.compare_traced(SimpleIsnanModule(), x, fusible_ops=OPS)
