"""aten::mse_loss: the squared difference."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::mse_loss"}


class SimpleMseLossModule(_losses.WithReduction):
    def forward(self, x, target):
        return F.mse_loss(x, target, reduction=self.reduction)


class TestMseLoss(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMseLossModule("mean"), inputs.BINARY["ordinary"](), OPS)

    @utils.each(_losses.DIFFERENCES)
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleMseLossModule(reduction), x, target, fusible_ops=OPS)

    @utils.each(_sizes.alike(_sizes.last_decides, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleMseLossModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, torch.randn, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleMseLossModule("mean"), x, y, fusible_ops=OPS)
