"""aten::log."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::log"}


class SimpleLogModule(torch.nn.Module):
    def forward(self, x):
        return torch.log(x)


class InPlaceLogModule(torch.nn.Module):
    def forward(self, x):
        return x.log_()


class TestLog(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLogModule(), pointwise.between(0.1, 9), OPS)

    @utils.each(pointwise.LOGARITHM)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLogModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceLogModule(), pointwise.between(0.1, 9), fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLogModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLogModule(), x, fusible_ops=OPS)
