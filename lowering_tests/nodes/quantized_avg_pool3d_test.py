"""aten::avg_pool3d on a quantized tensor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"aten::avg_pool3d"}
pytestmark = _quantized.QUIET

SHAPE = 1, 3, 5, 8, 11


class SimpleQuantizedAvgPool3dModule(torch.nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.pool = torch.nn.AvgPool3d((2, 3, 2), **settings)

    def forward(self, x):
        return self.pool(x)


class TestQuantizedAvgPool3d(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedAvgPool3dModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(
        padding_holds_the_zero_point={"stride": (2, 1, 3), "padding": (0, 1, 1)},
        padding_not_counted={"padding": (0, 1, 1), "count_include_pad": False},
        ceil_mode={"ceil_mode": True},
        divisor_override_saturates={"divisor_override": 2},
    )
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedAvgPool3dModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(inputs.without(_quantized.operands(*SHAPE), "only_positive"))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedAvgPool3dModule(), x, ops=OPS)

    def test_rejects_zero_divisor(self):
        _quantized.compare_error(SimpleQuantizedAvgPool3dModule(divisor_override=0), _quantized.tensor(*SHAPE), ops=OPS)
