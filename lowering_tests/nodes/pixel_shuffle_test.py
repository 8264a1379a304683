"""aten::pixel_shuffle: moves channels into square blocks of pixels."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::pixel_shuffle"}


class SimplePixelShuffleModule(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return torch.pixel_shuffle(x, self.factor)


class TestPixelShuffle(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimplePixelShuffleModule(2), torch.randn(1, 8, 3, 11), OPS)

    @utils.each(_shape.moved(2, 12, 3, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimplePixelShuffleModule(2), x, fusible_ops=OPS)

    @utils.each(
        three=((1, 18, 2, 3), 3),
        one=((1, 2, 3, 4), 1),
        unbatched=((8, 2, 3), 2),
        two_batch_dims=((2, 3, 8, 1, 2), 2),
        empty_batch=((0, 4, 2, 3), 2),
    )
    def test_factor(self, shape, factor):
        utils.compare_tracing_methods(SimplePixelShuffleModule(factor), torch.randn(shape), fusible_ops=OPS)

    def test_rejects_channels_that_do_not_divide(self):
        utils.compare_tracing_methods_error(SimplePixelShuffleModule(2), torch.randn(1, 6, 2, 2), fusible_ops=OPS)

    @utils.each(_sizes.images(2, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimplePixelShuffleModule(2), torch.cat([x, -x, x * 2, x * 3], 1), fusible_ops=OPS)
