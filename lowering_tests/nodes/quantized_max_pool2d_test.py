"""aten::max_pool2d on a quantized tensor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"aten::max_pool2d"}
pytestmark = _quantized.QUIET

SHAPE = 2, 3, 8, 9


class SimpleQuantizedMaxPool2dModule(torch.nn.Module):
    def __init__(self, size=(2, 2), **settings):
        super().__init__()
        self.pool = torch.nn.MaxPool2d(size, **settings)

    def forward(self, x):
        return self.pool(x)


class TestQuantizedMaxPool2d(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedMaxPool2dModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(stride={"stride": (1, 2)}, dilation={"dilation": (2, 3)}, ceil_mode={"ceil_mode": True})
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedMaxPool2dModule((3, 2), **settings), _quantized.tensor(*SHAPE), ops=OPS)

    def test_padding_loses_to_negative_values(self):
        x = _quantized.tensor(*SHAPE, span=(0, 90))
        _quantized.compare(SimpleQuantizedMaxPool2dModule((3, 4), padding=(1, 2)), x, ops=OPS)

    @utils.each(inputs.without(_quantized.operands(*SHAPE), "only_positive"))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedMaxPool2dModule(), x, ops=OPS)

    def test_rejects_a_window_larger_than_the_input(self):
        _quantized.compare_error(SimpleQuantizedMaxPool2dModule((9, 2)), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.LARGE_IMAGES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedMaxPool2dModule(), _quantized.tensor(*shape), ops=OPS)
