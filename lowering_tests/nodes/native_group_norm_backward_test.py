"""aten::native_group_norm_backward: the gradients of group_norm's input, weight and bias."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization

OPS = {"aten::native_group_norm_backward"}


class SimpleNativeGroupNormBackwardModule(torch.nn.Module):
    def __init__(self, groups, output_mask=(True, True, True)):
        super().__init__()
        self.groups, self.output_mask = groups, output_mask
        self.wanted = [index for index in range(3) if output_mask[index]]

    def forward(self, gradient, x, mean, rstd, weight: torch.Tensor | None = None):
        batch, channels = x.size(0), x.size(1)
        places = x.numel() // (batch * channels)
        gradients = list(
            torch.ops.aten.native_group_norm_backward(
                gradient, x, mean, rstd, weight, batch, channels, places, self.groups, self.output_mask
            )
        )
        return [gradients[index] for index in self.wanted]


def saved(x, groups):
    """A gradient, and what the forward pass keeps. The large eps tells saved statistics from recomputed ones."""
    _, mean, rstd = torch.native_group_norm(x, None, None, len(x), 6, x[0, 0].numel(), groups, 0.3)
    return torch.randn_like(x), x, mean, rstd, torch.randn(6)


class TestNativeGroupNormBackward(utils.LoweringTestCase):
    """Scripted, because tracing cannot record `output_mask`."""

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeGroupNormBackwardModule(3), saved(torch.randn(_normalization.IMAGE), 3), OPS, scripted=True
        )

    @utils.each(one=1, one_per_channel=6)
    def test_groups(self, groups):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormBackwardModule(groups),
            *saved(torch.randn(_normalization.IMAGE), groups),
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(_normalization.RANKS)
    def test_rank(self, shape):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormBackwardModule(2), *saved(torch.randn(shape), 2), fusible_ops=OPS, scripted=True
        )

    @utils.each(_normalization.OUTPUT_MASKS)
    def test_only(self, output_mask):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormBackwardModule(3, output_mask),
            *saved(torch.randn(_normalization.IMAGE), 3),
            fusible_ops=OPS,
            scripted=True,
        )

    def test_no_weight(self):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormBackwardModule(3, (True, False, False)),
            *saved(torch.randn(_normalization.IMAGE), 3)[:4],
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(inputs.only(_normalization.values(*_normalization.IMAGE), "nan", "channels_last"))
    def test_input(self, x):
        utils.compare_tracing_methods(
            SimpleNativeGroupNormBackwardModule(3), *saved(x, 3), fusible_ops=OPS, scripted=True
        )

    def test_infinite_gradient_reaches_the_bias(self):
        module = SimpleNativeGroupNormBackwardModule(3, (False, False, True))
        gradient, *kept = saved(torch.randn(_normalization.IMAGE), 3)
        utils.compare_tracing_methods(
            module, inputs.planted(inputs.INF, *gradient.shape), *kept, fusible_ops=OPS, scripted=True
        )

    def test_rejects_statistics_of_other_groups(self):
        utils.compare_tracing_methods_error(
            SimpleNativeGroupNormBackwardModule(3), *saved(torch.randn(_normalization.IMAGE), 2), fusible_ops=OPS
        )
