"""aten::stack: joins tensors of one shape along a new dimension."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::stack"}


class SimpleStackModule(torch.nn.Module):
    def __init__(self, dim=0):
        super().__init__()
        self.dim = dim

    def forward(self, a, b):
        return torch.stack([a, b], self.dim)


class SimpleStackManyModule(torch.nn.Module):
    def forward(self, a, b, c):
        return torch.stack([a, b, c, a], 1)


class TestStack(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleStackModule(), (torch.randn(3, 19), torch.randn(3, 19)), OPS)

    @utils.each(
        _shape.with_source((3, 4), (3, 4)),
        inputs.without(inputs.PROMOTION, "zero_dim_double_does_not_widen"),
        empty=lambda: (torch.randn(2, 0), torch.randn(2, 0)),
    )
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleStackModule(1), a, b, fusible_ops=OPS)

    @utils.each(past_the_last=((3, 4), 2), negative=((3, 4), -1), equal_sizes=((2, 2), -2), of_zero_dim=((), 0))
    def test_dim(self, shape, dim):
        utils.compare_tracing_methods(SimpleStackModule(dim), torch.randn(shape), torch.randn(shape), fusible_ops=OPS)

    def test_many_with_repeats(self):
        utils.compare_tracing_methods(
            SimpleStackManyModule(), torch.randn(2, 3), torch.randn(2, 3), torch.randn(2, 3), fusible_ops=OPS
        )

    def test_rejects_shapes_that_differ(self):
        utils.compare_tracing_methods_error(SimpleStackModule(), torch.randn(2, 3), torch.randn(1, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn, torch.randn))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleStackModule(1), x, y, fusible_ops=OPS)
