"""aten::pad: every mode of `torch.nn.functional.pad`."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _padding, _sizes, _spaces

OPS = {"aten::pad"}
MODES = "constant", "reflect", "replicate", "circular"


class SimplePadModule(torch.nn.Module):
    def __init__(self, amounts, mode="constant", value=None):
        super().__init__()
        self.amounts, self.mode, self.value = amounts, mode, value

    def forward(self, x):
        return F.pad(x, self.amounts, self.mode, self.value)


class TestPad(utils.LoweringTestCase):
    scan_amounts = scan.Scan(
        SimplePadModule,
        OPS,
        x=_spaces.any_tensor(size=_spaces.SIZE, ranks=(2, 3, 4, 5)),
        mode=list(MODES),
        amounts=lambda x, mode: [
            ([0, 1, 2, 3, -1],) * 2 * count
            for count in (range(1, x.ndim + 1) if mode == "constant" else range(max(x.ndim - 2, 1), x.ndim))
        ],
        value=lambda mode: [None, 1.5, -torch.inf] if mode == "constant" else None,
        # A circular pad that also crops may wrap around to elements that it never wrote.
        valid=lambda mode, amounts: mode != "circular" or min(amounts) >= 0,
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimplePadModule((1, 2, 3, 0)), torch.randn(2, 3, 4, 5), OPS)

    @utils.each({f"{mode}_{rank}d": (mode, rank) for mode in MODES[1:] for rank in (1, 2, 3)})
    def test_mode(self, mode, rank):
        utils.compare_tracing_methods(
            SimplePadModule(_padding.uneven(rank), mode), torch.randn(_padding.shape(rank)), fusible_ops=OPS
        )

    @utils.each({mode: mode for mode in MODES})
    def test_negative_crops(self, mode):
        utils.compare_tracing_methods(
            SimplePadModule((-2, 3, 2, -1), mode), torch.randn(_padding.shape(2)), fusible_ops=OPS
        )

    @utils.each(fraction=-1.3, nan=inputs.NAN, negative_infinity=-inputs.INF)
    def test_value(self, value):
        utils.compare_tracing_methods(
            SimplePadModule((1, 2, 0, 1, 2, 0), value=value), torch.randn(3, 4, 5), fusible_ops=OPS
        )

    @utils.each(
        inputs.only(inputs.moved(2, 3, 4, 5), "non_finite", "sliced", "int8", "int64_past_2_53", "bool"),
        empty=lambda: torch.randn(2, 0, 3),
    )
    def test_constant_input(self, x):
        utils.compare_tracing_methods(SimplePadModule((1, 2, 3, 0), value=1.0), x, fusible_ops=OPS)

    @utils.each(inputs.only(_padding.images(2), "non_finite", "channels_last", "strided_unbatched"))
    def test_circular_input(self, x):
        utils.compare_tracing_methods(SimplePadModule(_padding.uneven(2), "circular"), x, fusible_ops=OPS)

    def test_circular_wraps_a_whole_axis(self):
        utils.compare_tracing_methods(SimplePadModule((7, 7), "circular"), torch.randn(2, 3, 7), fusible_ops=OPS)

    @utils.each(
        wrapping_twice=((12, 0), "circular"),
        reflecting_twice=((11, 0), "reflect"),
        value_with_reflect=((1, 1), "reflect", 2.0),
    )
    def test_rejects(self, *settings):
        utils.compare_tracing_methods_error(SimplePadModule(*settings), torch.randn(2, 3, 7), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimplePadModule((1, 2, 3, 0), "reflect"), torch.randn(2, 3, 7, 9), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimplePadModule((1, 2, 3, 0)), x, fusible_ops=OPS)

    def test_sizes_padded_to_whole_tiles(self):
        utils.compare_traced(SimplePadModule((0, 11, 0, 3), value=-1.5), torch.randn(125, 245), fusible_ops=OPS)
