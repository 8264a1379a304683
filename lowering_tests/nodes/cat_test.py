"""aten::cat: joins tensors along an existing dimension."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::cat"}


class SimpleCatModule(torch.nn.Module):
    def __init__(self, dim=0):
        super().__init__()
        self.dim = dim

    def forward(self, a, b):
        return torch.cat([a, b], self.dim)


class SimpleCatManyModule(torch.nn.Module):
    def forward(self, a, b, c):
        return torch.cat([a, b, c, a, b], 1)


class SimpleCatSingleModule(torch.nn.Module):
    def forward(self, x):
        return torch.cat([x])


class TestCat(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCatModule(1), (torch.randn(2, 3, 19), torch.randn(2, 5, 19)), OPS)

    @utils.each(_shape.with_source((2, 3, 4, 5), (2, 1, 4, 5)))
    def test_input(self, a, b):
        utils.compare_tracing_methods(SimpleCatModule(1), a, b, fusible_ops=OPS)

    @utils.each(first=0, last=2, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleCatModule(dim), torch.randn(2, 3, 4), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(inputs.without(inputs.PROMOTION, "zero_dim_double_does_not_widen"))
    def test_promotion(self, a, b):
        utils.compare_tracing_methods(SimpleCatModule(), a, b, fusible_ops=OPS)

    @utils.each(piece=((2, 0), (2, 3)), result=((0, 2), (0, 3)), vector_joins_any_shape=((0,), (2, 3)))
    def test_empty(self, first, second):
        utils.compare_tracing_methods(SimpleCatModule(1), torch.randn(first), torch.randn(second), fusible_ops=OPS)

    def test_many_with_repeats(self):
        utils.compare_tracing_methods(
            SimpleCatManyModule(), torch.randn(2, 1), torch.randn(2, 3), torch.randn(2, 2), fusible_ops=OPS
        )

    def test_single(self):
        utils.compare_tracing_methods(SimpleCatSingleModule(), torch.randn(2, 3), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(2, 1), max=(2, 9)), utils.Shapes(min=(2, 2), max=(2, 5))]
        utils.compare_tracing_methods(
            SimpleCatModule(1), torch.randn(2, 3), torch.randn(2, 4), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(other_sizes_that_differ=((2, 3), (2, 1)), zero_dim=((), ()))
    def test_rejects(self, first, second):
        utils.compare_tracing_methods_error(SimpleCatModule(), torch.randn(first), torch.randn(second), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn, torch.randn, millions=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleCatModule(1), x, y, fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn, torch.randn))
    def test_sizes_in_the_first_dim(self, x, y):
        utils.compare_traced(SimpleCatModule(0), x, y, fusible_ops=OPS)
