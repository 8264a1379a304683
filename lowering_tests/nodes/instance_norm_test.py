"""aten::instance_norm: normalises each channel of each sample on its own."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _normalization, _sizes, _spaces

OPS = {"aten::instance_norm"}


class SimpleInstanceNormModule(torch.nn.Module):
    def __init__(self, use_input_stats=True, momentum=0.1, eps=1e-5):
        super().__init__()
        self.use_input_stats, self.momentum, self.eps = use_input_stats, momentum, eps

    def forward(
        self,
        x,
        weight: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
        mean: torch.Tensor | None = None,
        variance: torch.Tensor | None = None,
    ):
        return F.instance_norm(x, mean, variance, weight, bias, self.use_input_stats, self.momentum, self.eps)


class TestInstanceNorm(utils.LoweringTestCase):
    scan_statistics = scan.Scan(
        SimpleInstanceNormModule,
        OPS,
        x=_spaces.features(ranks=(3, 4, 5)),
        **_spaces.running_statistics(),
        use_input_stats=lambda mean: [True, False] if mean else True,
        weight=_spaces.per_channel,
        bias=_spaces.per_channel,
        eps=_spaces.EPS,
        dynamic=_spaces.sometimes({"x": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleInstanceNormModule(), (torch.randn(_normalization.IMAGE), *_normalization.affine(6)), OPS
        )

    @utils.each(own_statistics=False, running_statistics=True)
    def test_parameters(self, tracked):
        layer = torch.nn.InstanceNorm2d(6, affine=True, track_running_stats=tracked)
        utils.compare_tracing_methods(
            _normalization.trained(layer).eval(), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    @utils.each(sequence=((2, 6, inputs.TAIL),), volume=((2, 6, 3, 4, 5),))
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleInstanceNormModule(eps=0.3), torch.randn(shape), *_normalization.affine(6), fusible_ops=OPS
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleInstanceNormModule(), torch.randn(_normalization.IMAGE), torch.randn(6), fusible_ops=OPS
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(SimpleInstanceNormModule(), torch.randn(_normalization.IMAGE), fusible_ops=OPS)

    @utils.each(updated={"momentum": 0.3}, used={"use_input_stats": False, "eps": 0.2})
    def test_running_statistics(self, **settings):
        utils.compare_tracing_methods(
            SimpleInstanceNormModule(**settings),
            torch.randn(_normalization.IMAGE),
            *_normalization.affine(6),
            *_normalization.running(6),
            fusible_ops=OPS,
        )

    @utils.each(
        _normalization.values(*_normalization.IMAGE),
        inputs.only(_normalization.edge_values(*_normalization.IMAGE), "infinity"),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleInstanceNormModule(), x, *_normalization.affine(6), fusible_ops=OPS)

    def test_empty_batch(self):
        utils.compare_tracing_methods(SimpleInstanceNormModule(), torch.randn(0, 6, 5), fusible_ops=OPS)

    def test_rejects_wrong_weight_size(self):
        utils.compare_tracing_methods_error(
            SimpleInstanceNormModule(), torch.randn(_normalization.IMAGE), *_normalization.affine(5), fusible_ops=OPS
        )

    @utils.each(_normalization.CHANNEL_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleInstanceNormModule(**settings), x, *affine, fusible_ops=OPS)

    @utils.each(_sizes.images(2, _normalization.affine_for), _sizes.planes(2, _normalization.affine_for))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleInstanceNormModule(), x, weight, bias, fusible_ops=OPS)
