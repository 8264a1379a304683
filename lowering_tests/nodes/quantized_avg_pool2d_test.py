"""aten::avg_pool2d on a quantized tensor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"aten::avg_pool2d"}
pytestmark = _quantized.QUIET

SHAPE = 2, 3, 8, 9


class SimpleQuantizedAvgPool2dModule(torch.nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.pool = torch.nn.AvgPool2d((3, 2), **settings)

    def forward(self, x):
        return self.pool(x)


class TestQuantizedAvgPool2d(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedAvgPool2dModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(
        padding_holds_the_zero_point={"stride": (1, 2), "padding": (1, 0)},
        padding_not_counted={"padding": (1, 0), "count_include_pad": False},
        ceil_mode={"ceil_mode": True},
        divisor_override_saturates={"divisor_override": 2},
    )
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedAvgPool2dModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(inputs.without(_quantized.operands(*SHAPE), "only_positive"))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedAvgPool2dModule(), x, ops=OPS)

    def test_rejects_zero_divisor(self):
        _quantized.compare_error(SimpleQuantizedAvgPool2dModule(divisor_override=0), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.LARGE_IMAGES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedAvgPool2dModule(), _quantized.tensor(*shape), ops=OPS)
