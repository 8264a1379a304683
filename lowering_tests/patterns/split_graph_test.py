"""A blocklisted op in the middle: values of every kind must cross from one lowered group to the next."""

import torch

from lowering_tests import utils

OPS = {"aten::mul", "aten::add"}


class ChainModule(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(torch.sin(x * 2) + 1) * 3


class SkipModule(torch.nn.Module):
    def forward(self, x):
        doubled = x * 2
        return torch.sin(doubled) + doubled + x, doubled


class StridedModule(torch.nn.Module):
    def forward(self, x):
        return (x * 2).t() + 1


class TwoResultsModule(torch.nn.Module):
    def forward(self, x):
        values, indices = torch.max(x * 2, 1)
        return values + indices


class WriteModule(torch.nn.Module):
    def forward(self, x):
        doubled = x * 2
        before = doubled + 1
        doubled.sin_()
        return before + doubled


class TestSplitGraph(utils.LoweringTestCase):
    @utils.each(
        ordinary=(ChainModule, {"sin"}, 2),
        split_twice=(ChainModule, {"sin", "tanh"}, 3),
        value_skips_the_split=(SkipModule, {"sin"}, 2),
        strided_value=(StridedModule, {"t"}, 2),
        two_results=(TwoResultsModule, {"max"}, 2),
        write_in_eager=(WriteModule, {"sin"}, 2),
    )
    def test_split(self, module_class, blocklist, groups):
        utils.compare_tracing_methods(
            module_class(), torch.randn(4, 5), fusible_ops=OPS, fusion_blocklist=blocklist, expected_groups=groups
        )
