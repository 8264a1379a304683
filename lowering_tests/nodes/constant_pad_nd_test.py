"""aten::constant_pad_nd: pads trailing dimensions with a value; a negative amount crops."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _sizes, _spaces

OPS = {"aten::constant_pad_nd"}


class SimpleConstantPadNdModule(torch.nn.Module):
    def __init__(self, amounts, value=0):
        super().__init__()
        self.amounts, self.value = amounts, value

    def forward(self, x):
        return torch.constant_pad_nd(x, self.amounts, self.value)


class TestConstantPadNd(utils.LoweringTestCase):
    scan_amounts = scan.Scan(
        SimpleConstantPadNdModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE),
        amounts=lambda x: [([0, 1, 2, -1, -2],) * 2 * count for count in range(1, x.ndim + 1)],
        value=[0, 1, 2.5],
        dynamic=_spaces.sometimes({"x": (-1,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleConstantPadNdModule((1, 2, 3, 0)), torch.randn(2, 3, 4, 19), OPS)

    @utils.each(
        last_dimension=((2, 3),),
        every_dimension=((1, 0, 2, 3, 0, 1, 2, 1),),
        negative_crops=((-2, 3, 1, -1),),
        only_crops=((-1, -2, 0, -1),),
        crops_a_whole_axis_then_pads=((-5, 2),),
        nothing=((0, 0),),
    )
    def test_amounts(self, amounts):
        utils.compare_tracing_methods(
            SimpleConstantPadNdModule(amounts, -1.3), torch.randn(2, 3, 4, 5), fusible_ops=OPS
        )

    @utils.each(inputs.without(inputs.moved(2, 3, 4, 5), "ordinary"), empty=lambda: torch.randn(2, 0, 3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleConstantPadNdModule((1, 2, 3, 0), 1), x, fusible_ops=OPS)

    @utils.each(
        nan=(torch.float32, inputs.NAN),
        negative_infinity=(torch.float32, -inputs.INF),
        double_keeps_its_digits=(torch.float64, 0.1),
        integer_past_2_53=(torch.int64, 2**53 + 1),
        float_is_truncated=(torch.int32, -2.7),
    )
    def test_value(self, dtype, value):
        utils.compare_tracing_methods(
            SimpleConstantPadNdModule((1, 2), value), torch.arange(6, dtype=dtype).view(2, 3), fusible_ops=OPS
        )

    @utils.each(odd_count=((1, 2, 3),), too_many_dimensions=((1,) * 6,), crops_past_the_size=((-3, -3),))
    def test_rejects(self, amounts):
        utils.compare_tracing_methods_error(SimpleConstantPadNdModule(amounts), torch.randn(4, 5), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleConstantPadNdModule((1, 2, 3, 0)), x, fusible_ops=OPS)

    def test_sizes_padded_to_whole_tiles(self):
        utils.compare_traced(
            SimpleConstantPadNdModule((0, 11, 0, 3), value=-1.5), torch.randn(125, 245), fusible_ops=OPS
        )
