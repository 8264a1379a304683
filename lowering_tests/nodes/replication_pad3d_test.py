"""aten::replication_pad3d: repeats the edges of the last three dimensions."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::replication_pad3d"}


class SimpleReplicationPad3dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.replication_pad3d(x, self.amounts)


class TestReplicationPad3d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReplicationPad3dModule, OPS, **_spaces.padding(3))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleReplicationPad3dModule(_padding.uneven(3)), torch.randn(_padding.shape(3)), OPS
        )

    @utils.each(_padding.amounts(3), longer_than_the_axis=((9, 15, 1, 1, 1, 1),))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReplicationPad3dModule(amounts), torch.randn(_padding.shape(3)), fusible_ops=OPS
        )

    @utils.each(_padding.images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReplicationPad3dModule(_padding.uneven(3)), x, fusible_ops=OPS)

    def test_rejects_cropping_everything(self):
        utils.compare_tracing_methods_error(
            SimpleReplicationPad3dModule((-4, -4, -3, -3, -3, -3)), torch.randn(_padding.shape(3)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(3))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReplicationPad3dModule((1, 1, 0, 1, 1, 0)), x, fusible_ops=OPS)
