"""aten::nll_loss_nd: minus the score of each sample's class. `F.nll_loss` calls it at every rank."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::nll_loss_nd"}


class SimpleNllLossModule(_losses.WithReduction):
    def __init__(self, reduction="none", ignore_index=-100):
        super().__init__(reduction)
        self.ignore_index = ignore_index

    def forward(self, x, target, weight: torch.Tensor | None = None):
        return F.nll_loss(x, target, weight, ignore_index=self.ignore_index, reduction=self.reduction)


class TestNllLoss(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNllLossModule("mean"), (torch.randn(19, 5).log_softmax(1), _losses.labels(5, 19)), OPS
        )

    @utils.each(_losses.LABELLED)
    def test_labels(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleNllLossModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_losses.BAD_LABELS)
    def test_rejects_labels(self, target):
        utils.compare_tracing_methods_error(SimpleNllLossModule(), torch.randn(3, 5), target, fusible_ops=OPS)

    @utils.each(
        _sizes.rows(
            lambda *shape: (_sizes.last_decides(*shape), _losses.labels(shape[1], shape[0])),
            sums=False,
            has_operands=True,
        )
    )
    def test_sizes(self, x, target):
        utils.compare_traced(SimpleNllLossModule(), x, target, fusible_ops=OPS)

    def test_mean_of_70001_samples(self):
        utils.compare_traced(
            SimpleNllLossModule("mean"), torch.randn(_sizes.LONG, 3), _losses.labels(3, _sizes.LONG), fusible_ops=OPS
        )
