"""aten::minimum: NaN in either operand gives NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::minimum"}


class SimpleMinimumModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.minimum(x, y)


class TestMinimum(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMinimumModule(), pointwise.plain_pair(), OPS)

    @utils.each(pointwise.EXTREMUM)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleMinimumModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleMinimumModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleMinimumModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleMinimumModule(), x, y, fusible_ops=OPS)
