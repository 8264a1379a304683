"""aten::_native_batch_norm_legit_no_training: the Core ATen form of batch_norm in eval mode."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization, _sizes

OPS = {"aten::_native_batch_norm_legit_no_training"}


class SimpleNativeBatchNormLegitNoTrainingModule(torch.nn.Module):
    def __init__(self, eps=1e-5):
        super().__init__()
        self.eps = eps

    def forward(self, x, mean, variance, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        # The other two results are placeholders, whose shape depends on the device.
        return torch.ops.aten._native_batch_norm_legit_no_training(x, weight, bias, mean, variance, 0.1, self.eps)[0]


class TestNativeBatchNormLegitNoTraining(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeBatchNormLegitNoTrainingModule(),
            (torch.randn(_normalization.IMAGE), *_normalization.running(6), *_normalization.affine(6)),
            OPS,
        )

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(eps=0.3),
            torch.randn(shape),
            *_normalization.running(6),
            *_normalization.affine(6),
            fusible_ops=OPS,
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            torch.randn(6),
            fusible_ops=OPS,
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            fusible_ops=OPS,
        )

    @utils.each(
        inputs.without(inputs.floats(*_normalization.IMAGE), "ordinary"), empty_batch=lambda: torch.randn(0, 6, 5)
    )
    def test_input(self, x):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(),
            x,
            *_normalization.running(6),
            *_normalization.affine(6),
            fusible_ops=OPS,
        )

    def test_running_variance_near_eps(self):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(),
            torch.randn(_normalization.IMAGE),
            torch.randn(6),
            torch.arange(6) * 1e-6,
            fusible_ops=OPS,
        )

    @utils.each(_normalization.CHANNEL_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(
            SimpleNativeBatchNormLegitNoTrainingModule(**settings),
            x,
            *_normalization.running(x.size(1)),
            *affine,
            fusible_ops=OPS,
        )

    @utils.each(_sizes.images(2, _normalization.statistics_and_affine_for))
    def test_sizes(self, *tensors):
        utils.compare_traced(SimpleNativeBatchNormLegitNoTrainingModule(), *tensors, fusible_ops=OPS)
