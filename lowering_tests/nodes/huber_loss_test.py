"""aten::huber_loss: a parabola up to a difference of delta, and from there a line of slope delta."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::huber_loss"}


class SimpleHuberLossModule(_losses.WithReduction):
    def __init__(self, reduction="none", delta=1.0):
        super().__init__(reduction)
        self.delta = delta

    def forward(self, x, target):
        return F.huber_loss(x, target, reduction=self.reduction, delta=self.delta)


class TestHuberLoss(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleHuberLossModule("mean"), inputs.BINARY["ordinary"](), OPS)

    # For mixed types, PyTorch's kernel keeps the input's and its decomposition promotes.
    @utils.each(inputs.without(_losses.DIFFERENCES, "half_with_float"))
    def test_inputs(self, reduction, x, target):
        utils.compare_tracing_methods(SimpleHuberLossModule(reduction), x, target, fusible_ops=OPS)

    @utils.each(default={}, small={"delta": 0.5}, large_with_sum={"delta": 2.5, "reduction": "sum"})
    def test_delta(self, **settings):
        utils.compare_tracing_methods(SimpleHuberLossModule(**settings), *_losses.quarters(), fusible_ops=OPS)

    def test_rejects_a_negative_delta(self):
        utils.compare_tracing_methods_error(SimpleHuberLossModule(delta=-1.0), *_losses.quarters(), fusible_ops=OPS)

    @utils.each(_sizes.alike(_sizes.last_decides, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleHuberLossModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, torch.randn, sums=True))
    def test_sizes_reduced(self, x, y):
        utils.compare_traced(SimpleHuberLossModule("mean"), x, y, fusible_ops=OPS)
