"""aten::resize_: gives a tensor's memory another shape, in place. Tracing does not record it, so these are scripted."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape

OPS = {"aten::resize_"}


class SimpleResizeModule(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, x):
        return x.clone().resize_(self.size)


class SimpleResizeChannelsLastModule(torch.nn.Module):
    def forward(self, x):
        return x.clone().resize_((2, 3, 2, 2), memory_format=torch.channels_last)


class SimpleResizeGrowModule(torch.nn.Module):
    def forward(self, x):
        # The new elements are undefined.
        return x.clone().resize_(4, 5).flatten()[:6]


class TestResize(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleResizeModule((2, 15)), torch.randn(3, 11), OPS, scripted=True)

    @utils.each(inputs.without(_shape.moved(3, 4), "transposed", "sliced"))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleResizeModule((5, 2)), x, fusible_ops=OPS, scripted=True)

    @utils.each(same_count=((2, 3, 2),), unchanged=((3, 4),), empty=((0, 2),), zero_dim=((),))
    def test_size(self, size):
        utils.compare_tracing_methods(SimpleResizeModule(size), torch.randn(3, 4), fusible_ops=OPS, scripted=True)

    def test_growing_keeps_the_old_elements(self):
        utils.compare_tracing_methods(SimpleResizeGrowModule(), torch.randn(2, 3), fusible_ops=OPS, scripted=True)

    def test_channels_last(self):
        utils.compare_tracing_methods(SimpleResizeChannelsLastModule(), torch.randn(24), fusible_ops=OPS, scripted=True)

    @utils.each(inputs.DEGENERATE, transposed=lambda: inputs.transposed(3, 4))
    def test_own_size_changes_nothing(self, x):
        utils.compare_tracing_methods(SimpleResizeModule(tuple(x.shape)), x, fusible_ops=OPS, scripted=True)

    def test_rejects_a_negative_size(self):
        utils.compare_tracing_methods_error(SimpleResizeModule((2, -1)), torch.randn(3, 4), fusible_ops=OPS)
