"""aten::empty_strided: only the shape and type are defined."""

import torch

from lowering_tests import utils

OPS = {"aten::empty_strided"}


class SimpleEmptyStridedModule(torch.nn.Module):
    def __init__(self, strides, dtype=None):
        super().__init__()
        self.strides, self.dtype = strides, dtype

    def forward(self, x):
        return torch.empty_strided(x.size(), self.strides, dtype=self.dtype)


class WrittenEmptyStridedModule(torch.nn.Module):
    def __init__(self, strides):
        super().__init__()
        self.strides = strides

    def forward(self, x):
        return torch.empty_strided(x.size(), self.strides).copy_(x)


class TestEmptyStrided(utils.LoweringTestCase):
    @utils.each(ordinary=([3, 5], [5, 1], None), dtype=([3, 5], [1, 3], torch.int32), empty=([2, 0], [1, 1], None))
    def test_shape(self, shape, strides, dtype):
        utils.compare_tracing_methods(SimpleEmptyStridedModule(strides, dtype), torch.randn(shape), fusible_ops=OPS)

    @utils.each(transposed=[1, 3], with_gaps=[12, 2])
    def test_written_afterwards(self, strides):
        utils.compare_tracing_methods(WrittenEmptyStridedModule(strides), torch.randn(3, 5), fusible_ops=OPS)

    def test_too_few_strides(self):
        utils.compare_tracing_methods_error(SimpleEmptyStridedModule([1]), torch.randn(3, 5), fusible_ops=OPS)
