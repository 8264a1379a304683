"""aten::as_strided: a view of the input's storage with any sizes, strides and offset."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape

OPS = {"aten::as_strided"}


class SimpleAsStridedModule(torch.nn.Module):
    def __init__(self, size, stride, offset=None):
        super().__init__()
        self.size, self.stride, self.offset = size, stride, offset

    def forward(self, x):
        return torch.as_strided(x, self.size, self.stride, self.offset)


class SimpleAsStridedOfViewModule(torch.nn.Module):
    def __init__(self, offset):
        super().__init__()
        self.offset = offset

    def forward(self, x):
        return torch.as_strided(x[1:], (2, 3), (1, 4), self.offset)


class TestAsStrided(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAsStridedModule((11, 2), (1, 11)), torch.randn(2, 11), OPS)

    @utils.each(inputs.without(_shape.moved(4, 6), "transposed", "sliced"))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAsStridedModule((4, 3), (6, 2), 1), x, fusible_ops=OPS)

    @utils.each(
        overlapping=((5, 4), (2, 1), 0),
        repeating=((3, 4), (0, 2), 3),
        up_to_the_last_element=((2, 2), (6, 1), 16),
        zero_dim=((), (), 7),
        empty=((0, 3), (3, 1), 0),
    )
    def test_window(self, size, stride, offset):
        utils.compare_tracing_methods(SimpleAsStridedModule(size, stride, offset), torch.randn(4, 6), fusible_ops=OPS)

    @utils.each(is_inherited=(None,), counts_from_the_storage=2)
    def test_offset_of_a_view(self, offset):
        utils.compare_tracing_methods(SimpleAsStridedOfViewModule(offset), torch.randn(4, 6), fusible_ops=OPS)

    def test_empty_input(self):
        utils.compare_tracing_methods(SimpleAsStridedModule((0, 2), (1, 3)), torch.randn(3, 0), fusible_ops=OPS)

    def test_rejects_a_window_past_the_storage(self):
        utils.compare_tracing_methods_error(
            SimpleAsStridedModule((4, 4), (6, 1), 5), torch.randn(4, 6), fusible_ops=OPS
        )
