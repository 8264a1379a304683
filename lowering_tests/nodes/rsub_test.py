"""aten::rsub: y - alpha * x."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::rsub"}


class SimpleRsubModule(torch.nn.Module):
    def __init__(self, alpha=1):
        super().__init__()
        self.alpha = alpha

    def forward(self, x, y):
        return torch.rsub(x, y, alpha=self.alpha)


class ScalarRsubModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.rsub(x, self.scalar)


class ScalarOverloadRsubModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.rsub.Scalar(x, 1.5, -3)


class TestRsub(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRsubModule(), pointwise.plain_pair(), OPS)

    @utils.each(
        pointwise.BINARY,
        inputs.only(pointwise.ARITHMETIC, "uint8", "int64_past_2_53", "int_with_float"),
        float16=lambda: tuple(x.half() for x in pointwise.plain_pair()),
    )
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleRsubModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarRsubModule(scalar), x, fusible_ops=OPS)

    @utils.each(pointwise.ALPHAS)
    def test_alpha(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleRsubModule(alpha), x, y, fusible_ops=OPS)

    def test_scalar_overload(self):
        utils.compare_tracing_methods(ScalarOverloadRsubModule(), pointwise.plain(), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleRsubModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleRsubModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.PAIRED_ALPHAS)
    def test_paired(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleRsubModule(alpha), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleRsubModule(), x, y, fusible_ops=OPS)
