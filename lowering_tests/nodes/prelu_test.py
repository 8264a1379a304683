"""aten::prelu: leaky_relu with one slope, or one for each channel."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import NAN, TAIL
from lowering_tests.nodes import _sizes

OPS = {"aten::prelu"}


class SimplePreluModule(torch.nn.Module):
    def forward(self, x, weight):
        return torch.prelu(x, weight)


class TestPrelu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimplePreluModule(), (torch.randn(2, 3, 4, 5), torch.rand(3)), OPS)

    @utils.each(inputs.special_values(2, 3, 4, 5), inputs.layouts(2, 3, 4, 5), empty=lambda: torch.randn(0, 3, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimplePreluModule(), x, torch.tensor([0.25, -0.5, 2.0]), fusible_ops=OPS)

    @utils.each(two_dims=[4, 4], three_dims=[4, 4, 4], five_dims=[2, 4, 2, 3, 4])
    def test_slope_follows_dim_1(self, shape):
        utils.compare_tracing_methods(SimplePreluModule(), torch.randn(shape) - 1, torch.randn(4), fusible_ops=OPS)

    @utils.each(
        three_dims=lambda: torch.randn(2, 3, 4), one_dim=lambda: torch.randn(TAIL), zero_dim=lambda: torch.tensor(-2.0)
    )
    def test_one_slope(self, x):
        utils.compare_tracing_methods(SimplePreluModule(), x, torch.tensor([0.3]), fusible_ops=OPS)

    def test_nan_slope_spares_positives(self):
        utils.compare_tracing_methods(
            SimplePreluModule(), torch.tensor([[1.0, 2.0], [-1.0, -2.0]]), torch.tensor([NAN, 0.5]), fusible_ops=OPS
        )

    def test_weight_as_parameter(self):
        module = torch.nn.PReLU(3)
        torch.nn.init.normal_(module.weight)
        utils.compare_tracing_methods(module, torch.randn(2, 3, 5), fusible_ops=OPS)

    def test_wrong_number_of_slopes(self):
        utils.compare_tracing_methods_error(SimplePreluModule(), torch.randn(2, 3, 4), torch.randn(4), fusible_ops=OPS)

    @utils.each(_sizes.images(2, lambda x: [torch.rand(x.shape[1])]))
    def test_sizes(self, x, weight):
        utils.compare_traced(SimplePreluModule(), x, weight, fusible_ops=OPS)
