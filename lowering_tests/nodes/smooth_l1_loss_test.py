"""aten::smooth_l1_loss: a parabola up to a difference of beta, and from there a line of slope 1."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::smooth_l1_loss"}


class SimpleSmoothL1LossModule(_losses.WithReduction):
    def __init__(self, reduction="none", beta=1.0):
        super().__init__(reduction)
        self.beta = beta

    def forward(self, x, target):
        return F.smooth_l1_loss(x, target, reduction=self.reduction, beta=self.beta)


class TestSmoothL1Loss(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSmoothL1LossModule("mean"), inputs.BINARY["ordinary"](), OPS)

    @utils.each(_losses.DIFFERENCES)
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleSmoothL1LossModule(reduction), x, target, fusible_ops=OPS)

    @utils.each(default={}, small={"beta": 0.5}, large_with_sum={"beta": 2.5, "reduction": "sum"})
    def test_beta(self, **settings):
        utils.compare_tracing_methods(SimpleSmoothL1LossModule(**settings), *_losses.quarters(), fusible_ops=OPS)

    def test_rejects_a_negative_beta(self):
        utils.compare_tracing_methods_error(SimpleSmoothL1LossModule(beta=-1.0), *_losses.quarters(), fusible_ops=OPS)

    @utils.each(_sizes.alike(_sizes.last_decides, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleSmoothL1LossModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, torch.randn, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleSmoothL1LossModule("mean"), x, y, fusible_ops=OPS)
