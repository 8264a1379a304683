"""aten::Int: a one-element tensor as a Python int, rounded toward zero."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::Int"}


class SimpleIntModule(torch.nn.Module):
    def forward(self, x):
        return int(x)


class OffsetIntModule(torch.nn.Module):
    def forward(self, x, y):
        return y + int(x)


class SizeIntModule(torch.nn.Module):
    def forward(self, x):
        return x.reshape(x.size(1), x.size(0))


class TestInt(utils.LoweringTestCase):
    @utils.each(pointwise.SINGLE_VALUES, bool=lambda: torch.tensor(True))
    def test_value(self, x):
        utils.compare_tracing_methods(SimpleIntModule(), x, fusible_ops=OPS, scripted=True)

    def test_as_an_operand(self):
        utils.compare_tracing_methods(
            OffsetIntModule(), torch.tensor(2.75), pointwise.whole(-3, 3), fusible_ops=OPS, scripted=True
        )

    def test_of_a_traced_size(self):
        utils.compare_tracing_methods(SizeIntModule(), torch.randn(3, 5), fusible_ops=OPS)

    def test_more_than_one_element(self):
        utils.compare_tracing_methods_error(SimpleIntModule(), pointwise.whole(1, 2), fusible_ops=OPS)
