"""aten::group_norm: normalises each group of channels of each sample."""

import math

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _normalization, _sizes, _spaces

OPS = {"aten::group_norm"}


class SimpleGroupNormModule(torch.nn.Module):
    def __init__(self, groups, eps=1e-5):
        super().__init__()
        self.groups, self.eps = groups, eps

    def forward(self, x, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        return torch.group_norm(x, self.groups, weight, bias, self.eps)


class TestGroupNorm(utils.LoweringTestCase):
    scan_groups = scan.Scan(
        SimpleGroupNormModule,
        OPS,
        x=_spaces.features(),
        groups=lambda x: [count for count in range(1, 6) if x.shape[1] % count == 0],
        weight=_spaces.per_channel,
        bias=_spaces.per_channel,
        eps=_spaces.EPS,
        dynamic=_spaces.sometimes({"x": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleGroupNormModule(3), (torch.randn(_normalization.IMAGE), *_normalization.affine(6)), OPS
        )

    def test_ordinary_parameters(self):
        utils.compare_tracing_methods(
            _normalization.trained(torch.nn.GroupNorm(3, 6)), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    @utils.each(one=1, two=2, one_per_channel=6)
    def test_groups(self, groups):
        utils.compare_tracing_methods(
            SimpleGroupNormModule(groups), torch.randn(_normalization.IMAGE), *_normalization.affine(6), fusible_ops=OPS
        )

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleGroupNormModule(2, eps=0.3), torch.randn(shape), *_normalization.affine(6), fusible_ops=OPS
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleGroupNormModule(3), torch.randn(_normalization.IMAGE), torch.randn(6), fusible_ops=OPS
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(SimpleGroupNormModule(3), torch.randn(_normalization.IMAGE), fusible_ops=OPS)

    @utils.each(_normalization.values(*_normalization.IMAGE), _normalization.edge_values(*_normalization.IMAGE))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleGroupNormModule(3), x, *_normalization.affine(6), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimpleGroupNormModule(3), torch.randn(2, 3, 7, 9), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_bias_only(self):
        layer = _normalization.trained(torch.nn.GroupNorm(3, 6))
        layer.weight = None
        utils.compare_tracing_methods(layer, torch.randn(_normalization.IMAGE), fusible_ops=OPS)

    def test_rejects_groups_that_do_not_divide(self):
        utils.compare_tracing_methods_error(
            SimpleGroupNormModule(4), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    @utils.each(_normalization.CHANNEL_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleGroupNormModule(3, **settings), x, *affine, fusible_ops=OPS)

    @utils.each(_sizes.images(2, _normalization.affine_for), _sizes.planes(2, _normalization.affine_for))
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleGroupNormModule(math.gcd(x.shape[1], 8)), x, weight, bias, fusible_ops=OPS)
