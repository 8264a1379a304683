"""aten::atan2: the angle of a point, in all four quadrants."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::atan2"}


class SimpleAtan2Module(torch.nn.Module):
    def forward(self, x, y):
        return torch.atan2(x, y)


class OutAtan2Module(torch.nn.Module):
    def forward(self, x, y, out):
        return torch.atan2(x, y, out=out)


class TestAtan2(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAtan2Module(), pointwise.plain_pair(), OPS)

    @utils.each(pointwise.BINARY, inputs.PROMOTION, integers=lambda: pointwise.all_pairs(pointwise.whole(-2, 2)))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleAtan2Module(), x, y, fusible_ops=OPS)

    def test_out(self):
        utils.compare_tracing_methods(OutAtan2Module(), *pointwise.plain_pair(), torch.zeros(3, TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleAtan2Module(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleAtan2Module(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleAtan2Module(), x, y, fusible_ops=OPS)
