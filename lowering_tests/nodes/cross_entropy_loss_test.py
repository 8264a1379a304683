"""aten::cross_entropy_loss: log_softmax over the classes, against labels or probabilities."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _losses, _sizes

OPS = {"aten::cross_entropy_loss"}


class SimpleCrossEntropyModule(_losses.WithReduction):
    def __init__(self, reduction="none", ignore_index=-100, smoothing=0.0):
        super().__init__(reduction)
        self.ignore_index, self.smoothing = ignore_index, smoothing

    def forward(self, x, target, weight: torch.Tensor | None = None):
        return F.cross_entropy(
            x, target, weight, ignore_index=self.ignore_index, reduction=self.reduction, label_smoothing=self.smoothing
        )


class TestCrossEntropy(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCrossEntropyModule("mean"), (torch.randn(19, 5), _losses.labels(5, 19)), OPS)

    @utils.each(_losses.LABELLED)
    def test_labels(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleCrossEntropyModule(**settings), *tensors, fusible_ops=OPS)

    @utils.each(_losses.BAD_LABELS)
    def test_rejects_labels(self, target):
        utils.compare_tracing_methods_error(SimpleCrossEntropyModule(), torch.randn(3, 5), target, fusible_ops=OPS)

    def test_wide_spread(self):
        utils.compare_tracing_methods(
            SimpleCrossEntropyModule(), torch.randn(7, 5) * 150, _losses.labels(5, 7), fusible_ops=OPS
        )

    @utils.each(inputs.only(_losses.LABELLED, "each_sample", "image_with_all_settings"))
    def test_smoothing(self, tensors, **settings):
        utils.compare_tracing_methods(SimpleCrossEntropyModule(smoothing=0.3, **settings), *tensors, fusible_ops=OPS)

    def test_probabilities(self):
        utils.compare_tracing_methods(
            SimpleCrossEntropyModule(), torch.randn(7, 5), torch.randn(7, 5).softmax(1), fusible_ops=OPS
        )

    def test_probabilities_with_all_settings(self):
        tensors = torch.randn(2, 5, 3), torch.randn(2, 5, 3).softmax(1), _losses.class_weights(5)
        utils.compare_tracing_methods(SimpleCrossEntropyModule("mean", smoothing=0.3), *tensors, fusible_ops=OPS)

    @utils.each(
        _sizes.rows(lambda *shape: (_sizes.last_decides(*shape), _losses.labels(shape[1], shape[0])), has_operands=True)
    )
    def test_sizes(self, x, target):
        utils.compare_traced(SimpleCrossEntropyModule(), x, target, fusible_ops=OPS)

    def test_mean_of_70001_samples(self):
        utils.compare_traced(
            SimpleCrossEntropyModule("mean"),
            torch.randn(_sizes.LONG, 3),
            _losses.labels(3, _sizes.LONG),
            fusible_ops=OPS,
        )
