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
