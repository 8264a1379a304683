"""aten::replication_pad1d: repeats the edges of the last dimension."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::replication_pad1d"}


class SimpleReplicationPad1dModule(torch.nn.Module):
    def __init__(self, amounts):
        super().__init__()
        self.amounts = amounts

    def forward(self, x):
        return torch.ops.aten.replication_pad1d(x, self.amounts)


class TestReplicationPad1d(utils.LoweringTestCase):
    scan_amounts = scan.Scan(SimpleReplicationPad1dModule, OPS, **_spaces.padding(1))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleReplicationPad1dModule(_padding.uneven(1)), torch.randn(_padding.shape(1)), OPS
        )

    @utils.each(_padding.amounts(1), longer_than_the_axis=((9, 15),))
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleReplicationPad1dModule(amounts), torch.randn(_padding.shape(1)), fusible_ops=OPS
        )

    @utils.each(_padding.images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReplicationPad1dModule(_padding.uneven(1)), x, fusible_ops=OPS)

    def test_rejects_cropping_everything(self):
        utils.compare_tracing_methods_error(
            SimpleReplicationPad1dModule((-6, -6)), torch.randn(_padding.shape(1)), fusible_ops=OPS
        )

    @utils.each(_sizes.images(1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReplicationPad1dModule((1, 1)), x, fusible_ops=OPS)
