"""aten::col2im: adds sliding blocks back into an image."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _sizes

OPS = {"aten::col2im"}


class SimpleCol2imModule(torch.nn.Module):
    def __init__(self, output_size, kernel_size, dilation=1, padding=0, stride=1):
        super().__init__()
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, columns):
        return F.fold(columns, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class TestCol2im(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCol2imModule((4, 6), (2, 3)), torch.randn(2, 18, 12), OPS)

    @utils.each(
        dilation={"dilation": (3, 2)},
        padding={"padding": (2, 1)},
        stride={"stride": (2, 3)},
        stride_leaves_gaps={"stride": (3, 5)},
        all_settings={"dilation": (2, 1), "padding": (1, 2), "stride": (3, 2)},
    )
    def test_settings(self, **settings):
        columns = torch.randn_like(F.unfold(torch.empty(2, 3, 7, 10), (2, 3), **settings))
        utils.compare_tracing_methods(SimpleCol2imModule((7, 10), (2, 3), **settings), columns, fusible_ops=OPS)

    @utils.each(
        inputs.without(inputs.floats(2, 18, 12), "ordinary"),
        unbatched=lambda: torch.randn(18, 12),
        empty_batch=lambda: torch.randn(0, 18, 12),
    )
    def test_input(self, columns):
        utils.compare_tracing_methods(SimpleCol2imModule((4, 6), (2, 3)), columns, fusible_ops=OPS)

    def test_rejects_wrong_number_of_blocks(self):
        utils.compare_tracing_methods_error(SimpleCol2imModule((4, 6), (2, 3)), torch.randn(2, 18, 11), fusible_ops=OPS)

    @utils.each(wide=(1, 2, 3, _sizes.LONG), batch_of_65537=(_sizes.GRID, 1, 2, 2), whole_tiles=(1, 16, 33, 65))
    def test_sizes(self, batch, channels, height, width):
        utils.compare_traced(
            SimpleCol2imModule((height, width), (2, 2)),
            torch.randn(batch, channels * 4, (height - 1) * (width - 1)),
            fusible_ops=OPS,
        )
