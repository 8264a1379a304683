"""aten::pixel_unshuffle: moves square blocks of pixels into channels."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::pixel_unshuffle"}


class SimplePixelUnshuffleModule(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return torch.pixel_unshuffle(x, self.factor)


class TestPixelUnshuffle(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimplePixelUnshuffleModule(2), torch.randn(1, 2, 4, 6), OPS)

    @utils.each(_shape.moved(2, 3, 4, 6))
    def test_input(self, x):
        utils.compare_tracing_methods(SimplePixelUnshuffleModule(2), x, fusible_ops=OPS)

    @utils.each(
        three=((1, 2, 6, 9), 3), one=((1, 2, 3, 4), 1), unbatched=((2, 4, 6), 2), two_batch_dims=((2, 3, 2, 2, 4), 2)
    )
    def test_factor(self, shape, factor):
        utils.compare_tracing_methods(SimplePixelUnshuffleModule(factor), torch.randn(shape), fusible_ops=OPS)

    def test_rejects_a_width_that_does_not_divide(self):
        utils.compare_tracing_methods_error(SimplePixelUnshuffleModule(2), torch.randn(1, 2, 4, 5), fusible_ops=OPS)

    @utils.each(_sizes.images(2, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimplePixelUnshuffleModule(2), x.repeat(1, 1, 2, 2), fusible_ops=OPS)
