"""pad, conv2d: only zeros on the spatial dimensions can become the convolution's own padding."""

import torch
import torch.nn.functional as F

from lowering_tests import utils

OPS = {"aten::pad", "aten::conv2d"}


class PadConvModule(torch.nn.Module):
    def __init__(self, amounts=(1, 1, 1, 1), mode="constant", value=None, **conv):
        super().__init__()
        self.amounts, self.mode, self.value = list(amounts), mode, value
        self.conv = torch.nn.Conv2d(3, 4, 3, **conv)

    def forward(self, x):
        return self.conv(F.pad(x, self.amounts, self.mode, self.value))


class TestPadConv(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        uneven_on_top_of_padding={"amounts": (0, 1, 3, 2), "padding": (1, 2), "stride": 2},
        value={"value": 1.5},
        reflect={"mode": "reflect"},
        crops={"amounts": (-1, 2, 0, -1)},
        shifts_channels={"amounts": (1, 1, 1, 1, 1, -1)},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(PadConvModule(**settings), torch.randn(2, 3, 6, 7), fusible_ops=OPS)
