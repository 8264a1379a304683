"""aten::maximum: NaN in either operand gives NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::maximum"}


class SimpleMaximumModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.maximum(x, y)


class TestMaximum(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMaximumModule(), pointwise.plain_pair(), OPS)

    @utils.each(pointwise.EXTREMUM)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleMaximumModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleMaximumModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleMaximumModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleMaximumModule(), x, y, fusible_ops=OPS)
