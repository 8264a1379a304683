"""aten::reflection_pad2d: mirrors the last two dimensions, without repeating the edge."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::reflection_pad2d"}


class SimpleReflectionPad2dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.reflection_pad2d(x, self.amounts)


class TestReflectionPad2d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReflectionPad2dModule, OPS, **_spaces.padding(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReflectionPad2dModule(_padding.uneven(2)), torch.randn(_padding.shape(2)), OPS)

    @utils.each(_padding.amounts(2))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReflectionPad2dModule(amounts), torch.randn(_padding.shape(2)), fusible_ops=OPS
        )

    @utils.each(_padding.images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReflectionPad2dModule(_padding.uneven(2)), x, fusible_ops=OPS)

    def test_rejects_padding_as_long_as_the_axis(self):
        utils.compare_tracing_methods_error(
            SimpleReflectionPad2dModule((11, 0, 1, 1)), torch.randn(_padding.shape(2)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReflectionPad2dModule((1, 1, 0, 1)), x, fusible_ops=OPS)
