"""Layer norm written out, and near misses that a pattern matcher must leave alone."""

import torch

from lowering_tests import utils

OPS = {"aten::mean", "aten::sub", "aten::pow", "aten::add", "aten::sqrt", "aten::div", "aten::mul"}


class WrittenOutNormModule(torch.nn.Module):
    def __init__(self, mean_dim=-1, variance_dim=-1, power=2.0, eps=1e-5, centres=True):
        super().__init__()
        self.mean_dim, self.variance_dim, self.centres = mean_dim, variance_dim, centres
        self.power, self.eps, self.weight = power, eps, torch.nn.Parameter(torch.randn(6))

    def forward(self, x):
        centred = x - x.mean(self.mean_dim, keepdim=True)
        variance = centred.pow(self.power).mean(self.variance_dim, keepdim=True)
        return (centred if self.centres else x) / torch.sqrt(variance + self.eps) * self.weight


class ScaleAndShiftModule(torch.nn.Module):
    def __init__(self, size, keepdim=True, power=2, centres=True):
        super().__init__()
        self.keepdim, self.power, self.centres = keepdim, power, centres
        self.weight, self.bias = torch.nn.Parameter(torch.randn(size)), torch.nn.Parameter(torch.randn(size))

    def forward(self, x):
        if self.centres:
            x = x - x.mean(-1, keepdim=self.keepdim)
        return x / (x.pow(self.power).mean(-1, keepdim=self.keepdim) + 1e-3).sqrt() * self.weight + self.bias


class TestWrittenOutNorm(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        middle_dimension={"mean_dim": 1, "variance_dim": 1, "eps": 0.5},
        dimensions_differ={"variance_dim": 1},
        fourth_power={"power": 4.0},
        numerator_is_not_centred={"centres": False},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(WrittenOutNormModule(**settings), torch.randn(2, 6, 6) + 1, fusible_ops=OPS)

    @utils.each(
        plain={"shape": (3, 3)},
        means_drop_their_axis={"shape": (3, 3), "keepdim": False},
        rms_mean_drops_its_axis={"shape": (3, 3), "keepdim": False, "centres": False},
        zeroth_power={"shape": (4, 4, 4), "power": 0},
    )
    def test_scale_and_shift(self, shape, **settings):
        module = ScaleAndShiftModule(shape[-1], **settings)
        utils.compare_tracing_methods(module, torch.randn(shape), fusible_ops={"mean", "div", "mul"})
