"""aten::log_sigmoid: log(1 / (1 + exp(-x))), which overflows and cancels if it is computed as written."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::log_sigmoid"}


class SimpleLogSigmoidModule(torch.nn.Module):
    def forward(self, x):
        return F.logsigmoid(x)


class TestLogSigmoid(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLogSigmoidModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP, inputs.PERMUTED, positive_tail=lambda: torch.linspace(12, 60, TAIL))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLogSigmoidModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLogSigmoidModule(), x, fusible_ops=OPS)
