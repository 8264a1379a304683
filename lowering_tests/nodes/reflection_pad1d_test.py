"""aten::reflection_pad1d: mirrors the last dimension, without repeating the edge."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::reflection_pad1d"}


class SimpleReflectionPad1dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.reflection_pad1d(x, self.amounts)


class TestReflectionPad1d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReflectionPad1dModule, OPS, **_spaces.padding(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReflectionPad1dModule(_padding.uneven(1)), torch.randn(_padding.shape(1)), OPS)

    @utils.each(_padding.amounts(1))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReflectionPad1dModule(amounts), torch.randn(_padding.shape(1)), fusible_ops=OPS
        )

    @utils.each(_padding.images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReflectionPad1dModule(_padding.uneven(1)), x, fusible_ops=OPS)

    def test_rejects_padding_as_long_as_the_axis(self):
        utils.compare_tracing_methods_error(
            SimpleReflectionPad1dModule((11, 0)), torch.randn(_padding.shape(1)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReflectionPad1dModule((1, 1)), x, fusible_ops=OPS)
