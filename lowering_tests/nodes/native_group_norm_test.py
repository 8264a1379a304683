"""aten::native_group_norm: group_norm that also returns the mean and 1 / standard deviation."""

import math

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization, _sizes

OPS = {"aten::native_group_norm"}


class SimpleNativeGroupNormModule(torch.nn.Module):
    def __init__(self, groups, eps=1e-5):
        super().__init__()
        self.groups, self.eps = groups, eps

    def forward(self, x, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        batch, channels = x.size(0), x.size(1)
        places = x.numel() // (batch * channels)
        return torch.native_group_norm(x, weight, bias, batch, channels, places, self.groups, self.eps)


class TestNativeGroupNorm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeGroupNormModule(3), (torch.randn(_normalization.IMAGE), *_normalization.affine(6)), OPS
        )

    @utils.each(one=1, two=2, one_per_channel=6)
    def test_groups(self, groups):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormModule(groups),
            torch.randn(_normalization.IMAGE),
            *_normalization.affine(6),
            fusible_ops=OPS,
        )

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormModule(2, eps=0.3), torch.randn(shape), *_normalization.affine(6), fusible_ops=OPS
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormModule(3), torch.randn(_normalization.IMAGE), torch.randn(6), fusible_ops=OPS
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormModule(3), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    @utils.each(inputs.without(_normalization.values(*_normalization.IMAGE), "sliced"))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleNativeGroupNormModule(3), x, *_normalization.affine(6), fusible_ops=OPS)

    def test_infinite_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormModule(3),
            torch.randn(_normalization.IMAGE),
            *_normalization.infinite_bias(6),
            fusible_ops=OPS,
        )

    def test_rejects_groups_that_do_not_divide(self):
        utils.compare_tracing_methods_error(
            SimpleNativeGroupNormModule(4), torch.randn(_normalization.IMAGE), fusible_ops=OPS
        )

    # Unlike `group_norm`, this op takes no transposed input, and eager ignores the strides of its weight.
    @utils.each(
        inputs.without(_normalization.CHANNEL_BLOCKS, "transposed", "channels_last_with_sliced_weight_and_eps"),
        channels_last_with_weight_and_eps=lambda: {
            "x": inputs.channels_last(2, 18, 2, 3, 5),
            "affine": (torch.randn(18),),
            "eps": 0.3,
        },
    )
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleNativeGroupNormModule(3, **settings), x, *affine, fusible_ops=OPS)

    @utils.each(
        inputs.without(
            _sizes.images(2, _normalization.affine_for),
            "rows_with_gaps",
            "dense_with_strided",
            "whole_tiles_transposed",
        ),
        _sizes.planes(2, _normalization.affine_for),
    )
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleNativeGroupNormModule(math.gcd(x.shape[1], 8)), x, weight, bias, fusible_ops=OPS)
