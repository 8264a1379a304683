"""aten::replication_pad2d: repeats the edges of the last two dimensions."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::replication_pad2d"}


class SimpleReplicationPad2dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.replication_pad2d(x, self.amounts)


class TestReplicationPad2d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReplicationPad2dModule, OPS, **_spaces.padding(2))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleReplicationPad2dModule(_padding.uneven(2)), torch.randn(_padding.shape(2)), OPS
        )

    @utils.each(_padding.amounts(2), longer_than_the_axis=((9, 15, 1, 1),))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReplicationPad2dModule(amounts), torch.randn(_padding.shape(2)), fusible_ops=OPS
        )

    @utils.each(_padding.images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReplicationPad2dModule(_padding.uneven(2)), x, fusible_ops=OPS)

    def test_rejects_cropping_everything(self):
        utils.compare_tracing_methods_error(
            SimpleReplicationPad2dModule((-4, -4, -3, -3)), torch.randn(_padding.shape(2)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReplicationPad2dModule((1, 1, 0, 1)), x, fusible_ops=OPS)
