"""to, to: a cast there and back is the identity only if the middle type holds every value."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::to"}


class CastChainModule(torch.nn.Module):
    def __init__(self, middle, last):
        super().__init__()
        self.middle, self.last = middle, last

    def forward(self, x):
        return x.to(self.middle).to(self.last)


class TestCastChain(utils.LoweringTestCase):
    @utils.each(ordinary=torch.int32, half=torch.float16, bfloat16=torch.bfloat16, bool=torch.bool)
    def test_float_through(self, middle):
        utils.compare_tracing_methods(CastChainModule(middle, torch.float32), torch.randn(3, 19) * 50, fusible_ops=OPS)

    @utils.each(int8_wraps=torch.int8, float_rounds=torch.float32)
    def test_integer_through(self, middle):
        utils.compare_tracing_methods(CastChainModule(middle, torch.int64), inputs.past(25, 3, 19), fusible_ops=OPS)

    def test_sign_is_lost_before_widening(self):
        utils.compare_tracing_methods(
            CastChainModule(torch.uint8, torch.float32), inputs.integers(torch.int8, 3, 19), fusible_ops=OPS
        )
