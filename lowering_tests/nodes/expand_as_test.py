"""aten::expand_as: broadcasts to the shape of another tensor, whose values and type play no part."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape

OPS = {"aten::expand_as"}


class SimpleExpandAsModule(torch.nn.Module):
    def forward(self, x, other):
        return x.expand_as(other)


class TestExpandAs(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleExpandAsModule(), (torch.randn(3, 1, 19), torch.randn(3, 4, 19)), OPS)

    @utils.each(_shape.moved(3, 1, 5), zero_dim=lambda: torch.randn(()))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleExpandAsModule(), x, torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    @utils.each(
        nan=lambda: inputs.planted(inputs.NAN, 4, 3),
        double=lambda: torch.randn(4, 3).double(),
        empty=lambda: torch.randn(0, 3),
    )
    def test_other(self, other):
        utils.compare_tracing_methods(SimpleExpandAsModule(), torch.randn(1, 3), other, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [None, utils.Shapes(min=(1, 5), max=(6, 5))]
        utils.compare_tracing_methods(
            SimpleExpandAsModule(), torch.randn(1, 5), torch.randn(3, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_stays_zero_dim(self):
        utils.compare_tracing_methods(SimpleExpandAsModule(), torch.randn(()), torch.randn(()), fusible_ops=OPS)

    def test_rejects_a_smaller_shape(self):
        utils.compare_tracing_methods_error(
            SimpleExpandAsModule(), torch.randn(2, 3), torch.randn(1, 3), fusible_ops=OPS
        )
