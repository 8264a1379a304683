"""One image resized to many sizes. A compiler computes the places of the samples in its own way, and errs at some."""

from fractions import Fraction

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes._interpolation import samples_are_clear

OPS = {
    "nearest": {"aten::upsample_nearest2d"},
    "nearest-exact": {"aten::_upsample_nearest_exact2d"},
    "bilinear": {"aten::upsample_bilinear2d"},
    "area": {"aten::adaptive_avg_pool2d"},
}
OLD = {"6_by_14": (6, 14), "26_by_10": (26, 10), "44_by_37": (44, 37)}
NEW = 3, 4, 9, 15, 22, 31, 46, 58, 74, 82


class ManySizesModule(torch.nn.Module):
    def __init__(self, sizes, mode):
        super().__init__()
        self.sizes, self.mode = sizes, mode

    def forward(self, x):
        return [F.interpolate(x, size, mode=self.mode) for size in self.sizes]


def check(mode, old):
    def is_defined(length, new):
        return "nearest" not in mode or samples_are_clear(length, Fraction(new, length), "exact" in mode)

    heights, widths = ([new for new in NEW if is_defined(length, new)] for length in old)
    sizes = list(zip(heights, reversed(widths), strict=False))
    utils.compare_traced(ManySizesModule(sizes, mode), torch.randn(1, 1, *old), fusible_ops=OPS[mode])


class TestResizes(utils.LoweringTestCase):
    def test_ordinary(self):
        check("nearest", (8, 5))

    @utils.each(OLD)
    def test_nearest(self, *old):
        check("nearest", old)

    @utils.each(OLD)
    def test_nearest_exact(self, *old):
        check("nearest-exact", old)

    @utils.each(OLD)
    def test_bilinear(self, *old):
        check("bilinear", old)

    def test_area(self):
        check("area", (26, 10))
