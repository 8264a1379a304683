"""aten::dropout: in training, zeroes a share p and scales the rest by 1 / (1 - p); otherwise nothing."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::dropout"}


class SimpleDropoutModule(torch.nn.Module):
    def __init__(self, p=0.5, train_mode=False):
        super().__init__()
        self.p, self.train_mode = p, train_mode

    def forward(self, x):
        return torch.dropout(x, self.p, self.train_mode)


class InPlaceDropoutModule(torch.nn.Module):
    def __init__(self, p, train_mode):
        super().__init__()
        self.p, self.train_mode = p, train_mode

    def forward(self, x):
        return torch.dropout_(x, self.p, self.train_mode)


class TestDropout(utils.LoweringTestCase):
    @utils.each(inputs.without(pointwise.UNCHANGED, "transposed", "channels_last", "bool", "float64"))
    def test_inference(self, x):
        utils.compare_tracing_methods(SimpleDropoutModule(), x, fusible_ops=OPS)

    @utils.each(keeps_all=0.0, drops_some=0.2, drops_most=0.75, drops_all=1.0)
    def test_training(self, p):
        utils.compare_tracing_methods(
            SimpleDropoutModule(p, True), pointwise.between(1, 2).repeat(20, 1), fusible_ops=OPS
        )

    @utils.each(inference=(0.5, False), drops_all=(1.0, True))
    def test_in_place(self, p, train_mode):
        utils.compare_tracing_methods(InPlaceDropoutModule(p, train_mode), pointwise.plain(), fusible_ops=OPS)

    def test_probability_above_one(self):
        utils.compare_tracing_methods_error(SimpleDropoutModule(1.5, True), pointwise.plain(), fusible_ops=OPS)
