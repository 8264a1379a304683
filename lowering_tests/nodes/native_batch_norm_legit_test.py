"""aten::_native_batch_norm_legit: batch normalisation that returns its statistics and declares its writes."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization, _sizes

OPS = {"aten::_native_batch_norm_legit"}


class SimpleNativeBatchNormLegitModule(torch.nn.Module):
    def __init__(self, training=True, momentum=0.1, eps=1e-5):
        super().__init__()
        self.training, self.momentum, self.eps = training, momentum, eps

    def forward(self, x, mean, variance, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        results = torch.ops.aten._native_batch_norm_legit(
            x, weight, bias, mean, variance, self.training, self.momentum, self.eps
        )
        # Outside training the statistics are placeholders, whose shape depends on the device.
        return list(results) if self.training else [results[0]]


class NoStatisticsModule(torch.nn.Module):
    def forward(self, x, weight, bias):
        return torch.ops.aten._native_batch_norm_legit(x, weight, bias, True, 0.1, 0.2)


class TestNativeBatchNormLegit(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeBatchNormLegitModule(),
            (torch.randn(_normalization.IMAGE), *_normalization.running(6), *_normalization.affine(6)),
            OPS,
        )

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(momentum=0.3, eps=0.2),
            torch.randn(shape),
            *_normalization.running(6),
            *_normalization.affine(6),
            fusible_ops=OPS,
        )

    def test_outside_training(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(training=False, eps=0.2),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            *_normalization.affine(6),
            fusible_ops=OPS,
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            torch.randn(6),
            fusible_ops=OPS,
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            fusible_ops=OPS,
        )

    @utils.each(_normalization.values(*_normalization.IMAGE))
    def test_input(self, x):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(), x, *_normalization.running(6), fusible_ops=OPS
        )

    @utils.each(
        inputs.only(_normalization.values(*_normalization.IMAGE), "nan", "large_mean", "sliced"),
        plain=lambda: torch.randn(_normalization.IMAGE),
    )
    def test_no_running_statistics(self, x):
        utils.compare_tracing_methods(NoStatisticsModule(), x, *_normalization.affine(6), fusible_ops=OPS)

    def test_infinite_bias(self):
        utils.compare_tracing_methods(
            NoStatisticsModule(), torch.randn(_normalization.IMAGE), *_normalization.infinite_bias(6), fusible_ops=OPS
        )

    def test_empty_batch_outside_training(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(training=False),
            torch.randn(0, 6, 5),
            *_normalization.running(6),
            fusible_ops=OPS,
        )

    @utils.each(_normalization.CHANNEL_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitModule(**settings),
            x,
            *_normalization.running(x.size(1)),
            *affine,
            fusible_ops=OPS,
        )

    @utils.each(_sizes.images(2, _normalization.statistics_and_affine_for))
    def test_sizes(self, *tensors):
        utils.compare_traced(SimpleNativeBatchNormLegitModule(), *tensors, fusible_ops=OPS)
