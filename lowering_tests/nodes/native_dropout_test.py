"""aten::native_dropout: dropout that also returns the mask of what it kept."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::native_dropout"}


class SimpleNativeDropoutModule(torch.nn.Module):
    def __init__(self, p=0.5, train_mode=False):
        super().__init__()
        self.p, self.train_mode = p, train_mode

    def forward(self, x):
        return torch.native_dropout(x, self.p, self.train_mode)


class TestNativeDropout(utils.LoweringTestCase):
    @utils.each(
        inputs.without(pointwise.UNCHANGED, "transposed", "channels_last", "bool", "float64", "empty"),
        tail=pointwise.plain,
    )
    def test_inference(self, x):
        utils.compare_tracing_methods(SimpleNativeDropoutModule(), x, fusible_ops=OPS)

    @utils.each(keeps_all=(0.0, True), drops_some=(0.2, True), drops_all=(1.0, True), by_default=(0.75, None))
    def test_training(self, p, train_mode):
        utils.compare_tracing_methods(
            SimpleNativeDropoutModule(p, train_mode), pointwise.between(1, 2).repeat(20, 1), fusible_ops=OPS
        )
