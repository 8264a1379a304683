"""conv2d, add, relu: a residual block's end, which backends accumulate into the residual's memory."""

import torch

from lowering_tests import utils

OPS = {"aten::conv2d", "aten::add", "aten::relu"}


class ConvAddReluModule(torch.nn.Module):
    def __init__(self, alpha=1.0):
        super().__init__()
        self.conv, self.alpha = torch.nn.Conv2d(4, 4, 3, padding=1), alpha

    def forward(self, x, residual):
        return torch.relu(torch.add(self.conv(x), residual, alpha=self.alpha))


class ReusedResidualModule(ConvAddReluModule):
    def forward(self, x):
        residual = x + x
        return torch.relu(self.conv(residual) + residual) + residual


class TestConvAddRelu(utils.LoweringTestCase):
    # As wide as it has channels, so that a row could pass for a bias.
    @utils.each(ordinary=(1.0, (2, 4, 5, 4)), negative_alpha=(-0.5, (2, 4, 5, 4)), row_is_no_bias=(1.0, (4,)))
    def test_residual(self, alpha, shape):
        utils.compare_tracing_methods(
            ConvAddReluModule(alpha), torch.randn(2, 4, 5, 4), torch.randn(shape), fusible_ops=OPS
        )

    def test_residual_is_read_again(self):
        utils.compare_tracing_methods(ReusedResidualModule(), torch.randn(2, 4, 5, 4), fusible_ops=OPS)
