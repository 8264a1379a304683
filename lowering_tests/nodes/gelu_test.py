"""aten::gelu: x times the normal distribution function, exact or by tanh."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::gelu"}

# At infinity PyTorch's own answer depends on which of its kernels runs.
CASES = {**inputs.without(pointwise.UNARY, "infinity"), **pointwise.SWEEP}


class SimpleGeluModule(torch.nn.Module):
    def __init__(self, approximate="none"):
        super().__init__()
        self.approximate = approximate

    def forward(self, x):
        return F.gelu(x, approximate=self.approximate)


class TestGelu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleGeluModule(), pointwise.plain(), OPS)

    @utils.each(CASES)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleGeluModule(), x, fusible_ops=OPS)

    @utils.each(inputs.only(CASES, "sweep", "nan", "large", "small", "strided", "float64"))
    def test_tanh(self, x):
        utils.compare_tracing_methods(SimpleGeluModule("tanh"), x, fusible_ops=OPS)

    def test_unknown_approximation(self):
        utils.compare_tracing_methods_error(SimpleGeluModule("sigmoid"), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleGeluModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleGeluModule(), x, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.alike(_sizes.spread), *_sizes.FAST_PATHS))
    def test_sizes_with_tanh(self, x):
        utils.compare_traced(SimpleGeluModule("tanh"), x, fusible_ops=OPS)
