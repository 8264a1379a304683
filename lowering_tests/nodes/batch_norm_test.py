"""aten::batch_norm: normalises each channel, by running statistics or, in training, by the batch's own."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _normalization, _sizes, _spaces

OPS = {"aten::batch_norm"}


class SimpleBatchNormModule(torch.nn.Module):
    def __init__(self, training=False, momentum=0.1, eps=1e-5):
        super().__init__()
        self.training, self.momentum, self.eps = training, momentum, eps

    def forward(
        self,
        x,
        mean: torch.Tensor | None = None,
        variance: torch.Tensor | None = None,
        weight: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
    ):
        return F.batch_norm(x, mean, variance, weight, bias, self.training, self.momentum, self.eps)


def channels():
    return *_normalization.running(6), *_normalization.affine(6)


class TestBatchNorm(utils.LoweringTestCase):
    scan_statistics = scan.Scan(
        SimpleBatchNormModule,
        OPS,
        x=_spaces.features(),
        **_spaces.running_statistics(),
        training=lambda mean: [False, True] if mean else True,
        weight=_spaces.per_channel,
        bias=_spaces.per_channel,
        eps=_spaces.EPS,
        dynamic=_spaces.sometimes({"x": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleBatchNormModule(), (torch.randn(_normalization.IMAGE), *channels()), OPS)

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            _normalization.trained(torch.nn.BatchNorm2d(6)).eval(), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    @utils.each(
        features=lambda: (torch.nn.BatchNorm1d(6, eps=0.3), torch.randn(9, 6)),
        sequence=lambda: (torch.nn.BatchNorm1d(6, affine=False), torch.randn(2, 6, 6)),
        volume=lambda: (torch.nn.BatchNorm3d(6), torch.randn(2, 6, 3, 4, 5)),
        untracked=lambda: (torch.nn.BatchNorm2d(6, track_running_stats=False), torch.randn(_normalization.IMAGE)),
    )
    def test_parameters(self, layer, x):
        utils.compare_tracing_methods(_normalization.trained(layer).eval(), x, fusible_ops=OPS)

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(SimpleBatchNormModule(eps=0.3), torch.randn(shape), *channels(), fusible_ops=OPS)

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(),
            torch.randn(_normalization.IMAGE),
            *_normalization.running(6),
            torch.randn(6),
            fusible_ops=OPS,
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(), torch.randn(_normalization.IMAGE), *_normalization.running(6), fusible_ops=OPS
        )

    @utils.each(
        inputs.only(_normalization.values(*_normalization.IMAGE), "nan", "sliced", "channels_last"),
        _normalization.edge_values(*_normalization.IMAGE),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleBatchNormModule(), x, *channels(), fusible_ops=OPS)

    def test_running_variance_near_eps(self):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(),
            torch.randn(_normalization.IMAGE),
            torch.randn(6),
            torch.arange(6) * 1e-6,
            fusible_ops=OPS,
        )

    @utils.each(_normalization.RANKS)
    def test_training_updates_running_statistics(self, shape):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(True, momentum=0.3, eps=0.2), torch.randn(shape), *channels(), fusible_ops=OPS
        )

    @utils.each(_normalization.values(*_normalization.IMAGE))
    def test_training_input(self, x):
        utils.compare_tracing_methods(SimpleBatchNormModule(training=True), x, fusible_ops=OPS)

    def test_training_with_default_momentum(self):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(training=True), torch.randn(_normalization.IMAGE), *channels(), fusible_ops=OPS
        )

    def test_bias_only(self):
        layer = _normalization.trained(torch.nn.BatchNorm2d(6)).eval()
        layer.weight = None
        utils.compare_tracing_methods(layer, torch.randn(_normalization.IMAGE), fusible_ops=OPS)

    def test_rejects_wrong_channels(self):
        utils.compare_tracing_methods_error(SimpleBatchNormModule(), torch.randn(2, 5, 4), *channels(), fusible_ops=OPS)

    @utils.each(_normalization.CHANNEL_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(
            SimpleBatchNormModule(**settings), x, *_normalization.running(x.size(1)), *affine, fusible_ops=OPS
        )

    @utils.each(_sizes.images(2, _normalization.statistics_and_affine_for))
    def test_sizes(self, *tensors):
        utils.compare_traced(SimpleBatchNormModule(), *tensors, fusible_ops=OPS)

    @utils.each(
        _sizes.images(2, _normalization.statistics_and_affine_for),
        _sizes.planes(2, _normalization.statistics_and_affine_for),
    )
    def test_sizes_in_training(self, *tensors):
        utils.compare_traced(SimpleBatchNormModule(training=True), *tensors, fusible_ops=OPS)
