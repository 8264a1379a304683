"""conv_transpose2d, batch_norm: the norm folds into dimension 1 of the weight, not dimension 0."""

import torch

from lowering_tests import utils
from lowering_tests.patterns._layers import trained_batch_norm

OPS = {"aten::conv_transpose2d", "aten::batch_norm"}


class TestConvTransposeBatchNorm(utils.LoweringTestCase):
    @utils.each(
        ordinary={}, groups={"groups": 2}, output_padding={"stride": (2, 3), "output_padding": (1, 2), "bias": False}
    )
    def test_settings(self, **settings):
        module = torch.nn.Sequential(torch.nn.ConvTranspose2d(4, 4, 2, **settings), trained_batch_norm(4, -2, 1.5))
        utils.compare_tracing_methods(module, torch.randn(2, 4, 3, 5), fusible_ops=OPS)
