"""aten::reflection_pad3d: mirrors the last three dimensions, without repeating the edge."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::reflection_pad3d"}


class SimpleReflectionPad3dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.reflection_pad3d(x, self.amounts)


class TestReflectionPad3d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReflectionPad3dModule, OPS, **_spaces.padding(3))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReflectionPad3dModule(_padding.uneven(3)), torch.randn(_padding.shape(3)), OPS)

    @utils.each(_padding.amounts(3))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReflectionPad3dModule(amounts), torch.randn(_padding.shape(3)), fusible_ops=OPS
        )

    @utils.each(_padding.images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReflectionPad3dModule(_padding.uneven(3)), x, fusible_ops=OPS)

    def test_rejects_padding_as_long_as_the_axis(self):
        utils.compare_tracing_methods_error(
            SimpleReflectionPad3dModule((11, 0, 1, 1, 1, 1)), torch.randn(_padding.shape(3)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(3))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReflectionPad3dModule((1, 1, 0, 1, 1, 0)), x, fusible_ops=OPS)
