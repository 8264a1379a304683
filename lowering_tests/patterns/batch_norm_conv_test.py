"""batch_norm, conv2d: the norm's shift folds into the bias only where no zero padding follows it."""

import torch

from lowering_tests import utils
from lowering_tests.patterns._layers import trained_batch_norm

OPS = {"aten::batch_norm", "aten::conv2d"}


class TestBatchNormConv(utils.LoweringTestCase):
    @utils.each(ordinary={}, padding={"padding": (1, 2)}, groups={"groups": 2, "bias": False})
    def test_settings(self, **settings):
        module = torch.nn.Sequential(trained_batch_norm(4, -2, 1.5), torch.nn.Conv2d(4, 6, 3, **settings))
        utils.compare_tracing_methods(module, torch.randn(2, 4, 5, 6), fusible_ops=OPS)
