"""aten::item: the one element as a Python number."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import NAN
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::item"}

# A trace would record the number as a constant, so the modules are scripted.


class SimpleItemModule(torch.nn.Module):
    def forward(self, x):
        return x.item()


class ScalingItemModule(torch.nn.Module):
    def forward(self, x, y):
        return y * x.item()


class TestItem(utils.LoweringTestCase):
    @utils.each(pointwise.SINGLE_VALUES, nan=lambda: torch.tensor(NAN))
    def test_value(self, x):
        utils.compare_tracing_methods(SimpleItemModule(), x, fusible_ops=OPS, scripted=True)

    def test_as_an_operand(self):
        utils.compare_tracing_methods(
            ScalingItemModule(), torch.tensor(-1.5), pointwise.plain(), fusible_ops=OPS, scripted=True
        )

    def test_more_than_one_element(self):
        utils.compare_tracing_methods_error(SimpleItemModule(), torch.randn(2), fusible_ops=OPS)
